import { statesOf, type ChartState, type ChartTransition } from "../../../protocol/chart.js";

/** `event [guard] / actions`, the usual label of a statechart's arrow. */
export function transitionLabel({ event, guard, actions }: ChartTransition): string {
  const parts = [event ?? "always", guard && `[${guard}]`, actions.length > 0 && `/ ${actions.join(", ")}`];
  return parts.filter(Boolean).join(" ");
}

const ANY_STATE = "any_state";

/** Draws the transitions that change state. The others would add too many loops to read. */
export function toMermaid(chart: ChartState): string {
  const nodeOf = (id: string): string => (id === "" ? ANY_STATE : id.replace(/\W/g, "_"));
  const inside = (parent: ChartState): string[] => [
    ...parent.states.flatMap(declare),
    ...(parent.initial === undefined ? [] : [`[*] --> ${nodeOf(parent.initial)}`]),
    ...parent.states.filter((state) => state.type === "final").map((state) => `${nodeOf(state.id)} --> [*]`),
  ];
  const declare = (state: ChartState): string[] => {
    const head = `state "${state.name}" as ${nodeOf(state.id)}`;
    return state.states.length === 0 ? [head] : [`${head} {`, ...inside(state).map((line) => `  ${line}`), "}"];
  };
  const arrows = (state: ChartState): string[] => {
    const labels = new Map<string, string[]>();
    for (const transition of state.transitions) {
      if (transition.target === undefined) continue;
      labels.set(transition.target, [...(labels.get(transition.target) ?? []), transitionLabel(transition)]);
    }
    return [...labels].map(([target, texts]) => `${nodeOf(state.id)} --> ${nodeOf(target)} : ${texts.join("<br>")}`);
  };
  const anyState = arrows(chart).length > 0 ? [`state "any state" as ${ANY_STATE}`] : [];
  const body = [...inside(chart), ...anyState, ...statesOf(chart).flatMap(arrows)];
  return ["stateDiagram-v2", ...body.map((line) => `  ${line}`)].join("\n");
}
