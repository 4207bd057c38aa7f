import { addExtension, Packr, Unpackr } from "msgpackr";
import { isPlainBase64 } from "./base64.js";

export type Encoding = "msgpack" | "json";

// An absent field stays absent, where MessagePack would make it nil. The library's types lack this option.
const SKIP_UNDEFINED = { skipValues: [undefined] };
// Plain MessagePack, without msgpackr's extensions, so that any language can read it.
const packer = new Packr({ useRecords: false, variableMapSize: true, ...SKIP_UNDEFINED });
const unpacker = new Unpackr({
  useRecords: false,
  mapsAsObjects: true,
  int64AsType: "number",
  structuredClone: false,
  // Bytes that are kept must not hold on to the whole message that they came in.
  copyBuffers: true,
});
const utf8Encoder = new TextEncoder();
const utf8Decoder = new TextDecoder("utf-8", { fatal: true });

/**
 * Past this size, base64 travels as the bytes that it stands for, or a large Secret would not fit a NATS message.
 * Nothing that a matchmaker or an earlier release reads is this large.
 */
export const PLAIN_BYTES_MAX = 768 * 1024;

class Base64 {
  constructor(readonly text: string) {}
}
addExtension({
  Class: Base64,
  type: 64,
  pack: ({ text }: Base64) => Buffer.from(text, "base64"),
  unpack: (bytes: Uint8Array) => Buffer.from(bytes).toString("base64"),
});

function withBase64Marked(value: unknown): unknown {
  if (typeof value === "string") return value.length > 8 && isPlainBase64(value) ? new Base64(value) : value;
  if (Array.isArray(value)) return value.map(withBase64Marked);
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withBase64Marked(member)]));
}

export function encode(value: unknown, encoding: Encoding = "msgpack"): Uint8Array {
  if (encoding === "json") return utf8Encoder.encode(JSON.stringify(value));
  const bytes = packer.pack(value);
  return bytes.length > PLAIN_BYTES_MAX ? packer.pack(withBase64Marked(value)) : bytes;
}

/** Throws on malformed bytes. An empty body is an empty object. */
export function decode(bytes: Uint8Array, encoding: Encoding = "msgpack"): unknown {
  if (bytes.length === 0) return {};
  return encoding === "json" ? JSON.parse(utf8Decoder.decode(bytes)) : unpacker.unpack(bytes);
}

/** Decodes values that were encoded one by one and joined. The first of them says how many are wanted, itself included. */
export function decodeAll(
  bytes: Uint8Array,
  wanted: (first: unknown) => number,
): { values: unknown[]; sizes: number[] } {
  const [values, sizes]: [unknown[], number[]] = [[], []];
  let count = 0;
  unpacker.unpackMultiple(bytes, (value: unknown, start = 0, end = 0) => {
    if (values.length === 0) count = wanted(value);
    sizes.push(end - start);
    return values.push(value) < count;
  });
  return { values, sizes };
}

/** A body is an object: in MessagePack it starts with a map header, which no JSON text does. */
export function encodingOf(bytes: Uint8Array): Encoding {
  const first = bytes[0];
  if (first === undefined) return "json";
  return first >= 0x80 && first <= 0xdf ? "msgpack" : "json";
}

/** Where an answer goes, and how it is encoded. */
export interface ReplyRoute {
  subject: string;
  encoding: Encoding;
  /** A grant is held back until its game has loaded. */
  loadWait?: { milliseconds: number; isAnonymous: boolean };
  /** It leads to a Ticket of this cluster, and not to a matchmaker. */
  isInner?: boolean;
}
