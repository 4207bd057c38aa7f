import type { ElkExtendedEdge, ElkNode } from "elkjs/lib/elk-api.js";
import { statesOf, type ChartState } from "../../../protocol/chart.js";
import { bodyOf, contains, labelOf, type Arrow, type Line } from "./model.js";

export interface Plan {
  direction: "DOWN" | "RIGHT";
  seed: number;
  /** States whose contents make room for their name, because arrows come in all along their top. */
  indented?: ChartState[];
}

export interface Style {
  isDetailed: boolean;
  /** Leaves room for a number in each innermost state. Arrows then have no labels, so that all numbers fit in sight. */
  isCounted: boolean;
  measure(text: string, style: "name" | "line"): number;
}

export const LINE_HEIGHT = 17;
export const HEADER_HEIGHT = 30;
export const INSET = 11;
const COUNT_WIDTH = 58;

export const ANY_STATE = "In any state";

/** Each state with others inside it needs these for itself: ELK does not hand them down. */
const SPACING = {
  "elk.spacing.nodeNode": "18",
  "elk.spacing.edgeNode": "12",
  "elk.spacing.edgeEdge": "9",
  "elk.spacing.edgeLabel": "0",
  "elk.layered.spacing.nodeNodeBetweenLayers": "11",
  "elk.layered.spacing.edgeNodeBetweenLayers": "9",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "6",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
};

const OPTIONS = {
  "elk.algorithm": "layered",
  "elk.edgeRouting": "ORTHOGONAL",
  "elk.hierarchyHandling": "INCLUDE_CHILDREN",
  "elk.layered.thoroughness": "20",
  "elk.json.shapeCoords": "ROOT",
  "elk.json.edgeCoords": "ROOT",
};

export const nodeIdOf = ({ id }: ChartState): string => `state:${id}`;
export const noteIdOf = ({ id }: ChartState): string => `note:${id}`;

export function nameWidthOf({ id, name }: ChartState, { measure }: Style): number {
  return Math.ceil(measure(id === "" ? ANY_STATE : name, "name")) + 3 * INSET;
}

function sizeOf(lines: Line[], { measure }: Style, margin: number, top: number): { width: number; height: number } {
  const width = Math.ceil(Math.max(0, ...lines.map(({ text }) => measure(text, "line"))));
  return { width: width + 2 * margin, height: lines.length * LINE_HEIGHT + top };
}

function containerOf(id: string, children: ElkNode[], top: number, left = INSET): ElkNode {
  const padding = `[top=${top},left=${left},bottom=${INSET},right=${INSET}]`;
  return { id, children, layoutOptions: { ...SPACING, "elk.padding": padding } };
}

function nodeOf(state: ChartState, plan: Plan, style: Style): ElkNode {
  const body = bodyOf(state, style.isDetailed);
  if (state.states.length > 0) {
    // A node of its own, so that no arrow runs through it.
    const note = body.length > 0 ? [{ id: noteIdOf(state), ...sizeOf(body, style, 8, 10) }] : [];
    const children = [...state.states.map((each) => nodeOf(each, plan, style)), ...note];
    const left = plan.indented?.includes(state) ? nameWidthOf(state, style) : INSET;
    return containerOf(nodeIdOf(state), children, HEADER_HEIGHT - 2, left);
  }
  const { width, height } = sizeOf(body, style, INSET, HEADER_HEIGHT + (body.length > 0 ? 5 : 0));
  const headerWidth = nameWidthOf(state, style) + (style.isCounted ? COUNT_WIDTH : 0);
  return { id: nodeIdOf(state), width: Math.max(width, headerWidth), height };
}

/**
 * Whether an arrow leads to a state that the definition lists earlier. ELK is given those turned round: the picture
 * then reads in the definition's order, and they run straight back instead of round the outside.
 */
export function leadsBack(chart: ChartState, { source, target }: Arrow): boolean {
  const order = statesOf(chart);
  return order.indexOf(target) < order.indexOf(source) && !contains(target, source);
}

export function linesOn(chart: ChartState, arrow: Arrow, { isCounted, isDetailed }: Style): Line[] {
  return isCounted && !isDetailed ? [] : labelOf(chart, arrow, isDetailed);
}

export function graphOf(
  chart: ChartState,
  outermost: ChartState[],
  arrows: Arrow[],
  plan: Plan,
  style: Style,
): ElkNode {
  const edges = arrows.map((arrow): ElkExtendedEdge => {
    const [from, to] = leadsBack(chart, arrow) ? [arrow.target, arrow.source] : [arrow.source, arrow.target];
    const lines = linesOn(chart, arrow, style);
    const size = sizeOf(lines, style, 5, 2);
    const label = { text: arrow.id, ...size, layoutOptions: { "elk.edgeLabels.inline": "true" } };
    return {
      id: arrow.id,
      sources: [nodeIdOf(from)],
      targets: [nodeIdOf(to)],
      labels: lines.length > 0 ? [label] : [],
    };
  });
  const nodes = outermost.map((state) => nodeOf(state, plan, style));
  const root = containerOf("chart", nodes, INSET);
  const chosen = { "elk.direction": plan.direction, "elk.randomSeed": String(plan.seed) };
  return { ...root, edges, layoutOptions: { ...root.layoutOptions, ...OPTIONS, ...chosen } };
}
