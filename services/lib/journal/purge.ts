/**
 * Discards a subject's old messages without stalling the stream.
 *
 * NATS holds every append while it purges by subject, and meanwhile reads each block that has the subject. Version
 * 2.10.27 also syncs once for each message. To delete one message costs what one append does, and appends go between.
 */
import { NatsError, type NatsConnection } from "nats";
import { readRange } from "./reader.js";
import { requireEra, STREAM, streamsOf } from "./stream.js";

const ALREADY_DELETED = [10043, 10057];
const DELETES_FOR_EACH_CHECK = 64;

export interface Purge {
  subject: string;
  /** The subject must have a message at this sequence or later. */
  below: number;
  era: number;
  /** True once the rest is to be left. */
  isCancelled?(): boolean;
}

export async function purgeAtOnce(nats: NatsConnection, { subject, below }: Purge): Promise<void> {
  const manager = await nats.jetstreamManager({ checkAPI: false, timeout: 60_000 });
  await manager.streams.purge(STREAM, { filter: subject, seq: below });
}

/** Oldest first, and no further than the first failure: a reader takes a hole among the rest for a gap. */
export async function purgeGradually(nats: NatsConnection, { subject, below, era, isCancelled }: Purge): Promise<void> {
  const sequences: number[] = [];
  await readRange(nats, { subject, from: 1, to: below, headersOnly: true }, ({ sequence }) => {
    if (sequence < below) sequences.push(sequence);
  });
  const streams = await streamsOf(nats);
  for (const [index, sequence] of sequences.entries()) {
    if (isCancelled?.()) return;
    // A journal that a restore has put in its place may use the same sequences.
    if (index % DELETES_FOR_EACH_CHECK === 0) await requireEra(nats, era);
    await streams.deleteMessage(STREAM, sequence, false).catch((error: unknown) => {
      const isGone = error instanceof NatsError && ALREADY_DELETED.includes(error.api_error?.err_code ?? 0);
      if (!isGone || !/not found|no message/.test(error.message)) throw error;
    });
  }
}
