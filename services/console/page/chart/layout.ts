import type { ElkExtendedEdge, ElkNode, ElkPoint } from "elkjs/lib/elk-api.js";
import { statesOf, type ChartState } from "../../../../actors/describe-chart.js";
import { arrowsOf, bodyOf, labelOf, type Arrow, type Line } from "./model.js";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Drawing {
  width: number;
  height: number;
  /** Outer ones first. */
  states: (Box & { state: ChartState; body: Line[]; isInitial: boolean })[];
  arrows: { arrow: Arrow; points: ElkPoint[]; label: Box; lines: Line[] }[];
}

export interface LayoutRequest {
  chart: ChartState;
  isDetailed: boolean;
  /** Leaves room for a number in each innermost state. */
  isCounted: boolean;
  measure(text: string, style: "name" | "line"): number;
  arrange(graph: ElkNode): Promise<ElkNode>;
}

export const LINE_HEIGHT = 14;
export const HEADER_HEIGHT = 34;
export const INSET = 14;
const COUNT_WIDTH = 52;
const MARGIN = 12;

const SPACING = {
  "elk.spacing.nodeNode": "22",
  "elk.spacing.edgeNode": "14",
  "elk.spacing.edgeEdge": "10",
  "elk.spacing.edgeLabel": "3",
  "elk.layered.spacing.nodeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeNodeBetweenLayers": "12",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "8",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.cycleBreaking.strategy": "DEPTH_FIRST",
};

const OPTIONS = {
  ...SPACING,
  "elk.algorithm": "layered",
  "elk.direction": "DOWN",
  "elk.hierarchyHandling": "INCLUDE_CHILDREN",
  "elk.edgeRouting": "ORTHOGONAL",
  "elk.layered.thoroughness": "30",
  "elk.json.shapeCoords": "ROOT",
  "elk.json.edgeCoords": "ROOT",
  "elk.padding": padding(MARGIN, MARGIN),
};

function padding(top: number, rest: number): string {
  return `[top=${top},left=${rest},bottom=${rest},right=${rest}]`;
}

const nodeId = ({ id }: ChartState): string => `state:${id}`;

function boxOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box> = {}): Box {
  return { x, y, width, height };
}

export async function layOut({ chart, isDetailed, isCounted, measure, arrange }: LayoutRequest): Promise<Drawing> {
  const arrows = arrowsOf(chart);
  const widthOf = (lines: Line[]): number => Math.max(0, ...lines.map(({ text }) => measure(text, "line")));

  function nodeOf(state: ChartState): ElkNode {
    const body = bodyOf(state, isDetailed);
    const isLeaf = state.states.length === 0;
    const nameWidth = measure(state.name, "name") + (isCounted && isLeaf ? COUNT_WIDTH : 0) + INSET;
    const width = Math.ceil(Math.max(nameWidth, widthOf(body))) + 2 * INSET;
    const height = HEADER_HEIGHT + (body.length > 0 ? body.length * LINE_HEIGHT + 6 : 0);
    if (isLeaf) return { id: nodeId(state), width, height };
    return {
      id: nodeId(state),
      children: state.states.map(nodeOf),
      layoutOptions: { ...SPACING, "elk.padding": padding(height, INSET) },
    };
  }

  function edgeOf(arrow: Arrow): ElkExtendedEdge {
    const lines = labelOf(arrow, isDetailed);
    const size = { width: Math.ceil(widthOf(lines)) + 10, height: lines.length * LINE_HEIGHT + 4 };
    const label = { text: arrow.id, ...size, layoutOptions: { "elk.edgeLabels.inline": "true" } };
    return { id: arrow.id, sources: [nodeId(arrow.source)], targets: [nodeId(arrow.target)], labels: [label] };
  }

  // The chart itself gets a frame only if arrows start from it.
  const outermost = arrows.some(({ source }) => source === chart) ? [chart] : chart.states;
  const graph = await arrange({
    id: "chart",
    layoutOptions: OPTIONS,
    children: outermost.map(nodeOf),
    edges: arrows.map(edgeOf),
  });

  const flatten = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(flatten)];
  const nodes = new Map(flatten(graph).map((node) => [node.id, node]));
  const edges = new Map(graph.edges?.map((edge) => [edge.id, edge]));
  const initials = new Set(statesOf(chart).map(({ initial }) => initial));
  return {
    ...boxOf(graph),
    states: outermost.flatMap(statesOf).map((state) => {
      return {
        ...boxOf(nodes.get(nodeId(state))),
        state,
        body: bodyOf(state, isDetailed),
        isInitial: initials.has(state.id),
      };
    }),
    arrows: arrows.map((arrow) => {
      const { sections = [], labels = [] } = edges.get(arrow.id) ?? {};
      const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
        startPoint,
        ...bendPoints,
        endPoint,
      ]);
      return { arrow, points, label: boxOf(labels[0]), lines: labelOf(arrow, isDetailed) };
    }),
  };
}
