import { headers, NatsError, type ApiError, type NatsConnection } from "nats";
import { decode } from "../../protocol/codec.js";
import { messageOf } from "../../protocol/errors.js";
import { decodeBatch } from "../../protocol/records/index.js";
import { subjects } from "../../protocol/subjects.js";
import type { AppendResult, ShardJournal } from "./journal.js";
import { readStream } from "./reader.js";
import { STREAM, type JournalInfo } from "./stream.js";

// Not Nats-Msg-Id: the fence already stores a resent batch only once, and servers differ on what a duplicate means.
const BATCH_ID = "Stadion-Batch";
const WRONG_LAST_SEQUENCE = [10071, 10164];
const TEMPORARILY_UNAVAILABLE = 10008;
const NO_MESSAGE_FOUND = 10037;
const APPEND_TIMEOUT_MS = 1000;
const READ_STALL_MS = 10_000;

export function natsJournal(nats: NatsConnection, { shardCount, era }: JournalInfo): ShardJournal {
  const manager = nats.jetstreamManager({ checkAPI: false, timeout: 2000 });
  return {
    shardCount,
    era,

    async append(shard, batch, { id, after }): Promise<AppendResult> {
      const fence = headers();
      fence.set(BATCH_ID, id);
      fence.set("Nats-Expected-Last-Subject-Sequence", String(after));
      try {
        const reply = await nats.request(subjects.journalShard(shard), batch, {
          headers: fence,
          timeout: APPEND_TIMEOUT_MS,
        });
        const { seq, error } = decode(reply.data, "json") as { seq: number; error?: ApiError };
        if (!error) return { outcome: "stored", sequence: seq };
        if (WRONG_LAST_SEQUENCE.includes(error.err_code ?? 0)) return { outcome: "refused" };
        return {
          outcome: "unknown",
          problem: error.description,
          isRejected: error.err_code !== TEMPORARILY_UNAVAILABLE,
        };
      } catch (error) {
        const noLeader = error instanceof NatsError && error.code === "503";
        return { outcome: "unknown", problem: noLeader ? "the journal has no leader" : messageOf(error) };
      }
    },

    async last(shard) {
      try {
        const message = await (
          await manager
        ).streams.getMessage(STREAM, { last_by_subj: subjects.journalShard(shard) });
        return { id: message.header.get(BATCH_ID), batch: decodeBatch(message.data, message.seq) };
      } catch (error) {
        if (error instanceof NatsError && error.api_error?.err_code === NO_MESSAGE_FOUND) return undefined;
        throw error;
      }
    },

    read(shard, { from, to }, each) {
      return new Promise((resolve, reject) => {
        const finish = (error?: unknown): void => {
          clearTimeout(stalled);
          stop();
          if (error === undefined) resolve();
          else reject(error);
        };
        const stalled = setTimeout(() => finish(new Error(`reading shard ${shard} stalled`)), READ_STALL_MS);
        const stop = readStream(nats, { subject: subjects.journalShard(shard), from }, ({ sequence, data }) => {
          stalled.refresh();
          try {
            if (sequence <= to) each(decodeBatch(data, sequence));
            if (sequence >= to) finish();
          } catch (error) {
            finish(error);
          }
        });
      });
    },

    async purge(shard, sequence) {
      await (await manager).streams.purge(STREAM, { filter: subjects.journalShard(shard), seq: sequence });
    },
  };
}
