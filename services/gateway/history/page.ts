/** One page of a list, newest first, from a log that is in another order. */
import type { Gap, PendingRecord } from "../../../protocol/records/index.js";
import { GAP, type Chunk } from "../../lib/history/index.js";
import type { LogView, Select } from "./log/view.js";

/** A place in a list. It never changes for an item, so pages neither miss nor repeat one. */
export interface Mark {
  place: number;
  id: string;
}

export interface Page<Item> {
  items: Item[];
  /** The next page begins after this. Absent on the last. */
  next?: Mark;
}

export const TOP: Mark = { place: Infinity, id: "" };
export const READ_AT_ONCE = 16;
/** With a filter that the index does not know, a page ends after this much, though it is short. */
const EXAMINED_BYTES_MAX = 16 * 2 ** 20;
const GAPS_MAX = 16;

export function newestFirst(left: Mark, right: Mark): number {
  if (left.place !== right.place) return right.place - left.place;
  return left.id < right.id ? 1 : left.id > right.id ? -1 : 0;
}

export interface PageQuery<Item> {
  after: Mark;
  limit: number;
  /** Those that are not in the log yet. */
  known: Item[];
  select: Select;
  itemsIn(chunk: Chunk): Item[];
}

/** Without a view, it pages through `known` alone. Of two items with one mark, the first is taken. */
export async function readPage<Item extends Mark>(
  view: LogView | undefined,
  query: PageQuery<Item>,
): Promise<Page<Item>> {
  const { after, limit } = query;
  // One more than a page, which shows that there is another.
  let best: Item[] = [];
  function add(items: Item[]): void {
    const all = best.concat(items.filter((item) => newestFirst(after, item) < 0)).sort(newestFirst);
    best = all.filter((item, index) => item.id !== all[index - 1]?.id).slice(0, limit + 1);
  }
  add(query.known);

  let [wanted, examined, atOnce] = [[] as number[], 0, 1];
  async function readWanted(): Promise<void> {
    const chunks = (await Promise.all(wanted.map(async (each) => view?.chunk(each)))).filter((chunk) => !!chunk);
    for (const { bytes } of chunks) examined += bytes;
    add(chunks.flatMap((chunk) => query.itemsIn(chunk)));
    // A busy cluster fills a page from two chunks, and a quiet one needs hundreds.
    [wanted, atOnce] = [[], best.length < limit / 8 ? Math.min(2 * atOnce, READ_AT_ONCE) : atOnce];
  }

  for await (const { sequence, bound } of view?.backwards(query.select, after.place) ?? []) {
    if (bound < (best[limit]?.place ?? -1)) break;
    if (wanted.length === 0 && examined > EXAMINED_BYTES_MAX && bound + 1 < after.place) {
      const items = best.slice(0, limit).filter(({ place }) => place > bound);
      return { items, next: items.length === limit ? items.at(-1) : { place: bound + 1, id: "" } };
    }
    if (wanted.push(sequence) === atOnce) await readWanted();
  }
  await readWanted();
  return { items: best.slice(0, limit), next: best.length > limit ? best[limit - 1] : undefined };
}

/** The latest gaps that lasted until `from` or later, newest first. */
export async function gapsSince(view: LogView, pending: PendingRecord[], from: number): Promise<Gap[]> {
  const gapsIn = (all: Pick<PendingRecord["data"], "entry">[]): (Mark & { gap: Gap })[] =>
    all.flatMap(({ entry }) =>
      entry.type === "gap" && entry.gap.until >= from ? { place: entry.gap.until, id: entry.id, gap: entry.gap } : [],
    );
  const { items } = await readPage(view, {
    after: TOP,
    limit: GAPS_MAX,
    known: gapsIn(pending.map(({ data }) => data)),
    select: (group) => group[2] === GAP && group[4] >= from,
    itemsIn: ({ entries }) => gapsIn(entries),
  });
  return items.map(({ gap }) => gap);
}
