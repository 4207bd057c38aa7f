import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import type { ShardJournal } from "./journal.js";
import type { NatsHealth } from "./nats-health.js";
import { NodeCheck } from "./node-check.js";
import type { Witness } from "./witness.js";

export interface JournalGuards {
  witness: Witness;
  health: NatsHealth;
}

const PURGE_BYTES_NEEDED = 64 * 1024;
const LOOK_AGAIN_MS = 1000;

/**
 * The journal as a server uses it: each append is witnessed, and none is sent to disks that it would fill, or to a NATS
 * node whose journal may be damaged.
 */
export function guardedJournal(
  journal: ShardJournal,
  nats: Pick<NatsConnection, "info">,
  { witness, health }: JournalGuards,
): ShardJournal {
  let bytesInFlight = 0;

  // A claim would otherwise write past the loss, and hide it.
  const last: ShardJournal["last"] = async (shard) => {
    const witnessed = witness.sequenceOf(journal.era, shard);
    const found = await journal.last(shard);
    if ((found?.batch.sequence ?? 0) >= witnessed) return found;
    witness.isContradicted = true;
    throw new Error(`the journal lacks batch ${witnessed} of shard ${shard}, which was acknowledged`);
  };
  const nodeCheck = new NodeCheck(
    () => nats.info?.server_id,
    () => Promise.all(Array.from({ length: journal.shardCount }, (_none, shard) => last(shard))),
  );

  return {
    ...journal,
    last,
    shortage: (addedBytes) => health.shortage(addedBytes && addedBytes + bytesInFlight),

    async append(shard, batch, fence) {
      const shortage = health.shortage(batch.length + bytesInFlight);
      if (shortage?.level === "full") return { outcome: "unknown", problem: shortage.message, isRejected: true };
      const problem = nodeCheck.whyWait();
      if (problem) return { outcome: "unknown", problem };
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
      const problem = nodeCheck.whyWait();
      if (problem) throw new Error(problem);
      // A restore may have replaced the journal meanwhile.
      if (witness.progress?.era === journal.era) await journal.purge(...call);
    },
  };
}
