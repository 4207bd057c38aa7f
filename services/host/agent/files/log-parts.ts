/** Where each match lies in its server's log. The parts follow one another, so no line is in two of them or in none. */
import path from "node:path";
import { readJsonFile, writePrivateFile } from "../../../lib/system/index.js";
import { LOOK_BACK_BYTES, type GameLogs, type LogSummary } from "../../keeper/index.js";

const NEWLINE = "\n".charCodeAt(0);
/** Earlier ones have long been packed. */
const PARTS_KEPT = 100;

type Offsets = Record<string, number>;

export interface Part {
  number: number;
  match?: string;
  /** By container. */
  from: Offsets;
  isPacked?: boolean;
}

export interface Parts {
  parts: Part[];
  /** The spellings of secrets that the template itself holds. */
  written: string[];
  hasEnded?: boolean;
}

const fileOf = (logs: GameLogs): string => path.join(logs.folder, "parts.json");

/** Undefined until the server has had a match, or has ended. */
export function readParts(logs: GameLogs): Parts | undefined {
  try {
    return readJsonFile(fileOf(logs));
  } catch {
    return undefined;
  }
}

export function writeParts(logs: GameLogs, parts: Parts): void {
  writePrivateFile(fileOf(logs), JSON.stringify({ ...parts, parts: parts.parts.slice(-PARTS_KEPT) }), { sync: false });
}

/** Where the last whole line ends: a cut there divides no secret. */
export function endOfLines(logs: GameLogs, container: string): number {
  const { end } = logs.read(container, 0, 0);
  const last = logs.before(container, end, LOOK_BACK_BYTES);
  const open = last.length - (last.lastIndexOf(NEWLINE) + 1);
  return open < LOOK_BACK_BYTES ? end - open : end;
}

export function partAfter({ number }: Part, logs: GameLogs, match?: string): Part {
  const from = (logs.summary()?.containers ?? []).map((name) => [name, endOfLines(logs, name)] as const);
  return { number: number + 1, match, from: Object.fromEntries(from) };
}

/** Without `to`, it is the last part. */
export function spanOf({ parts }: Parts, part: Part, container: string): { from: number; to?: number } {
  const offsetIn = ({ from }: Part): number => (Object.hasOwn(from, container) ? (from[container] ?? 0) : 0);
  const next = parts.find(({ number }) => number === part.number + 1);
  return { from: offsetIn(part), to: next && offsetIn(next) };
}

export function endingOf({ endedAt, fault, exit }: LogSummary): string | undefined {
  if (endedAt === undefined) return undefined;
  const how = exit?.signal ? ` by ${exit.signal}` : exit?.code === undefined ? "" : ` with code ${exit.code}`;
  return `the server ended at ${new Date(endedAt).toISOString()}${how}${fault ? ` (${fault.code}: ${fault.message})` : ""}`;
}
