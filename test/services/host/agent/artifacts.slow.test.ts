import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import type { ServerResponse } from "node:http";
import path from "node:path";
import { crc32, gzipSync } from "node:zlib";
import fc from "fast-check";
import { Header, type HeaderData } from "tar";
import { expect, test } from "vitest";
import { ArtifactStore, UNUSED_ARTIFACT_MS } from "../../../../services/host/agent/inputs/artifact-store.js";
import { temporaryFolder } from "../../../support/folder.js";
import { CAN_MOUNT, smallDisk } from "../../../support/small-disk.js";
import { until } from "../../../support/wait.js";
import { serveWeb } from "../../../support/web-server.js";

type Entry = HeaderData & { text?: string };

/** Written by hand, since no tool makes the archives that must be refused. */
function tarOf(...entries: Entry[]): Buffer {
  const blocks = entries.flatMap(({ text = "", ...data }) => {
    const header = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: text.length, mtime: new Date(0), ...data }).encode(header);
    return [header, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, "\0"))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

/** One stored file, with no permissions, as on Windows. */
function zipOf(name: string, text: string): Buffer {
  const words = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
  const longs = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
  const common = [words(10, 0, 0, 0, 0), longs(crc32(text), text.length, text.length), words(name.length, 0)];
  const local = Buffer.concat([longs(0x04034b50), ...common, Buffer.from(name + text)]);
  const central = Buffer.concat([
    longs(0x02014b50),
    words(10),
    ...common,
    words(0, 0, 0),
    longs(0, 0),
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

const link = (name: string, linkpath: string): Entry => ({ path: name, type: "SymbolicLink", linkpath });
const digestOf = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");
const GOOD = tarOf(
  { path: "./bin/game", mode: 0o4755, text: "#!/bin/sh" },
  { path: "maps/dust", text: "sand".repeat(100_000) },
  { path: "maps/again", type: "Link", linkpath: "maps/dust" },
  link("bin/maps", "../maps"),
);

async function serve(
  archive: Buffer,
  respond: (response: ServerResponse) => unknown = (response) => response.end(archive),
  root = temporaryFolder(),
) {
  const store = new ArtifactStore(root);
  const seen = { requests: 0, notes: [] as string[] };
  const url = await serveWeb((response) => (seen.requests++, respond(response)));
  const fetch = ({ sha256 = digestOf(archive), signal = new AbortController().signal } = {}) =>
    store.fetch(
      { url: `${url.replace("//", "//user:hunter22@")}/build?token=hunter22`, sha256 },
      (note) => seen.notes.push(note),
      signal,
    );
  return { root, store, seen, fetch };
}

test.each([
  ["tar", GOOD],
  ["tar.gz", gzipSync(GOOD)],
])("a %s is fetched once for many servers, and unpacked read-only", async (_kind, archive) => {
  const { root, seen, fetch } = await serve(archive);
  const [folder] = await Promise.all([fetch(), fetch()]);
  await fetch({ sha256: digestOf(archive).toUpperCase() });
  expect(seen.requests).toBe(1);
  expect(readdirSync(root)).toEqual([digestOf(archive)]);
  expect(readFileSync(path.join(folder, "bin/maps/again"), "utf8")).toHaveLength(400_000);
  expect(["bin/game", "maps/dust"].map((file) => statSync(path.join(folder, file)).mode & 0o7777)).toEqual([
    0o555, 0o444,
  ]);
  expect(seen.notes.join()).toMatch(/downloading .*MiB.*unpacking/);
  expect(seen.notes.join()).not.toContain("hunter22");
});

test("the files of a zip made on Windows can be run", async () => {
  const file = path.join(await (await serve(zipOf("bin\\game", "hello"))).fetch(), "bin/game");
  expect([readFileSync(file, "utf8"), statSync(file).mode & 0o777]).toEqual(["hello", 0o555]);
});

test.each<[string, Buffer, string]>([
  ["a path with ..", tarOf({ path: "a/../../evil", text: "x" }), "points outside"],
  ["an absolute path", tarOf({ path: "/stadion-test-evil", text: "x" }), "points outside"],
  ["a link that leads out", tarOf(link("a/out", "../../..")), "points outside"],
  ["an absolute link", tarOf(link("out", "/")), "points outside"],
  ["links that lead out only together", tarOf(link("a/up", ".."), link("out", "a/up/..")), "points outside"],
  ["a loop of links", tarOf(link("a", "b"), link("b", "a")), "points outside"],
  ["a file written through a link", tarOf(link("out", "../.."), { path: "out/evil", text: "x" }), "both a link and"],
  ["a hard link to a file outside", tarOf({ path: "copy", type: "Link", linkpath: "../archive" }), "points outside"],
  ["a device", tarOf({ path: "disk", type: "BlockDevice" }), "not a file, a folder or a link"],
  ["a zip with ..", zipOf("../evil", "x"), "invalid relative path"],
  ["half an archive", GOOD.subarray(0, 200_000), "cannot unpack"],
  ["half a compressed archive", gzipSync(GOOD).subarray(0, 300), "cannot unpack"],
  ["a web page", Buffer.from("<html>Sign in</html>"), "give a .tar, .tar.gz or .zip"],
  ["a .tar.zst", Buffer.concat([Buffer.from("28b52ffd", "hex"), GOOD]), "compressed with zstd"],
  ["a file of zeros only", gzipSync(tarOf({ path: "zeros", text: "\0".repeat(30e6) })), "decompression ratio"],
  ["a .tar.xz", Buffer.concat([Buffer.from("fd377a585a00", "hex"), GOOD]), "compressed with xz"],
  [
    "a name that is too long",
    tarOf({ path: "x", type: "NextFileHasLongPath", text: "n".repeat(5000) }, { path: "y" }),
    "too long",
  ],
  ["an empty file", Buffer.alloc(0), "cannot unpack"],
])("%s is refused, and leaves nothing", async (_what, archive, message) => {
  const { root, fetch } = await serve(archive);
  await expect(fetch()).rejects.toThrow(message);
  expect(readdirSync(root)).toEqual([]);
});

test.each<[string, (response: ServerResponse) => unknown, RegExp]>([
  ["a wrong digest", (response) => response.end("other"), /has the SHA-256 \w{64}, not \w{64}/],
  ["a missing file", (response) => response.writeHead(404).end(), /answered 404/],
  [
    "a broken download",
    (response) => response.writeHead(200, { "content-length": 9999 }).write("part", () => response.destroy()),
    /cannot download/,
  ],
])("%s fails clearly, leaves nothing, and is tried afresh", async (_what, respond, message) => {
  const { root, seen, fetch } = await serve(GOOD, (response) =>
    seen.requests === 1 ? respond(response) : response.end(GOOD),
  );
  const error = await fetch().catch((thrown) => thrown);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("hunter22");
  expect(readdirSync(root)).toEqual([]);
  expect(await fetch()).toBe(path.join(root, digestOf(GOOD)));
});

test("an archive with any bytes changed is unpacked, or refused with a reason", async () => {
  const small = tarOf({ path: "a/b", text: "hello" }, link("c", "a"));
  const change = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const archives = fc.constantFrom(small, gzipSync(small), zipOf("a/b", "hello"));
  for (const [whole, changes] of fc.sample(fc.tuple(archives, change), { seed: 1, numRuns: 8 })) {
    const archive = Buffer.from(whole);
    for (const [position, byte] of changes) archive[position % archive.length] = byte;
    const { root, fetch } = await serve(archive);
    const error = await fetch().then(
      () => undefined,
      ({ message }: Error) => message,
    );
    if (error) expect(error).toMatch(/^cannot unpack .*\(.+\): give a /s);
    expect(readdirSync(root)).toEqual(error ? [] : [digestOf(archive)]);
  }
});

test.skipIf(!CAN_MOUNT).each([
  ["download", (archive: Buffer) => archive],
  ["unpack", (archive: Buffer) => gzipSync(archive, { level: 1 })],
])("a build that is too large to %s stops before the disk is full (needs root)", async (step, pack) => {
  const archive = pack(tarOf({ path: "large", text: "sand".repeat(7e6) }));
  const { root, fetch } = await serve(archive, undefined, smallDisk(20).folder);
  await expect(fetch()).rejects.toThrow(new RegExp(`cannot ${step} .* left with only (?!0.0).* free some space`));
  expect(readdirSync(root)).toEqual([]);
});

test("a download is given up when its last server is", async () => {
  const { root, seen, fetch } = await serve(GOOD, (response) => response.write("slow"));
  const abort = new AbortController();
  const fetching = fetch({ signal: abort.signal });
  await until(() => seen.notes.length > 1, "the download has begun");
  abort.abort();
  await expect(fetching).rejects.toThrow();
  expect(readdirSync(root)).toEqual([]);
});

test("a build goes only when nothing names it and it has lain unused", async () => {
  const { store, fetch } = await serve(GOOD);
  await fetch();
  const later = Date.now() + 2 * UNUSED_ARTIFACT_MS;
  await store.prune(new Set());
  await store.prune(new Set([digestOf(GOOD)]), { now: later });
  expect(store.digests()).toHaveLength(1);
  await store.prune(new Set(), { now: later });
  expect(store.digests()).toEqual([]);
});

test("a build whose server is stopped before the download begins is not fetched", async () => {
  const { root, seen, fetch } = await serve(GOOD);
  const stop = new AbortController();
  const fetched = fetch({ signal: stop.signal });
  stop.abort();
  await expect(fetched).rejects.toThrow();
  expect([seen.requests, readdirSync(root)]).toEqual([0, []]);
});
