/**
 * A backup file is a line that names its format, a line of JSON, journal batches that each follow their length, and
 * the SHA-256 of all that. Records are encoded as in the journal, so one migration serves both.
 */
import { createHash } from "node:crypto";
import { z } from "zod";
import { StadionError } from "../../../protocol/errors.js";
import { decodeBatch, encodeBatch, FORMAT_VERSION, type StoredRecord } from "../../../protocol/records/index.js";
import { nextSlice } from "../system/time-slices.js";
import { packRecords } from "./pack.js";

/** Of the file around the batches, which carry a format of their own. */
export const BACKUP_FORMAT = 1;

const FIRST_LINE = /^stadion backup (\d{1,9})\n/;
const HEAD_BYTES_MAX = 4096;
const LENGTH_BYTES = 4;
const CHECKSUM_BYTES = 32;

const count = z.number().int().min(0);
const headerSchema = z.object({
  release: z.string(),
  takenAt: count,
  shardCount: count.min(1),
  era: count,
  sequence: count,
  bodyBytes: count,
});

/** The live records as of one `sequence` of the journal whose `era` it names. */
export interface Backup extends Omit<z.infer<typeof headerSchema>, "bodyBytes"> {
  records: StoredRecord[];
}

/** The file, in parts. Yields between them, since a gateway may share its process with a supervisor. */
export async function encodeBackup({ records, ...about }: Backup): Promise<Uint8Array[]> {
  const header = { format: FORMAT_VERSION, shard: 0, previous: 0, oldest: 0, owner: "backup", ownedSince: 0, at: 0 };
  const body: Uint8Array[] = [];
  for (const rows of packRecords(records)) {
    const batch = encodeBatch(header, rows);
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32BE(batch.length);
    body.push(length, batch);
    await nextSlice();
  }
  const bodyBytes = body.reduce((sum, part) => sum + part.length, 0);
  const parts = [Buffer.from(`stadion backup ${BACKUP_FORMAT}\n${JSON.stringify({ ...about, bodyBytes })}\n`), ...body];
  return [...parts, parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest()];
}

function parseHeader(line: string): z.infer<typeof headerSchema> | undefined {
  try {
    return headerSchema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Throws a `StadionError` that calls the file by `name`, unless it is whole and this release can read it. */
export function decodeBackup(file: Buffer, name: string): Backup {
  const refuse = (problem: string, remedy = "use another copy, or an earlier backup"): StadionError =>
    new StadionError("Invalid", `${name} ${problem}: ${remedy}`);
  const tooNew = (what: string): StadionError =>
    new StadionError("UnsupportedVersion", `${name} is from a newer release (${what}): upgrade Stadion to restore it`);

  const head = file.toString("latin1", 0, HEAD_BYTES_MAX);
  const [firstLine, format] = FIRST_LINE.exec(head) ?? [];
  if (!firstLine) throw refuse("is not a Stadion backup", "give a file that `stadion backup` wrote");
  if (Number(format) > BACKUP_FORMAT) throw tooNew(`backup format ${format}, and this one reads ${BACKUP_FORMAT}`);
  const bodyStart = head.indexOf("\n", firstLine.length) + 1;
  if (bodyStart === 0 && file.length < HEAD_BYTES_MAX) throw refuse("is truncated within its header");
  const header = parseHeader(head.slice(firstLine.length, bodyStart));
  if (!header) throw refuse("is corrupt, as its header cannot be read");

  const { bodyBytes, ...about } = header;
  const bodyEnd = bodyStart + bodyBytes;
  if (file.length < bodyEnd + CHECKSUM_BYTES) {
    throw refuse(`is truncated, with ${file.length} of its ${bodyEnd + CHECKSUM_BYTES} bytes`);
  }
  const checksum = createHash("sha256").update(file.subarray(0, bodyEnd)).digest();
  if (!checksum.equals(file.subarray(bodyEnd))) throw refuse("is corrupt, as its checksum does not match");

  const records: StoredRecord[] = [];
  try {
    for (let at = bodyStart; at < bodyEnd;) {
      const end = at + LENGTH_BYTES + file.readUInt32BE(at);
      for (const row of decodeBatch(file.subarray(at + LENGTH_BYTES, end), about.sequence).rows) {
        if ("data" in row && row.data !== null) records.push(row);
      }
      at = end;
    }
  } catch (error) {
    if (error instanceof StadionError) throw tooNew(`its records are in a format above ${FORMAT_VERSION}`);
    throw refuse("is corrupt, as its records cannot be read");
  }
  return { ...about, records };
}
