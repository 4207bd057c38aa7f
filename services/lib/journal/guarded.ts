import { setTimeout as sleep } from "node:timers/promises";
import type { ShardJournal } from "./journal.js";
import type { NatsHealth } from "./nats-health.js";
import type { Witness } from "./witness.js";

export interface JournalGuards {
  witness: Witness;
  health: NatsHealth;
}

const PURGE_BYTES_NEEDED = 64 * 1024;
const LOOK_AGAIN_MS = 1000;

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

    // NATS writes a purge down before it frees anything.
    async purge(...call) {
      const hasNoRoom = (): boolean =>
        health.shortage()?.level === "full" &&
        health.nodes().some(({ isUp, disk }) => isUp && disk && disk.freeBytes < PURGE_BYTES_NEEDED);
      while (hasNoRoom()) await sleep(LOOK_AGAIN_MS, undefined, { ref: false });
      // A restore may have replaced the journal meanwhile.
      if (witness.progress?.era === journal.era) await journal.purge(...call);
    },

    // A claim would otherwise write past the loss, and hide it.
    async last(shard) {
      const witnessed = witness.sequenceOf(journal.era, shard);
      const last = await journal.last(shard);
      if ((last?.batch.sequence ?? 0) >= witnessed) return last;
      witness.isContradicted = true;
      throw new Error(`the journal lacks batch ${witnessed} of shard ${shard}, which was acknowledged`);
    },
  };
}
