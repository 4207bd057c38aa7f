import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { Header, type HeaderData } from "tar";
import type { Artifact } from "../../protocol/resources/index.js";
import { BuildCache } from "../../services/host/agent/inputs/build-cache.js";
import { BuildFetcher } from "../../services/host/agent/inputs/build-fetcher.js";
import { PATIENCE, type Patience } from "../../services/host/agent/inputs/download.js";
import { temporaryFolder } from "./folder.js";

export const digestOf = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

export type Entry = HeaderData & { text?: string };

/** Written by hand, since no tool makes the archives that must be refused. */
export function tarOf(...entries: Entry[]): Buffer {
  const blocks = entries.flatMap(({ text = "", ...data }) => {
    const header = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: text.length, mtime: new Date(0), ...data }).encode(header);
    return [header, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, "\0"))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

/** One file, by default stored and with no permissions, as on Windows. The name is in UTF-8, and no flag says so. */
export function zipOf(name: string, text: string, { mode = 0, method = 0, packed = Buffer.from(text) } = {}): Buffer {
  const words = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
  const longs = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
  const common = [
    words(10, 0, method, 0, 0),
    longs(crc32(text), packed.length, text.length),
    words(Buffer.byteLength(name), 0),
  ];
  const local = Buffer.concat([longs(0x04034b50), ...common, Buffer.from(name), packed]);
  const central = Buffer.concat([
    longs(0x02014b50),
    words(10),
    ...common,
    words(0, 0, 0),
    longs(mode << 16, 0),
    Buffer.from(name),
  ]);
  return Buffer.concat([
    local,
    central,
    longs(0x06054b50),
    words(0, 0, 1, 1),
    longs(central.length, local.length),
    words(0),
  ]);
}

export const IMPATIENT: Patience = {
  ...PATIENCE,
  tries: 3,
  backOff: { firstMs: 1, maxMs: 5 },
  askAgain: { firstMs: 5, maxMs: 5 },
};

/** A host's cache and its fetcher, with no agent around them. */
export function hostBuilds({ root = temporaryFolder(), patience = IMPATIENT } = {}) {
  const notes: string[] = [];
  const inUse: string[] = [];
  /** Plain values, by name. */
  const secrets = new Map<string, Record<string, string>>();
  const cache = new BuildCache({ folder: root, notesFolder: temporaryFolder(), inUse: () => inUse });
  const fetcher = new BuildFetcher(
    cache,
    {
      async askForSource({ name }) {
        const values = secrets.get(name);
        return { data: values && Object.fromEntries(Object.entries(values).map(([key, text]) => [key, btoa(text)])) };
      },
      askForBuild: async () => ({}),
    },
    patience,
  );
  function fetch(artifact: Artifact, { namespace = "default", signal = new AbortController().signal } = {}) {
    const server = { namespace, name: "game", uid: "uid", pool: "" };
    return fetcher.fetch(artifact, { server, progress: (note) => notes.push(note) }, signal);
  }
  return { root, cache, notes, inUse, secrets, fetch };
}
