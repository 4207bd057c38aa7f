import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import path from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { UNUSED_BUILD_MS } from "../../../../services/host/agent/inputs/build-cache.js";
import { rootOfBuild } from "../../../../services/host/agent/inputs/build-root.js";
import { diskSpace } from "../../../../services/lib/system/index.js";
import { digestOf, hostBuilds, tarOf, zipOf, type Entry } from "../../../support/builds.js";
import { temporaryFolder } from "../../../support/folder.js";
import { CAN_MOUNT, smallDisk } from "../../../support/small-disk.js";
import { until } from "../../../support/wait.js";
import { serveWeb } from "../../../support/web-server.js";

const link = (name: string, linkpath: string): Entry => ({ path: name, type: "SymbolicLink", linkpath });
const GOOD = tarOf(
  { path: "./bin/game", mode: 0o4755, text: "#!/bin/sh" },
  { path: "maps/dust", text: "sand".repeat(100_000) },
  { path: "maps/again", type: "Link", linkpath: "maps/dust" },
  link("bin/maps", "../maps"),
);

/** In Deflate64: one letter, and one repeat that is longer than Deflate allows. */
const [LARGE, PACKED] = ["x".repeat(1 + 65_538), Buffer.from("ab18fdff0700", "hex")];

async function serve(
  archive: Buffer,
  respond: (response: ServerResponse) => unknown = (response) => response.end(archive),
  root = temporaryFolder(),
) {
  const host = hostBuilds({ root });
  const seen = { requests: 0, notes: host.notes };
  const served = await serveWeb((response) => (seen.requests++, respond(response)));
  const url = `${served.replace("//", "//user:hunter22@")}/build?token=hunter22`;
  const build = ({ sha256 = digestOf(archive), signal = new AbortController().signal } = {}) =>
    host.fetch({ url, sha256 }, { signal });
  const fetch = async (options?: Parameters<typeof build>[0]) => (await build(options)).folder;
  return { root, store: host.cache, seen, build, fetch };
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

test.each<[string, Buffer, number]>([
  ["no modes", zipOf("bin\\spél", "hello"), 0o555],
  ["the mode of any file, and a program", zipOf("bin\\spél", "\x7fELF", { mode: 0o100666 }), 0o555],
  ["the mode of any file, and a script", zipOf("bin/spél", "#!/bin/sh", { mode: 0o100644 }), 0o555],
  ["the mode of any file, and data", zipOf("bin/spél", "hello", { mode: 0o100644 }), 0o444],
])("in a zip with %s, what may be a program can be run", async (_what, archive, mode) => {
  const file = path.join(await (await serve(archive)).fetch(), "bin/spél");
  expect(statSync(file).mode & 0o777).toBe(mode);
});

test("a zip may use Deflate64, as Windows' Explorer does for large files", async () => {
  const { fetch } = await serve(zipOf("bin\\large", LARGE, { method: 9, packed: PACKED }));
  expect(readFileSync(path.join(await fetch(), "bin/large"), "utf8")).toBe(LARGE);
});

test("a command may name an archive's only folder, or leave it out", async () => {
  const game = { path: "arena-1.4/bin/game", text: "x" };
  const build = await (await serve(tarOf(game, { path: "__MACOSX/._x" }, link("arena-1.4/run", "bin/game")))).build();
  const rootFor = (command: string[], workingDir?: string) =>
    path.relative(build.folder, rootOfBuild(build, [{ name: "game", command, workingDir }]));
  expect([rootFor(["./bin/game"]), rootFor(["sh", "run"]), rootFor(["./game"], "/bin")]).toEqual(
    Array(3).fill("arena-1.4"),
  );
  expect([rootFor(["arena-1.4/run"]), rootFor(["./run"], "arena-1.4"), rootFor(["/usr/games/ioq3", "run"])]).toEqual([
    "",
    "",
    "",
  ]);
  // As the root, that folder would have a link that leads outside.
  expect((await (await serve(tarOf(game, link("arena-1.4/up", "..")))).build()).topFolder).toBeUndefined();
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
  ["a damaged file in Deflate64", zipOf("large", LARGE, { method: 9, packed: PACKED.subarray(0, 3) }), "cannot unpack"],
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

test.skipIf(!CAN_MOUNT)(
  "unused builds make room before the disk is short, the least recently used first (needs root)",
  async () => {
    const { folder: root } = smallDisk(40);
    const { cache, inUse, fetch } = hostBuilds({ root });
    const install = async (megabytes: number, usedAt = new Date()) => {
      // It compresses well, so that the room runs out while it is unpacked.
      const archive = gzipSync(
        tarOf({
          path: "a",
          text: randomBytes(2048)
            .toString("hex")
            .repeat(megabytes * 256),
        }),
      );
      const sha256 = digestOf(archive);
      const { folder } = await fetch({ url: await serveWeb((response) => response.end(archive)), sha256 });
      utimesSync(folder, usedAt, usedAt);
      return sha256;
    };
    const [running, newer, older] = [
      await install(8, new Date(1e3)),
      await install(8, new Date(3e3)),
      await install(8, new Date(2e3)),
    ];
    inUse.push(running.toUpperCase());
    await cache.makeRoom();
    expect(cache.digests()).toContain(older);
    const large = await install(16);
    expect(cache.digests().sort()).toEqual([running, newer, large].sort());

    writeFileSync(path.join(root, "unfinished-by-a-game"), Buffer.alloc(5 * 2 ** 20));
    expect([diskSpace(root)!.isLow, diskSpace(root)!.shortage]).toEqual([true, undefined]);
    await cache.makeRoom();
    expect(cache.digests().sort()).toEqual([running, large].sort());
  },
);

test("each namespace fetches a build once, and one that release 0.1.0 left is open to all", async () => {
  const { root, fetch } = hostBuilds();
  let requests = 0;
  const artifact = { url: await serveWeb((response) => (requests++, response.end(GOOD))), sha256: digestOf(GOOD) };
  for (const namespace of ["eu", "us", "eu", "us"]) await fetch(artifact, { namespace });
  mkdirSync(path.join(root, "a".repeat(64)));
  await fetch({ ...artifact, sha256: "a".repeat(64) });
  expect(requests).toBe(2);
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
  const later = Date.now() + 2 * UNUSED_BUILD_MS;
  await store.prune(new Set());
  await store.prune(new Set([digestOf(GOOD)]), later);
  expect(store.digests()).toHaveLength(1);
  await store.prune(new Set(), later);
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
