/** What is refused while the journal's disks fill. Whatever ends, shrinks or steers something goes on. */
import { keyOf } from "../../../protocol/addresses.js";
import { describeShortage, type Shortage } from "../../../protocol/cluster-health.js";
import { StadionError } from "../../../protocol/errors.js";
import { encodeChange, type StoredRecord } from "../../../protocol/records/index.js";
import type { Store } from "./store.js";
import type { Delivery, Turn } from "./turn.js";

/** Room for a label, an event's worth of status, or the ids of writes. */
const SLACK_BYTES = 1024;

const bytesOf = (record: StoredRecord): number => encodeChange(record).length;

function replicasOf({ kind, data }: StoredRecord): number {
  return kind === "Fleet" || kind === "GameServerSet" ? data.spec.replicas : 0;
}

function isGrowth(before: StoredRecord | undefined, after: StoredRecord, { level }: Shortage): boolean {
  if (!before) return true;
  if (level !== "short" && replicasOf(after) > replicasOf(before)) return true;
  const added = bytesOf(after) - bytesOf(before);
  // Each version of a large document takes its whole size again.
  return after.state === "" ? added > -SLACK_BYTES && bytesOf(after) > 4 * SLACK_BYTES : added > SLACK_BYTES;
}

/**
 * Throws, so that the turn is undone. It judges what the turn did, so a resend of a write that was applied, and a
 * retry of a granted request, get their answers as ever.
 */
export function refuseGrowth(
  { to, message }: Delivery,
  { touched, answers }: Turn,
  store: Store,
  shortage: Shortage,
): void {
  let grows = message.type === "pool.allocate" && shortage.level !== "short" && touched.size + answers.length > 0;
  if (message.type === "api.create" || message.type === "api.update") {
    const [change, after] = [touched.get(keyOf(to)), store.entries.get(keyOf(to))?.record];
    grows = change !== undefined && after !== undefined && isGrowth(change.before, after, shortage);
  }
  if (grows) throw new StadionError("Busy", describeShortage(shortage).join(": "));
}
