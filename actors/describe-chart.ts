import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from "xstate";
import type { ChartState, ChartTransition } from "../protocol/chart.js";

/** A machine's definition as plain data, for drawing. */
export function describeChart(machine: AnyStateMachine): ChartState {
  return describeState(machine.root);
}

function describeState(node: AnyStateNode): ChartState {
  const first = node.type === "compound" ? node.initial.target[0] : undefined;
  const transitions = [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
  return {
    id: idOf(node),
    name: node.key,
    type: node.type,
    ...(node.description && { description: node.description }),
    ...(first && { initial: idOf(first) }),
    entry: node.entry.map(nameOf),
    exit: node.exit.map(nameOf),
    transitions: transitions.map(describeTransition),
    states: Object.values(node.states).map(describeState),
  };
}

function describeTransition(transition: AnyTransitionDefinition): ChartTransition {
  const { target, guard, actions } = transition;
  const eventType = transition.eventType as string;
  return {
    ...(eventType && { event: eventType }),
    ...(target?.[0] && { target: idOf(target[0]) }),
    ...(guard !== undefined && { guard: nameOf(guard) }),
    actions: actions.map(nameOf),
  };
}

function idOf(node: AnyStateNode): string {
  return node.path.join(".");
}

/** XState's `not`, `and` and `or` are functions of those names that carry their operands. */
function nameOf(behaviour: unknown): string {
  if (typeof behaviour === "string") return behaviour;
  const { type, name, guards } = behaviour as { type?: string; name?: string; guards?: unknown[] };
  if (!guards) return type?.replace(/^xstate\./, "") ?? (name || "inline");
  const operands = guards.map(nameOf).map((operand) => (/ (and|or) /.test(operand) ? `(${operand})` : operand));
  return name === "not" ? `not ${operands.join("")}` : operands.join(` ${name} `);
}
