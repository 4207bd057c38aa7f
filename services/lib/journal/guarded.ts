import type { ShardJournal } from "./journal.js";
import type { NatsHealth } from "./nats-health.js";
import type { Witness } from "./witness.js";

export interface JournalGuards {
  witness: Witness;
  health: NatsHealth;
}

/** The journal as a server uses it: each append is witnessed, and none is sent to disks that it would fill. */
export function guardedJournal(journal: ShardJournal, { witness, health }: JournalGuards): ShardJournal {
  let bytesInFlight = 0;
  return {
    ...journal,
    shortage: (addedBytes) => health.shortage(addedBytes && addedBytes + bytesInFlight),

    async append(shard, batch, fence) {
      const shortage = health.shortage(batch.length + bytesInFlight);
      if (shortage?.level === "full") return { outcome: "unknown", problem: shortage.message, isRejected: true };
      bytesInFlight += batch.length;
      const result = await journal.append(shard, batch, fence);
      bytesInFlight -= batch.length;
      if (result.outcome === "stored") witness.note(journal.era, shard, result.sequence);
      return result;
    },

    // A claim would otherwise write past the loss, and hide it.
    async last(shard) {
      const witnessed = witness.sequenceOf(journal.era, shard);
      const last = await journal.last(shard);
      if ((last?.batch.sequence ?? 0) >= witnessed) return last;
      throw new Error(`the journal lacks batch ${witnessed} of shard ${shard}, which was acknowledged`);
    },
  };
}
