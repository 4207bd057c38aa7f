/** Turns records into running XState actors, and their snapshots back into records. */
import {
  createActor,
  fromTransition,
  type AnyActor,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  type StateValue,
} from "xstate";

import type { Turn } from "../../../actors/turn.js";

const valuesByMachine = new WeakMap<AnyStateMachine, Map<string, StateValue>>();

function leavesOf(node: AnyStateNode): AnyStateNode[] {
  const children = Object.values(node.states);
  return children.length === 0 ? [node] : children.flatMap(leavesOf);
}

/** A record names only the innermost state, so that a chart can regroup its states without a migration. */
function valueOf(machine: AnyStateMachine, state: string): StateValue {
  let values = valuesByMachine.get(machine);
  if (!values) {
    const nested = ({ path }: AnyStateNode): StateValue =>
      path.slice(0, -1).reduceRight<StateValue>((inner, name) => ({ [name]: inner }), path.at(-1) ?? "");
    values = new Map(leavesOf(machine.root).map((leaf) => [leaf.key, nested(leaf)]));
    valuesByMachine.set(machine, values);
  }
  const value = values.get(state);
  if (value === undefined) throw new Error(`the ${machine.id} chart has no state "${state}"`);
  return value;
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

// Without an observer XState would throw the error on a later tick, and end the process. `send` reports it instead.
const errorObserver = { error: (): void => {} };

export function initialStateOf(machine: AnyStateMachine): string {
  let node: AnyStateNode = machine.root;
  for (let [child] = node.initial.target; child; [child] = node.initial.target) node = child;
  return node.key;
}

/**
 * The root of one shard's actors. It keeps no list of them, as `spawnChild` would at a quadratic cost; it only lets
 * them share one actor system, where each would otherwise carry its own.
 */
export function startRoot(): AnyActor {
  return createActor(fromTransition(() => undefined, undefined)).start();
}

/** A new actor starts this way too: its chart then takes no step before the message that made it brings a turn. */
export function startActor(machine: AnyStateMachine, data: object, state: string, parent: AnyActor): AnyActor {
  const snapshot = machine.resolveState({ value: valueOf(machine, state), context: data });
  const actor = createActor(machine, { snapshot, parent });
  // Its own options would keep its first snapshot for ever, which is a sixth of all that a server takes.
  actor.options = parent.options;
  actor.subscribe(errorObserver);
  return actor.start();
}

/** `stop()` is for root actors only; this is the event that it sends. */
export function stopActor(actor: AnyActor): void {
  if ((actor.getSnapshot() as AnyMachineSnapshot).status === "active") actor.send({ type: "xstate.stop" });
}

/** Throws what a guard or an action threw. The actor is then of no more use. */
export function send(actor: AnyActor, event: { type: string; turn: Turn }): AnyMachineSnapshot {
  actor.send(event);
  const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
  if (snapshot.status === "error") throw snapshot.error;
  return snapshot;
}

/** `assign` makes a new context even if it changes nothing. */
export function hasSameFields(left: object, right: object): boolean {
  if (left === right) return true;
  for (const key in right) if (left[key as keyof object] !== right[key as keyof object]) return false;
  return true;
}
