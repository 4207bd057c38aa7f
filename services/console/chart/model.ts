import { statesOf, type ChartState, type ChartTransition } from "../../../protocol/chart.js";
import type { Transition } from "../../../protocol/messages/index.js";

/** Every transition from one state to another, drawn as one line. */
export interface Arrow {
  id: string;
  source: ChartState;
  target: ChartState;
  transitions: ChartTransition[];
}

export type LineKind = "event" | "guard" | "action";

export interface Line {
  kind: LineKind;
  text: string;
}

const SMALL_CHART_STATES_MAX = 12;

export function arrowsOf(chart: ChartState): Arrow[] {
  const states = new Map(statesOf(chart).map((state) => [state.id, state]));
  const arrows = new Map<string, Arrow>();
  for (const source of states.values()) {
    for (const transition of source.transitions) {
      const target = transition.target === undefined ? undefined : states.get(transition.target);
      if (!target) continue;
      const id = `${source.id}>${target.id}`;
      const arrow = arrows.get(id) ?? { id, source, target, transitions: [] };
      arrows.set(id, arrow);
      arrow.transitions.push(transition);
    }
  }
  return [...arrows.values()];
}

export function contains(outer: ChartState, inner: ChartState): boolean {
  return outer.id === "" || inner.id === outer.id || inner.id.startsWith(`${outer.id}.`);
}

/** The innermost state of this name, after all those around it. Empty if the chart has none. */
export function pathTo(chart: ChartState, name: string | undefined): ChartState[] {
  const states = statesOf(chart);
  const innermost = states.find((state) => state.name === name && state.states.length === 0);
  return innermost ? states.filter((state) => contains(state, innermost)) : [];
}

/** The arrow that a step went along. After a chain of eventless transitions, the first of the chain. */
export function arrowTaken(chart: ChartState, { event, from, to }: Transition): Arrow | undefined {
  if (from === to) return undefined;
  const [sources, targets] = [pathTo(chart, from), pathTo(chart, to)];
  const leaving = arrowsOf(chart)
    .filter(({ source }) => sources.includes(source))
    .reverse();
  const takesEvent = ({ transitions }: Arrow): boolean => transitions.some((each) => each.event === event);
  const arrives = ({ target }: Arrow): boolean => targets.includes(target);
  const leadsOn = ({ target }: Arrow): boolean => target.transitions.some((each) => !each.event && each.target);
  const arrivesNext = ({ target }: Arrow): boolean =>
    target.transitions.some((each) => !each.event && targets.some(({ id }) => id === each.target));
  return (
    leaving.find((arrow) => takesEvent(arrow) && arrives(arrow)) ??
    leaving.find((arrow) => takesEvent(arrow) && arrivesNext(arrow)) ??
    leaving.find((arrow) => takesEvent(arrow) && leadsOn(arrow)) ??
    leaving.find(arrives)
  );
}

/** A final state does not show how the actor ended, so the state before it is shown instead. */
export function stateAfter(chart: ChartState, step: Transition): string {
  if (pathTo(chart, step.to).at(-1)?.type !== "final") return step.to;
  const passed = arrowTaken(chart, step)?.target;
  return passed?.type === "atomic" ? passed.name : step.from;
}

function detailedLines({ event, guard, actions }: ChartTransition): Line[] {
  const guarded = guard === undefined ? "" : `[${guard}]`;
  const head: Line = event
    ? { kind: "event", text: `${event} ${guarded}`.trim() }
    : { kind: "guard", text: guarded || "otherwise" };
  return actions.length > 0 ? [head, { kind: "action", text: `/ ${actions.join(", ")}` }] : [head];
}

export function isSmall(chart: ChartState): boolean {
  return statesOf(chart).length <= SMALL_CHART_STATES_MAX;
}

/** A small chart has room for guards, and often needs them: one message may lead to each of its states. */
export function labelOf(chart: ChartState, { transitions, source }: Arrow, isDetailed: boolean): Line[] {
  const isOnlyWay = source.transitions.length === 1 && !transitions[0]?.event && !transitions[0]?.guard;
  if (isOnlyWay) return [{ kind: "guard", text: "at once" }];
  if (isDetailed) return transitions.flatMap(detailedLines);
  const events = new Set(transitions.flatMap(({ event }) => event ?? []));
  const guards = transitions.filter(({ event }) => !event).flatMap((each) => detailedLines(each).slice(0, 1));
  const lines = [...Array.from(events, (text): Line => ({ kind: "event", text })), ...guards];
  const [first, ...others] = lines as [Line, ...Line[]];
  if (others.length > 0) return [{ ...first, text: `${first.text} +${others.length}` }];
  const [{ event, guard }] = transitions as [ChartTransition];
  const showsGuard = event && guard && transitions.length === 1 && isSmall(chart);
  return showsGuard ? [first, { kind: "guard", text: `[${guard}]` }] : [first];
}

/** What is written inside a state: what it does on entry and exit, and with the messages that do not move it. */
export function bodyOf(state: ChartState, isDetailed: boolean): Line[] {
  if (!isDetailed) return [];
  const lines = (["entry", "exit"] as const)
    .filter((moment) => state[moment].length > 0)
    .map((moment): Line => ({ kind: "action", text: `${moment} / ${state[moment].join(", ")}` }));
  return [...lines, ...state.transitions.filter(({ target }) => target === undefined).flatMap(detailedLines)];
}
