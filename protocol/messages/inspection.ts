import type { Address } from "../addresses.js";

/** One message that an actor handled. */
export interface Transition {
  actor: Address;
  at: number;
  event: string;
  /** A key as `keyOf` makes it, or a word such as "gateway", "matchmaker", "host/NAME" or "shard". */
  sender: string;
  from: string;
  to: string;
  reason?: string;
}

/** Spares changes of state, in up to half of the history: a busy fleet's reports would push its release out in seconds. */
export function dropOldestStep(history: Pick<Transition, "from" | "to">[], lengthMax: number): void {
  const quiet = history.findIndex(({ from, to }) => from === to);
  if (quiet > 0 && quiet <= lengthMax / 2) history.splice(quiet, 1);
  else history.shift();
}

/** From a gateway, to any actor or to a shard's own address. Answered by the shard with an `Inspection`. */
export interface ActorInspect {
  type: "actor.inspect";
}

export interface Inspection {
  /** The supervisor that runs the actor. */
  owner: string;
  shard: number;
  state: string;
  context: unknown;
  /** Oldest first and bounded. It lives in memory, so it starts afresh when the shard moves. */
  history: Transition[];
  /** The actor ended a short while ago; this is how it was. */
  gone?: boolean;
  /** Why the actor was set aside, if its turns kept failing. */
  setAside?: string;
  /** Of a pool whose queue has turned requests away in the last few seconds. */
  overload?: Overload;
}

export interface Overload {
  refused: number;
  /** Since the first of those refusals. */
  forMs: number;
}

/**
 * From a gateway, to any address. For `TAP_MS`, the shard publishes arrays of `Transition` on the trace subject of
 * `id`, as they are committed: every message handled, not only changes of state. Answered with `{}`; renew to go on.
 */
export interface ActorTap {
  type: "actor.tap";
  id: string;
  /** For a pool: its sets and servers too. At most `TAP_TRANSITIONS_MAX` a batch are published. */
  members?: boolean;
}

export const TAP_MS = 5000;
export const TAP_TRANSITIONS_MAX = 200;

export type InspectionMessage = ActorInspect | ActorTap;

/** What each supervisor publishes on the members subject. */
export interface MemberHeartbeat {
  v: number;
  /** Unique to one run of one process. */
  id: string;
  name: string;
  /** The shards that it runs or is loading, and those of them that serve. */
  claimed: number[];
  serving: number[];
  /** It wants no shards, and hands over those that it has. */
  leaving?: boolean;
}
