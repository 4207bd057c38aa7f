import type { Cancel } from "../../../lib/bus/index.js";
import type { ChunkHeader, Group } from "../../../lib/history/index.js";

/** What the index keeps of one chunk. */
export interface Summary {
  sequence: number;
  keys: Uint32Array;
  groups: Group[];
}

const CHUNKS_MAX = 4096;
const KEYS_MAX = 128 * 1024;
const GROUPS_MAX = 16 * 1024;
/** A small index takes smaller helpings, so that one of them cannot fill it. */
const INDEX_BYTES_PER_GROUP = 1024;

/** The chunks that the stored index does not cover yet. This is all of the history that a gateway holds. */
export class Tail {
  summaries: Summary[] = [];
  /** The last sequence read. */
  position: number;
  private keys = 0;
  private groups = 0;
  private readonly waiters = new Set<() => void>();

  /** The stored index covers every chunk up to `indexed`. */
  constructor(public indexed: number) {
    this.position = indexed;
  }

  /** From 1 on, it is time to move it to the stored index. */
  fullness(indexBytes: number): number {
    const groupsMax = Math.min(GROUPS_MAX, indexBytes / INDEX_BYTES_PER_GROUP);
    return Math.max(this.summaries.length / CHUNKS_MAX, this.keys / KEYS_MAX, this.groups / groupsMax);
  }

  add(sequence: number, { keys, groups }: ChunkHeader): void {
    if (sequence <= this.position) return;
    this.keep({ sequence, keys: Uint32Array.from(new Set(keys)), groups });
    this.passTo(sequence);
  }

  /** For chunks that are gone, or that another gateway has indexed. */
  forgetThrough(sequence: number): void {
    if (sequence <= this.indexed) return;
    const rest = this.summaries.filter((summary) => summary.sequence > sequence);
    [this.indexed, this.summaries, this.keys, this.groups] = [sequence, [], 0, 0];
    for (const summary of rest) this.keep(summary);
    this.passTo(sequence);
  }

  /** Calls back once, when it has moved on. */
  onNext(wake: () => void): Cancel {
    this.waiters.add(wake);
    return () => this.waiters.delete(wake);
  }

  private keep(summary: Summary): void {
    this.summaries.push(summary);
    this.keys += summary.keys.length;
    this.groups += summary.groups.length;
  }

  private passTo(sequence: number): void {
    this.position = Math.max(this.position, sequence);
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const wake of waiters) wake();
  }
}
