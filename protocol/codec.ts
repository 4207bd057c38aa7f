import { Packr, Unpackr } from "msgpackr";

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

export function encode(value: unknown, encoding: Encoding = "msgpack"): Uint8Array {
  return encoding === "json" ? utf8Encoder.encode(JSON.stringify(value)) : packer.pack(value);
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
}
