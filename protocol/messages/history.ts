import type { HistoryEntry } from "../records/index.js";

/**
 * For what happens outside any actor's turn. It may go to any address, and that address's shard keeps the entries.
 * Answered with `{}` once they are committed. A resend is harmless.
 */
export interface HistoryAdd {
  type: "history.add";
  entries: HistoryEntry[];
}

/** From a shard to itself: the history has the entries of these records. */
export interface HistoryStored {
  type: "history.stored";
  keys: string[];
}
