/** A number of servers, or a percentage such as `25%`. */
export type Allowance = string | number;

/** What the size rules of one plan share. */
export interface Sizing {
  replicas: number;
  /** For the `incoming` and `outgoing` rules. While `paused`, neither side gains on the other. */
  rolling?: { maxSurge: Allowance; maxUnavailable: Allowance; paused?: boolean };
  /** No process starts beside one of another set, or beyond `replicas`. */
  strict?: boolean;
  /** Free servers created before this time are stale, and are replaced set by set in `restart.order`. */
  restartBefore?: number;
  restart?: { maxUnavailable: Allowance; order: string[] };
  /** The Allocated count that an autoscaler chose `replicas` for. */
  allocatedSeen?: number;
}

/**
 * How many free servers a set should have, in terms of F: the fleet's replicas less all its held servers.
 * `atLeastOne` keeps one server, free or held, so that a fully allocated fleet still shows that a template starts.
 */
export type SizeRule =
  | { rule: "none" }
  | { rule: "full"; atLeastOne?: boolean }
  | { rule: "share"; percent: number; atLeastOne?: boolean }
  /** This many servers, its held ones included. */
  | { rule: "count"; servers: number }
  /** F less the target of the named set. */
  | { rule: "rest"; of: string }
  /** The two sides of a rolling update. Only the `fallback` among the outgoing sets is ever refilled. */
  | { rule: "incoming"; atLeastOne?: boolean }
  | { rule: "outgoing"; fallback?: boolean };

/** What sizing remembers between reviews. */
export interface SizingMemo {
  /** Replacements for matches that ended since the autoscaler saw `allocatedSeen` wait until then. */
  holdBack?: { allocatedSeen: number; until: number };
  /** When the restart of this set began, and how many Ready servers the set had before its last round. */
  restart?: { set: string; since: number; readyBefore?: number };
}
