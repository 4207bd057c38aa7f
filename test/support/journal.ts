import { randomUUID } from "node:crypto";
import type { ShardJournal } from "../../services/lib/journal/index.js";
import { until } from "./wait.js";

/** Appends a batch and gives its sequence. Like a shard, it sends again when NATS takes over a second to answer. */
export async function appendBatch(
  journal: ShardJournal,
  shard: number,
  bytes: Uint8Array,
  after: number,
): Promise<number> {
  const id = randomUUID();
  const last = await until(async () => {
    const result = await journal.append(shard, bytes, { id, after });
    if (result.outcome === "stored") return { id, batch: result };
    return result.outcome === "refused" && journal.last(shard);
  }, "the journal answers");
  if (last.id !== id) throw new Error(`shard ${shard} refused a batch after ${after}`);
  return last.batch.sequence;
}
