import { keyOf } from "../../../protocol/addresses.js";
import type { Batch } from "../../../protocol/records/index.js";
import type { ShardJournal } from "../../lib/journal/index.js";
import { Ledger } from "./ledger.js";

/** Reads a shard's live records from the batches `from` to `to`. Rejects if any batch between them is missing. */
export async function loadLedger(
  journal: ShardJournal,
  shard: number,
  range: { from: number; to: number },
): Promise<Ledger> {
  const ledger = new Ledger();
  let previous: number | undefined;
  let clockShift = 0;

  function apply(batch: Batch): void {
    const follows = previous === undefined ? batch.sequence === range.from : batch.previous === previous;
    if (!follows) throw gap(batch.sequence);
    previous = batch.sequence;
    const step = (batch.clockShift ?? 0) - clockShift;
    if (step !== 0) ledger.shiftTimes(step);
    clockShift += step;
    const place = ledger.beginBatch(batch.sequence);
    const bytesEach = Math.ceil(batch.bytes / batch.changes.length);
    for (const change of batch.changes) {
      if (change.data === null) ledger.remove(keyOf(change));
      else ledger.write(keyOf(change), change.kind, bytesEach, place).committed = change;
    }
  }

  function gap(before: number): Error {
    const remedy = "if this lasts, restore from a backup; if it passes, one NATS node has a damaged copy";
    return new Error(`the journal lacks batches of shard ${shard} before sequence ${before}: ${remedy}`);
  }

  await journal.read(shard, range, apply);
  if (previous !== range.to) throw gap(range.to);
  return ledger;
}
