import type { HistoryEntry } from "../records/index.js";

/**
 * For what happens outside any actor's turn. It may go to any address, and that address's shard keeps the entries.
 * Answered with `{}` once they are committed. A resend is harmless.
 */
export interface HistoryAdd {
  type: "history.add";
  entries: HistoryEntry[];
  /** For an act that waits for its audit entry: a full backlog refuses the message, where it would drop the entry. */
  isRequired?: boolean;
}

/** From a shard to itself: the history has the entries of these records. */
export interface HistoryStored {
  type: "history.stored";
  keys: string[];
}
