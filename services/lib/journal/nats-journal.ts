import { headers, type ApiError, type NatsConnection, type StoredMsg } from "nats";
import { decode } from "../../../protocol/codec.js";
import { messageOf } from "../../../protocol/errors.js";
import { decodeBatch } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { createRequester, hasNoResponders } from "../bus/index.js";
import type { AppendResult, ShardJournal } from "./journal.js";
import { purgeAtOnce, purgeGradually } from "./purge.js";
import { readRange } from "./reader.js";
import { isMissingMessage, requireEra, STREAM, type JournalInfo } from "./stream.js";

// Not Nats-Msg-Id: the fence already stores a resent batch only once, and servers differ on what a duplicate means.
const BATCH_ID = "Stadion-Batch";
export const WRONG_LAST_SEQUENCE = [10071, 10164];
const TEMPORARILY_UNAVAILABLE = 10008;
const RESEND_MS = 1000;
/** A late acknowledgement still counts. Otherwise a supervisor whose answers all took over a second would never commit. */
const LATE_ANSWER_MS = 15_000;

export function natsJournal(
  nats: NatsConnection,
  { shardCount, era }: Pick<JournalInfo, "shardCount" | "era">,
): ShardJournal {
  const manager = nats.jetstreamManager({ checkAPI: false, timeout: 2000 });
  const request = createRequester(nats, LATE_ANSWER_MS);
  /** The last batch of each shard that was acknowledged, in time or not. */
  const acknowledged = new Map<number, { id: string; after: number; result: AppendResult }>();

  async function lastMessage(shard: number): Promise<StoredMsg | undefined> {
    try {
      return await (await manager).streams.getMessage(STREAM, { last_by_subj: subjects.journalShard(shard) });
    } catch (error) {
      if (isMissingMessage(error)) return undefined;
      throw error;
    }
  }

  async function send(
    shard: number,
    batch: Uint8Array,
    { id, after }: { id: string; after: number },
  ): Promise<AppendResult> {
    const fence = headers();
    fence.set(BATCH_ID, id);
    fence.set("Nats-Expected-Last-Subject-Sequence", String(after));
    try {
      const reply = await request(subjects.journalShard(shard), batch, fence);
      if (hasNoResponders(reply)) return { outcome: "unknown", problem: "the journal has no leader" };
      const { seq, error } = decode(reply.data, "json") as { seq: number; error?: ApiError };
      if (!error) return { outcome: "stored", sequence: seq };
      if (WRONG_LAST_SEQUENCE.includes(error.err_code ?? 0)) return { outcome: "refused" };
      return {
        outcome: "unknown",
        problem: error.description,
        isRejected: error.err_code !== TEMPORARILY_UNAVAILABLE && !error.description.includes("not leader"),
      };
    } catch (error) {
      return { outcome: "unknown", problem: messageOf(error) };
    }
  }

  return {
    shardCount,
    era,

    append(shard, batch, fence) {
      const known = acknowledged.get(shard);
      if (known?.id === fence.id && known.after === fence.after) return Promise.resolve(known.result);
      return new Promise((resolve) => {
        const resend = setTimeout(() => resolve({ outcome: "unknown", problem: "it does not answer" }), RESEND_MS);
        void send(shard, batch, fence).then((result) => {
          clearTimeout(resend);
          if (result.outcome === "stored") acknowledged.set(shard, { id: fence.id, after: fence.after, result });
          resolve(result);
        });
      });
    },

    // Every claim, and every refused append, comes through here: no supervisor runs a shard of another era's journal.
    async last(shard) {
      const [message, { stream }] = await Promise.all([lastMessage(shard), requireEra(nats, era)]);
      if (!message) return undefined;
      const ageMs = Date.parse(stream.ts ?? "") - message.time.getTime();
      return { id: message.header.get(BATCH_ID), batch: decodeBatch(message.data, message.seq), ageMs };
    },

    read: (shard, range, each) =>
      readRange(nats, { subject: subjects.journalShard(shard), ...range }, ({ sequence, data }) =>
        each(decodeBatch(data, sequence)),
      ),

    purge(shard, below, gradually) {
      const purge = { subject: subjects.journalShard(shard), below, era, ...gradually };
      return gradually ? purgeGradually(nats, purge) : purgeAtOnce(nats, purge);
    },
  };
}

/** By shard's subject, the first batch that a load needs. A shard that cannot be asked just now is read whole. */
export async function findOldestNeeded(
  nats: NatsConnection,
  info: Pick<JournalInfo, "shardCount" | "era">,
): Promise<Map<string, number>> {
  const journal = natsJournal(nats, info);
  const asked = Array.from({ length: info.shardCount }, async (_none, shard): Promise<[string, number]> => {
    const last = await journal.last(shard).catch(() => undefined);
    return [subjects.journalShard(shard), last?.batch.oldest ?? 0];
  });
  return new Map(await Promise.all(asked));
}
