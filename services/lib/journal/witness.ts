import { closeSync, constants, mkdirSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import path from "node:path";
import { toToken } from "../../../protocol/subjects.js";

/** How far a journal had got: its era, and the sequence of the last acknowledged batch of each shard. */
export interface Progress {
  era: number;
  sequences: number[];
}

const EXTENSION = ".witness";
const DIGITS = 16;

const lineOf = (value: number): string => `${String(value).padStart(DIGITS, "0")}\n`;

/** A file that a power cut has emptied still shows that there was a journal. */
function readProgress(file: string): Progress {
  const lines = readFileSync(file, "latin1").split("\n").slice(0, -1);
  const [era = 0, ...sequences] = lines.map((line) => (line.length === DIGITS && Number(line)) || 0);
  return { era, sequences: era === 0 ? [] : sequences };
}

/**
 * Remembers, outside NATS, how far the journal had got. NATS opens a journal that has lost its end without a word, and
 * one that is gone looks like a new cluster.
 *
 * The file has one line for the era and one for each shard. A line is overwritten in place before its batch is
 * answered, and never synced. So it outlasts a killed process and needs no room on a full disk, and after a power cut
 * it may be behind the journal but never ahead.
 */
export class Witness {
  /** A shard was found to end before what is noted here, so the journal needs checking. */
  isContradicted = false;
  private known: Progress | undefined;
  private descriptor: number | undefined;
  private file: string | undefined;
  private isFailing = false;

  constructor(private readonly failed: (file: string, error: unknown) => void) {}

  /** A copy. Undefined if no journal was ever seen. */
  get progress(): Progress | undefined {
    return this.known && { era: this.known.era, sequences: [...this.known.sequences] };
  }

  sequenceOf(era: number, shard: number): number {
    return (this.known?.era === era && this.known.sequences[shard]) || 0;
  }

  /** Reads the file of every server that has used the folder. */
  readFrom(folder: string): void {
    const files = readdirSync(folder).filter((name) => name.endsWith(EXTENSION));
    const stored = files.map((name) => readProgress(path.join(folder, name)));
    for (const progress of stored.sort((left, right) => right.era - left.era)) this.learn(progress);
  }

  /** Reads the folder, and keeps this server's file there from now on. */
  keepIn(folder: string, server: string): void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.readFrom(folder);
    this.file = path.join(folder, toToken(server) + EXTENSION);
  }

  /** Takes in what another server has seen, unless that was another journal. */
  learn({ era, sequences }: Progress): void {
    if (!this.known || this.known.era === 0) this.known = { era, sequences: sequences.map(() => 0) };
    for (const [shard, sequence] of sequences.entries()) this.note(era, shard, sequence);
  }

  /** From now on this is the cluster's journal. */
  follow(era: number, shardCount: number): void {
    const sequences = Array.from({ length: shardCount }, (_none, shard) => this.sequenceOf(era, shard));
    this.known = { era, sequences };
    this.writeAll();
  }

  note(era: number, shard: number, sequence: number): void {
    if (this.known?.era !== era || sequence <= this.sequenceOf(era, shard)) return;
    this.known.sequences[shard] = sequence;
    if (this.isFailing) this.writeAll();
    else if (this.descriptor !== undefined) this.write(lineOf(sequence), 1 + shard);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = this.file = undefined;
  }

  private writeAll(): void {
    if (this.known) this.write([this.known.era, ...this.known.sequences].map(lineOf).join(""), 0);
  }

  private write(text: string, line: number): void {
    if (this.file === undefined) return;
    try {
      this.descriptor ??= openSync(this.file, constants.O_WRONLY | constants.O_CREAT, 0o600);
      writeSync(this.descriptor, text, line * (DIGITS + 1));
      this.isFailing = false;
    } catch (error) {
      if (!this.isFailing) this.failed(this.file, error);
      this.isFailing = true;
    }
  }
}
