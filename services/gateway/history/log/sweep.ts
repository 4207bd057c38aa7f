/** Moves a tail to the stored index. Every step may be repeated, also by another gateway at the same time. */
import type { StreamInfo } from "nats";
import type { HistoryStream } from "../../../lib/history/index.js";
import { TimeSlice } from "../../../lib/system/time-slices.js";
import { addKeys, type KeptRange } from "./buckets.js";
import type { Shelf } from "./shelf.js";
import type { Summary } from "./tail.js";
import { addGroups, removeNodes } from "./tree.js";

/** An index that is this full has the log forget a share of its chunks. */
const CROWDED = { from: 0.85, forgets: 0.1 };

/** The index covers the chunks up to `indexed`, and has no node left of those below `cleared`. */
export interface Checkpoint {
  indexed: number;
  cleared: number;
}

export const CHECKPOINT = "checkpoint";

export interface SweepParts {
  stream: HistoryStream;
  shelf: Shelf;
  log: StreamInfo;
  index: StreamInfo;
  signal: AbortSignal;
}

export async function sweep(summaries: Summary[], { stream, shelf, log, index, signal }: SweepParts): Promise<void> {
  const slice = new TimeSlice();
  async function pause(): Promise<void> {
    signal.throwIfAborted();
    if (slice.isOver()) await slice.next();
  }
  const kept: KeptRange = {
    first: log.state.first_seq,
    async shortenTo(sequence) {
      await stream.purgeBelow(sequence);
      kept.first = sequence;
    },
  };
  const indexBytes = index.config.max_bytes;
  const { indexed = 0, cleared = kept.first } = (await shelf.read<Checkpoint>(CHECKPOINT)) ?? {};
  const isCleared = cleared >= kept.first;
  if (isCleared && index.state.bytes > CROWDED.from * indexBytes && indexed > kept.first)
    await kept.shortenTo(kept.first + Math.ceil(CROWDED.forgets * (indexed - kept.first)));
  const save = (progress: Checkpoint): Promise<void> =>
    shelf.update<Checkpoint>(CHECKPOINT, (known = progress) => ({
      indexed: Math.max(known.indexed, progress.indexed),
      cleared: Math.max(known.cleared, progress.cleared),
    }));
  const nowCleared = await removeNodes(shelf, cleared, kept.first);
  await save({ indexed, cleared: nowCleared });
  await addGroups(shelf, summaries, kept.first);
  await addKeys(shelf, summaries, kept, { indexBytes, pause });
  await save({ indexed: summaries.at(-1)?.sequence ?? 0, cleared: nowCleared });
}
