import type { ElkNode } from "elkjs/lib/elk-api.js";
import { statesOf, type ChartState } from "../../../protocol/chart.js";
import { overlap, stretchesOf, type Box, type Point } from "./geometry.js";
import {
  graphOf,
  HEADER_HEIGHT,
  leadsBack,
  linesOn,
  nameWidthOf,
  nodeIdOf,
  noteIdOf,
  type Plan,
  type Style,
} from "./graph.js";
import { arrowsOf, bodyOf, isSmall, type Arrow, type Line } from "./model.js";

export interface PlacedState extends Box {
  state: ChartState;
  isInitial: boolean;
  title: Box;
  body: Line[];
  /** Where the body of a state with others inside it goes. */
  note?: Box;
}

export interface PlacedArrow {
  arrow: Arrow;
  points: Point[];
  label: Box;
  lines: Line[];
}

export interface Drawing {
  width: number;
  height: number;
  /** Outer ones first. */
  states: PlacedState[];
  arrows: PlacedArrow[];
}

export type Arrange = (graph: ElkNode) => Promise<ElkNode>;

/** Each is tried, and the best kept. */
const PLANS: Plan[] = [
  { direction: "RIGHT", seed: 1 },
  ...[1, 2, 3].map((seed): Plan => ({ direction: "DOWN", seed })),
];
/** The room for a chart on a laptop's screen. */
const SCREEN = { width: 1000, height: 640 };
const COST_OF_CROSSING = 0.015;

function boxOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box> = {}): Box {
  return { x, y, width, height };
}

/** As far to the left as it can be with no arrow through it. */
function titleOf(box: Box, width: number, wires: Box[]): Box {
  const at = (x: number): Box => ({ x, y: box.y + 6, width, height: HEADER_HEIGHT - 12 });
  const starts = [box.x, ...wires.map(({ x }) => x).filter((x) => x > box.x && x + width <= box.x + box.width)];
  const places = starts.sort((left, right) => left - right).map(at);
  return places.find((place) => !wires.some((wire) => overlap(wire, place))) ?? at(box.x);
}

async function layOutAlong(chart: ChartState, plan: Plan, style: Style, arrange: Arrange): Promise<Drawing> {
  const merged = arrowsOf(chart);
  // The chart itself gets a frame only if arrows start from it.
  const outermost = merged.some(({ source }) => source === chart) ? [chart] : chart.states;
  const graph = await arrange(graphOf(chart, outermost, merged, plan, style));

  const flatten = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(flatten)];
  const nodes = new Map(flatten(graph).map((node) => [node.id, node]));
  const edges = new Map(graph.edges?.map((edge) => [edge.id, edge]));
  const arrows = merged.map((arrow): PlacedArrow => {
    const { sections = [], labels = [] } = edges.get(arrow.id) ?? {};
    const points = sections.flatMap((each) => [each.startPoint, ...(each.bendPoints ?? []), each.endPoint]);
    if (leadsBack(chart, arrow)) points.reverse();
    return { arrow, points, label: boxOf(labels[0]), lines: linesOn(chart, arrow, style) };
  });

  const wires = arrows.flatMap(({ points }) => stretchesOf(points));
  const initials = new Set(statesOf(chart).map(({ initial }) => initial));
  const states = outermost.flatMap(statesOf).map((state): PlacedState => {
    const [box, note] = [boxOf(nodes.get(nodeIdOf(state))), nodes.get(noteIdOf(state))];
    const title = titleOf(box, nameWidthOf(state, style), wires);
    const body = bodyOf(state, style.isDetailed);
    return { ...box, state, isInitial: initials.has(state.id), title, body, note: note && boxOf(note) };
  });
  return { ...boxOf(graph), states, arrows };
}

function crossingsOf({ arrows }: Drawing): number {
  const wires = arrows.flatMap(({ points }) => stretchesOf(points));
  return wires.flatMap((wire, index) => wires.slice(index + 1).filter((other) => overlap(wire, other))).length;
}

/** Higher is better: large on the screen, with few crossings. */
function scoreOf(drawing: Drawing): number {
  const scale = Math.min(1, SCREEN.width / drawing.width, SCREEN.height / drawing.height);
  return scale * (1 - COST_OF_CROSSING) ** crossingsOf(drawing);
}

function withArrowThroughName({ arrows, states }: Drawing): ChartState[] {
  const wires = arrows.flatMap(({ points }) => stretchesOf(points));
  return states.filter(({ title }) => wires.some((wire) => overlap(wire, title))).map(({ state }) => state);
}

export async function layOut(chart: ChartState, style: Style, arrange: Arrange): Promise<Drawing> {
  const attempt = async (plan: Plan): Promise<[Plan, Drawing]> => [
    plan,
    await layOutAlong(chart, plan, style, arrange),
  ];
  const attempts = await Promise.all(
    PLANS.filter(({ direction }) => isSmall(chart) || direction === "DOWN").map(attempt),
  );
  let [plan, drawing] = attempts.reduce((best, each) => (scoreOf(each[1]) > scoreOf(best[1]) ? each : best));
  for (;;) {
    const { indented = [] } = plan;
    const crossed = withArrowThroughName(drawing).filter((state) => !indented.includes(state));
    if (crossed.length === 0) return drawing;
    [plan, drawing] = await attempt({ ...plan, indented: [...indented, ...crossed] });
  }
}
