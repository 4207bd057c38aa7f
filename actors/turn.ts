import type { Address, RecordKind } from "../protocol/addresses.js";
import type { ReplyRoute } from "../protocol/codec.js";
import type { Failure } from "../protocol/errors.js";
import type { HttpCall, Message } from "../protocol/messages/index.js";
import type { RecordOf } from "../protocol/records/index.js";

/**
 * All that an actor can see of the world, and do to it, while it handles one message. Nothing takes effect outside
 * the shard before the turn is committed, and a turn that throws is undone.
 */
export interface Turn {
  readonly self: Address;
  readonly sender: Address | string;
  readonly now: number;
  /** A number above `previous`, and above any that an earlier actor at this address was given. */
  nextNumber(previous: number): number;
  newUid(): string;
  /** Five characters, for a generated name. */
  newSuffix(): string;

  /** May be lost, late or repeated, unless the target lives in the sender's pool. */
  send(to: Address, message: Message): void;
  /** Answered with `http.answered`. */
  call(request: HttpCall): void;

  /** A write that is neither refused nor deferred is answered with the actor's record. */
  refuse(failure: Failure): void;
  /** Takes the duty to answer from the shard. Store the route, and pass it to `reply` or `replyWithRecord` later. */
  deferReply(): ReplyRoute | undefined;
  reply(route: ReplyRoute, body: unknown): void;
  replyWithRecord(route: ReplyRoute): void;

  /** Says why, in the actor's history. */
  explain(reason: string): void;
  /** Records an event about this actor, which `kubectl describe` shows. */
  event(reason: string, message: string): void;
  warn(reason: string, message: string): void;

  /** A record of this shard, as the turn has left it so far. */
  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined;
}

/** What a chart receives: the message's own fields, and the turn. */
export type Delivered<Body extends { type: string }> = Body extends unknown ? Body & { turn: Turn } : never;
