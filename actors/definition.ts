import type { AnyStateMachine } from "xstate";
import type { ActorKind } from "../protocol/addresses.js";
import type { Message } from "../protocol/messages/index.js";
import type { DataOf } from "../protocol/records/index.js";
import type { Turn } from "./turn.js";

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
  create(message: Message, turn: Turn): DataOf[Kind] | undefined;
  /** Answers a message that found no actor and made none, and says whether it did. Otherwise the shard says so. */
  absent?(message: Message, turn: Turn): boolean;
  /** When the actor next needs a `deadline` message. Handling that message must move or clear this time. */
  deadline(data: DataOf[Kind], state: string): number | undefined;
}
