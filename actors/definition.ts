import type { AnyStateMachine } from "xstate";
import type { ActorKind } from "../protocol/addresses.js";
import type { BackOffPolicy } from "../protocol/back-off.js";
import type { Message } from "../protocol/messages/index.js";
import type { DataOf } from "../protocol/records/index.js";
import type { Effects } from "./effects.js";
import type { Env } from "./env.js";

/** One planner for each event that carries a `decision`. */
export type Planners<Data, Event extends { type: string }> = {
  [Each in Event as Each extends { decision: unknown } ? Each["type"] : never]: (
    data: Data,
    event: Omit<Each, "decision">,
  ) => Each extends { decision: infer Decision } ? Decision : never;
};

/**
 * How a shard runs one kind of actor.
 *
 * The chart's context is the record's `data`, and the name of its innermost state is the record's `state`: so those
 * names are unique in a chart, and it has no parallel states. Reaching a top-level final state removes the record.
 * The record is written when `assign` has changed a field or the state has changed; replacing `meta` or `spec`
 * counts as an edit, with which older writes conflict.
 *
 * Before a chart sees `api.update`, `api.delete` or any other message with a `writeId`, the shard has checked the uid
 * and the version, and has answered resends.
 */
export interface ActorDefinition<Kind extends ActorKind = ActorKind> {
  kind: Kind;
  /** A new actor is put in the initial state as a restored one is: no entry action runs for it. */
  machine: AnyStateMachine;
  /** The data of a new actor, if this message makes one. The actor then gets the message in its initial state. */
  create(message: Message, env: Env): DataOf[Kind] | undefined;
  /** Answers a message that found no actor and made none. If it returns nothing, the shard says "not found". */
  absent?(message: Message, env: Env): Effects | undefined;
  /** By type of message. A planner runs once, and the chart's guards and actions read its result as `decision`. */
  planners?: Partial<Record<string, (data: never, event: never) => unknown>>;
  /** When the actor next needs a `deadline` message. Handling that message must move or clear this time. */
  deadline?(data: DataOf[Kind], state: string): number | undefined;
  /**
   * Names what the actor has sent and has not seen acknowledged. For as long as there is something, the shard sends
   * the actor `resend`, with a back-off that starts anew when the name changes.
   */
  unacknowledged?(data: DataOf[Kind], state: string): string | number | undefined;
  resendBackOff?: BackOffPolicy;
}
