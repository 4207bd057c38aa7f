/** One message of a history log. It holds many entries, since NATS syncs once for each message. */
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { decode, decodeAll, encode } from "../../../protocol/codec.js";
import { StadionError } from "../../../protocol/errors.js";
import { FORMAT_VERSION, type PendingData } from "../../../protocol/records/index.js";
import { groupsOf, keysOf, type Group } from "./terms.js";

/** A look-up decodes a whole chunk, so they are small. One more entry of the largest size still fits in NATS' 1 MiB. */
const CHUNK_MAX = { entries: 256, bytes: 192 * 1024 };

export interface KeptEntry {
  /** The version of the record in which it waited. Within a shard and an era, entries are stored in this order. */
  version: number;
  entry: PendingData["entry"];
}

/** All that the index needs, so that making it decodes no entry. */
export interface ChunkHeader {
  format: number;
  /** The journal's. */
  era: number;
  /** The version of its last entry. */
  through: number;
  keys: number[];
  groups: Group[];
}

export interface Chunk {
  era: number;
  entries: KeptEntry[];
  /** Of the entries, uncompressed. */
  bytes: number;
}

/** Takes as many as fit from the start of `waiting`, which is not empty. */
export function encodeChunk(era: number, waiting: readonly KeptEntry[]): { bytes: Uint8Array; through: number } {
  const rows: Uint8Array[] = [];
  let [size, through] = [0, 0];
  for (const { version, entry } of waiting) {
    const row = encode([version, entry]);
    rows.push(row);
    [size, through] = [size + row.length, version];
    if (rows.length === CHUNK_MAX.entries || size >= CHUNK_MAX.bytes) break;
  }
  const entries = waiting.slice(0, rows.length).map(({ entry }) => entry);
  const header = { format: FORMAT_VERSION, era, through, keys: entries.flatMap(keysOf), groups: groupsOf(entries) };
  const body = deflateRawSync(Buffer.concat(rows), { level: 1 });
  return { bytes: encode([encode(header satisfies ChunkHeader), body]), through };
}

function partsOf(bytes: Uint8Array): [ChunkHeader, Uint8Array] {
  const [head, body] = decode(bytes) as [Uint8Array, Uint8Array];
  const header = decode(head) as ChunkHeader;
  if (header.format <= FORMAT_VERSION) return [header, body];
  throw new StadionError(
    "UnsupportedVersion",
    `the history holds format ${header.format}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`,
  );
}

export function decodeChunkHeader(bytes: Uint8Array): ChunkHeader {
  return partsOf(bytes)[0];
}

export function decodeChunk(bytes: Uint8Array): Chunk {
  const [{ era }, body] = partsOf(bytes);
  const packed = inflateRawSync(body);
  const rows = decodeAll(packed, () => Infinity).values as [number, KeptEntry["entry"]][];
  return { era, bytes: packed.length, entries: rows.map(([version, entry]) => ({ version, entry })) };
}
