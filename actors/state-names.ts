/** A record names only its innermost state, so that a chart can regroup its states without a migration. */
import type { AnyMachineSnapshot, AnyStateMachine, AnyStateNode, StateValue } from "xstate";

const valuesByMachine = new WeakMap<AnyStateMachine, Map<string, StateValue>>();

function leavesOf(node: AnyStateNode): AnyStateNode[] {
  const children = Object.values(node.states);
  return children.length === 0 ? [node] : children.flatMap(leavesOf);
}

/** The chart as it stands for a record. */
export function snapshotOf(
  machine: AnyStateMachine,
  { state, data }: { state: string; data: object },
): AnyMachineSnapshot {
  let values = valuesByMachine.get(machine);
  if (!values) {
    const nested = ({ path }: AnyStateNode): StateValue =>
      path.slice(0, -1).reduceRight<StateValue>((inner, name) => ({ [name]: inner }), path.at(-1) ?? "");
    values = new Map(leavesOf(machine.root).map((leaf) => [leaf.key, nested(leaf)]));
    valuesByMachine.set(machine, values);
  }
  const value = values.get(state);
  if (value === undefined) throw new Error(`the ${machine.id} chart has no state "${state}"`);
  return machine.resolveState({ value, context: data });
}

export function innermostState(value: StateValue): string {
  while (typeof value !== "string") {
    for (const name in value) {
      value = value[name] ?? name;
      break;
    }
  }
  return value;
}

export function initialStateOf(machine: AnyStateMachine): string {
  let node: AnyStateNode = machine.root;
  for (let [child] = node.initial.target; child; [child] = node.initial.target) node = child;
  return node.key;
}
