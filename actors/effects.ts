/**
 * All that an actor can do outside itself, as data. A named action hands effects to the shard, which applies them once
 * the chart is at rest. Nothing leaves the shard before the turn is committed, and a turn that throws has no effect.
 */
import type { Address, SideKind } from "../protocol/addresses.js";
import type { ReplyRoute } from "../protocol/codec.js";
import type { Failure } from "../protocol/errors.js";
import type {
  AllocationReply,
  ClaimVerdict,
  ClusterQuestion,
  HostOrders,
  HttpCall,
  Message,
  PoolErrand,
} from "../protocol/messages/index.js";
import type { DataOf, HistoryEntry, RememberedAnswer } from "../protocol/records/index.js";
import type { Avoidance } from "./pool/inventory/avoided-hosts.js";

/**
 * A message inside a pool is handled in the sender's turn, unless it gets a turn of its own, which keeps turns small:
 * `next`, ahead of every message from outside, or `later`, as background work behind allocations.
 */
export type Timing = "next" | "later";

export type Effect =
  | { type: "send"; to: Address; message: Message; timing?: Timing }
  /** Answered with `http.answered`. */
  | { type: "call"; request: HttpCall }
  /** For any one gateway, which answers with `hostPool.asked` and `hostPool.surveyed`. */
  | { type: "errand"; errand: PoolErrand }
  /** For any one gateway too, which answers with `ticket.clusterAnswered`. */
  | { type: "askCluster"; question: ClusterQuestion }
  /** A write that is neither refused nor deferred is answered with the actor's record. */
  | { type: "refuse"; failure: Failure }
  /** The actor keeps `env.replyTo`, and answers later. */
  | { type: "deferReply" }
  /** Without a failure, the answer is the actor's record. */
  | { type: "reply"; route: ReplyRoute; failure?: Failure }
  /** Counted as this pool's answer to an allocation. A Ticket may name the `fleet`. `packed` spares encoding it again. */
  | {
      type: "answer";
      route: ReplyRoute;
      reply: AllocationReply;
      packed?: Uint8Array;
      fleet?: string;
      /** A request that waits is resent, and is counted once however many of its resends are answered. */
      isCopy?: boolean;
    }
  /** Any other answer. */
  | { type: "respond"; route: ReplyRoute; body: object }
  /** A grant as MessagePack, or a ticket's refused attempt. From the next turn on, `env.recall` finds it. */
  | { type: "remember"; name: string; value: RememberedAnswer[1]; forMs: number }
  | { type: "explain"; reason: string }
  | { type: "event"; reason: string; message: string; warning?: true; about?: Address; uid?: string }
  /** Without data, the record is removed. */
  | { type: "write"; address: Address<SideKind>; data?: DataOf[SideKind] }
  | { type: "keep"; entry: HistoryEntry }
  | { type: "review"; at: number }
  | { type: "avoidHost"; owner: string; host: string; avoidance: Avoidance }
  | { type: "answerClaim"; host: string; verdict: ClaimVerdict }
  | ({ type: "configureHost"; host: string } & HostOrders);

export type Effects = Iterable<Effect>;

/** What an actor sends to its parent, the shard. */
export interface EffectsEvent {
  type: "effects";
  effects: Effect[];
}

export const DEFER_REPLY: Effect = { type: "deferReply" };

/** It may be lost, late or repeated, unless the target lives in the sender's pool. */
export function send(to: Address, message: Message, timing?: Timing): Effect {
  return { type: "send", to, message, timing };
}

export function refuse(failure: Failure): Effect {
  return { type: "refuse", failure };
}

/** Says why, in the actor's history. */
export function explain(reason: string): Effect {
  return { type: "explain", reason };
}

/** An event about this actor, which `kubectl describe` shows. */
export function announce(reason: string, message: string): Effect {
  return { type: "event", reason, message };
}

export function warn(reason: string, message: string): Effect {
  return { type: "event", reason, message, warning: true };
}

export function put<Kind extends SideKind>(address: Address<Kind>, data: DataOf[Kind]): Effect {
  return { type: "write", address, data };
}

export function remove(address: Address<SideKind>): Effect {
  return { type: "write", address };
}

/** Hands an entry to the history. It is committed with this turn. */
export function keep(entry: HistoryEntry): Effect {
  return { type: "keep", entry };
}

/** Asks for a review of this pool. It is not stored: a pool is reviewed after each load, and asks again. */
export function reviewAt(at: number): Effect {
  return { type: "review", at };
}
