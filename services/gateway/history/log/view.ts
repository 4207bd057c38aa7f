import { decodeChunk, type Chunk, type Group, type HistoryStream } from "../../../lib/history/index.js";
import { chunksWithKey } from "./buckets.js";
import type { Shelf } from "./shelf.js";
import type { Summary } from "./tail.js";
import { overlaps, ROOT_LEVEL, type Branch, type Node } from "./tree.js";

export type Select = (group: Group) => boolean;

export interface ViewParts {
  /** Differs for each log that has had this name. */
  id: string;
  /** The sequences of its oldest and its newest chunk. */
  first: number;
  last: number;
  /** The stored index covers the chunks up to this one, and `summaries` the rest. */
  indexed: number;
  summaries: Summary[];
  stream: HistoryStream;
  shelf: Shelf;
  node(branch: Branch): Promise<Node>;
}

/** A log as it was at one moment. It finds chunks, and reads them. */
export class LogView {
  readonly id: string;
  readonly first: number;
  readonly last: number;

  constructor(private readonly parts: ViewParts) {
    ({ id: this.id, first: this.first, last: this.last } = parts);
  }

  /** Undefined if it has gone since. */
  async chunk(sequence: number): Promise<Chunk | undefined> {
    const stored = await this.parts.stream.read(sequence);
    return stored && decodeChunk(stored.bytes);
  }

  /** Oldest first. */
  async withKey(key: number): Promise<number[]> {
    const { shelf, indexed, summaries, first } = this.parts;
    const stored = indexed < first ? [] : await chunksWithKey(shelf, key);
    const recent = summaries.filter(({ keys }) => keys.includes(key)).map(({ sequence }) => sequence);
    return [...stored.filter((sequence) => sequence <= indexed), ...recent].filter((sequence) => sequence >= first);
  }

  /** The chunks from a sequence on that have a selected group, oldest first. */
  async *forwards(select: Select, from: number): AsyncGenerator<number> {
    const start = Math.max(from, this.first);
    if (start <= this.parts.indexed) yield* this.descend({ level: ROOT_LEVEL, index: 0 }, select, start);
    for (const { sequence, groups } of this.parts.summaries)
      if (sequence >= start && groups.some(select)) yield sequence;
  }

  /**
   * The chunks that have a selected group with a place of at most `highest`. Those with the highest such place come
   * first, and none that follows has one above `bound`.
   */
  async *backwards(select: Select, highest: number): AsyncGenerator<{ sequence: number; bound: number }> {
    const { first, indexed, summaries } = this.parts;
    const queue: (Branch & { bound: number })[] = [];
    const offer = (level: number, index: number, groups: Group[]): void => {
      let bound = -1;
      for (const group of groups) if (group[3] <= highest && select(group)) bound = Math.max(bound, group[4]);
      if (bound >= 0) queue.push({ level, index, bound: Math.min(bound, highest) });
    };
    const open = async (branch: Branch): Promise<void> => {
      for (const [child, groups] of await this.children(branch, first)) offer(child.level, child.index, groups);
    };
    const sort = (): unknown => queue.sort((left, right) => left.bound - right.bound);
    for (const { sequence, groups } of summaries) if (sequence >= first) offer(0, sequence, groups);
    if (indexed >= first) await open({ level: ROOT_LEVEL, index: 0 });
    sort();
    for (let next = queue.pop(); next; next = queue.pop()) {
      if (next.level === 0) yield { sequence: next.index, bound: next.bound };
      else await open(next).then(sort);
    }
  }

  private async children(branch: Branch, from: number): Promise<[Branch, Group[]][]> {
    return (await this.parts.node(branch))
      .map(([index, groups]): [Branch, Group[]] => [{ level: branch.level - 1, index }, groups])
      .filter(([child]) => overlaps(child, from, this.parts.indexed));
  }

  private async *descend(branch: Branch, select: Select, from: number): AsyncGenerator<number> {
    for (const [child, groups] of await this.children(branch, from)) {
      if (!groups.some(select)) continue;
      if (child.level === 0) yield child.index;
      else yield* this.descend(child, select, from);
    }
  }
}
