/** From a gateway, for `stadion rollout`. Answered with a `RecordReply` once the pool has taken the change. */
export interface FleetVerb {
  type: "fleet.verb";
  writeId: string;
  verb: "promote" | "abort" | "retry" | "undo";
  full?: boolean;
  toRevision?: number;
  now?: boolean;
}
