/** From a name or a request id to the chunks that hold it: a hash table whose buckets are messages. */
import { hashText } from "../../../../protocol/addresses.js";
import type { Shelf } from "./shelf.js";
import type { Summary } from "./tail.js";

const BUCKETS = 512;
const BUCKET_BYTES_MAX = 960 * 1024;
/** The rest is for the tree. */
const SHARE_OF_INDEX = 0.6;
const POSTING_BYTES = 8;

/** Each posting is two 32-bit numbers: a key, and its chunk's sequence less `base`. The oldest come first. */
type Bucket = [through: number, base: number, postings: Uint8Array];
type Posting = [key: number, sequence: number];

const bucketOf = ({ salt }: Shelf, key: number): string => `keys.${hashText(`${salt} ${key}`) % BUCKETS}`;
const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export async function chunksWithKey(shelf: Shelf, key: number): Promise<number[]> {
  const [, base = 0, bytes = new Uint8Array()] = (await shelf.read<Bucket>(bucketOf(shelf, key))) ?? [];
  const [view, found] = [viewOf(bytes), [] as number[]];
  for (let at = 0; at < bytes.length; at += POSTING_BYTES)
    if (view.getUint32(at, true) === key) found.push(base + view.getUint32(at + 4, true));
  return found;
}

function postingsOf([, base, bytes]: Bucket): Posting[] {
  const [view, postings] = [viewOf(bytes), [] as Posting[]];
  for (let at = 0; at < bytes.length; at += POSTING_BYTES)
    postings.push([view.getUint32(at, true), base + view.getUint32(at + 4, true)]);
  return postings;
}

function bucketFrom(through: number, postings: Posting[]): Bucket {
  const [base, bytes] = [postings[0]?.[1] ?? 0, Buffer.alloc(postings.length * POSTING_BYTES)];
  const view = viewOf(bytes);
  postings.forEach(([key, sequence], index) => {
    view.setUint32(index * POSTING_BYTES, key, true);
    view.setUint32(index * POSTING_BYTES + 4, sequence - base, true);
  });
  return [through, base, bytes];
}

export interface KeptRange {
  /** The log's oldest sequence. */
  first: number;
  /** Has the log forget what is older, since the index has no room for it. */
  shortenTo(sequence: number): Promise<void>;
}

export async function addKeys(
  shelf: Shelf,
  summaries: Summary[],
  kept: KeptRange,
  { indexBytes, pause }: { indexBytes: number; pause: () => Promise<void> },
): Promise<void> {
  const postingsMax = Math.min(BUCKET_BYTES_MAX, (SHARE_OF_INDEX * indexBytes) / BUCKETS) / POSTING_BYTES;
  const through = summaries.at(-1)?.sequence ?? 0;
  const added = new Map<string, Posting[]>();
  for (const { sequence, keys } of summaries) {
    for (const key of keys) {
      const name = bucketOf(shelf, key);
      if (!added.get(name)?.push([key, sequence])) added.set(name, [[key, sequence]]);
    }
    await pause();
  }
  for (const [name, postings] of added) {
    await shelf.update<Bucket>(name, async (bucket = [0, 0, new Uint8Array()]) => {
      if (bucket[0] >= through) return undefined;
      const all = postingsOf(bucket).concat(postings.filter(([, sequence]) => sequence > bucket[0]));
      const firstWithoutRoom = all[Math.ceil(all.length - postingsMax) - 1];
      if (firstWithoutRoom && firstWithoutRoom[1] >= kept.first) await kept.shortenTo(firstWithoutRoom[1] + 1);
      return bucketFrom(
        through,
        all.filter(([, sequence]) => sequence >= kept.first),
      );
    });
    await pause();
  }
}
