import { keyOf } from "../../../protocol/addresses.js";
import { withPatch, type Batch } from "../../../protocol/records/index.js";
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
    const [headerBytes = 0, ...sizes] = batch.sizes;
    const place = ledger.beginBatch(headerBytes, batch.sequence);
    batch.rows.forEach((row, index) => {
      const [key, bytes] = [keyOf(row), sizes[index] ?? 0];
      if ("difference" in row) {
        const line = ledger.patch(key, bytes, place);
        if (line) line.committed = withPatch(line.committed, row);
      } else if (row.data === null) ledger.remove(key);
      else ledger.write(key, row.kind, bytes, place).committed = row;
    });
  }

  function gap(before: number): Error {
    const remedy = "if this lasts, restore from a backup; if it passes, one NATS node has a damaged copy";
    return new Error(`the journal lacks batches of shard ${shard} before sequence ${before}: ${remedy}`);
  }

  await journal.read(shard, range, apply);
  if (previous !== range.to) throw gap(range.to);
  return ledger;
}
