import type { NatsConnection } from "nats";
import { StadionError } from "../../../protocol/errors.js";
import { decodeBatch, type Batch, type WantedRows } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsJournal } from "./nats-journal.js";
import { readRange, type StreamMessage } from "./reader.js";
import { isMissingMessage, streamsOf, STREAM, type JournalInfo } from "./stream.js";
import type { Progress } from "./witness.js";

const STALL_MS = 3000;

interface Chain {
  last: number;
  /** The first batch that the last one needs. */
  oldest: number;
  /** No batch is missing from this one on. */
  unbrokenFrom: number;
  hasGap: boolean;
}

async function firstReadable(nats: NatsConnection, from: number, to: number): Promise<number> {
  const streams = await streamsOf(nats);
  for (let seq = from; seq <= to; seq++) {
    try {
      return (await streams.getMessage(STREAM, { seq })).seq;
    } catch (error) {
      if (!isMissingMessage(error)) throw error;
    }
  }
  return Infinity;
}

function decodeUnlessCorrupt({ subject, data, sequence }: StreamMessage, rows: WantedRows): Batch | undefined {
  try {
    const batch = subject === subjects.journalMarker ? undefined : decodeBatch(data, sequence, rows);
    return batch && subject === subjects.journalShard(batch.shard) ? batch : undefined;
  } catch (error) {
    if (error instanceof StadionError) throw error;
    return undefined;
  }
}

/** Calls `each` for every batch that can still be read, in order. It goes on past those that cannot. */
export async function readSurvivors(
  nats: NatsConnection,
  { stream: { state } }: JournalInfo,
  rows: WantedRows,
  each: (batch: Batch) => void,
): Promise<void> {
  const to = state.last_seq;
  for (let next = state.messages > 0 ? state.first_seq : Infinity; next <= to;) {
    const from = next;
    try {
      return await readRange(nats, { subject: subjects.journal, from, to, stallMs: STALL_MS }, (message) => {
        next = message.sequence + 1;
        const batch = decodeUnlessCorrupt(message, rows);
        if (batch) each(batch);
      });
    } catch (error) {
      if (error instanceof StadionError) throw error;
      next = await firstReadable(nats, next, to);
      // The message is there, so the trouble lies with NATS.
      if (next === from) throw error;
    }
  }
}

function describe(shards: number[], what: string): string | undefined {
  if (shards.length === 0) return undefined;
  const which = shards.length === 1 ? `shard ${shards.join()} has` : `shards ${shards.join(", ")} have`;
  return `the journal is damaged: ${which} lost ${what}`;
}

function describeLostEnds({ sequences }: Progress, lastOf: (shard: number) => number): string | undefined {
  const behind = sequences.flatMap((sequence, shard) => (lastOf(shard) < sequence ? shard : []));
  return describe(behind, "acknowledged writes");
}

/** What is wrong, if a shard ends before what was witnessed. It reads one batch of each. */
export async function findLostEnds(
  nats: NatsConnection,
  journal: JournalInfo,
  witnessed: Progress,
): Promise<string | undefined> {
  const shards = natsJournal(nats, journal);
  const lasts = await Promise.all(witnessed.sequences.map((_sequence, shard) => shards.last(shard)));
  return describeLostEnds(witnessed, (shard) => lasts[shard]?.batch.sequence ?? 0);
}

/**
 * Reads the whole journal, and says what is wrong if a shard lacks a batch that it needs. `witnessed` must be from
 * before `journal` was inspected. A gap among batches that nobody needs is closed, since gateways stop at any gap.
 */
export async function findDamage(
  nats: NatsConnection,
  journal: JournalInfo,
  witnessed: Progress,
): Promise<string | undefined> {
  const chains = new Map<number, Chain>();
  await readSurvivors(nats, journal, "none", ({ shard, sequence, previous, oldest }) => {
    const before = chains.get(shard);
    if (before?.last === previous) chains.set(shard, { ...before, last: sequence, oldest });
    else chains.set(shard, { last: sequence, oldest, unbrokenFrom: sequence, hasGap: before !== undefined });
  });
  const broken = [...chains].flatMap(([shard, { oldest, unbrokenFrom }]) => (oldest < unbrokenFrom ? shard : []));
  const damage =
    describeLostEnds(witnessed, (shard) => chains.get(shard)?.last ?? 0) ??
    describe(
      broken.sort((left, right) => left - right),
      "earlier writes that are still needed",
    );
  if (damage) return damage;
  for (const [shard, { hasGap, unbrokenFrom }] of chains) {
    if (hasGap) await natsJournal(nats, journal).purge(shard, unbrokenFrom);
  }
  return undefined;
}
