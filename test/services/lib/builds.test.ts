import {
  chmodSync,
  linkSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { unpack } from "../../../services/host/agent/inputs/unpack.js";
import { checkArchive, packFolder } from "../../../services/lib/builds/index.js";
import { digestOf, tarOf, zipOf } from "../../support/builds.js";
import { temporaryFolder } from "../../support/folder.js";

const LONG = `maps/${"é".repeat(120)}`;

function folderWith(names: string[], mode: number): string {
  const folder = temporaryFolder();
  mkdirSync(path.join(folder, "maps"));
  for (const name of names) writeFileSync(path.join(folder, name), "sand", { mode });
  symlinkSync(LONG, path.join(folder, "link"));
  return folder;
}
const bytesOf = async (folder: string) => buffer((await packFolder(folder)).read());

test("a folder's digest rests on its content alone, and stays the same from release to release", async () => {
  const [one, other] = [folderWith(["a", "b", LONG], 0o644), folderWith([LONG, "b"], 0o600)];
  linkSync(path.join(other, "b"), path.join(other, "a"));
  utimesSync(path.join(other, "b"), 1, 1);
  const digest = digestOf(await bytesOf(one));
  expect(digestOf(await bytesOf(other))).toBe(digest);
  expect(digest).toMatchInlineSnapshot(`"ee54941fbdc4d1753b657fdb361137c8d437a38f841794a0cbd9fe28cc8d4581"`);
  chmodSync(path.join(one, "a"), 0o700);
  expect(digestOf(await bytesOf(one))).not.toBe(digest);
});

test("a host unpacks what was packed, long names included", async () => {
  const [folder, out] = [folderWith([LONG], 0o644), temporaryFolder()];
  const archive = await bytesOf(folder);
  expect(archive).toHaveLength((await packFolder(folder)).bytes);
  writeFileSync(`${out}/archive`, archive);
  await unpack(`${out}/archive`, `${out}/build`, async () => {});
  expect([readlinkSync(`${out}/build/link`), readFileSync(`${out}/build/link`, "utf8")]).toEqual([LONG, "sand"]);
});

test("what a host would refuse, or a file that changes, is refused by name", async () => {
  await expect(packFolder(temporaryFolder())).rejects.toThrow("it has no file");
  const folder = folderWith(["a"], 0o644);
  const archive = await packFolder(folder);
  writeFileSync(path.join(folder, "a"), "more sand");
  await expect(buffer(archive.read())).rejects.toThrow('"a" changed while it was read');
  symlinkSync("../..", path.join(folder, "maps/out"));
  await expect(packFolder(folder)).rejects.toThrow('the link "maps/out" is absolute, or points outside');
});

function check(archive: Buffer): Promise<void> {
  const file = path.join(temporaryFolder(), "build");
  writeFileSync(file, archive);
  return checkArchive(file);
}
const TAR = tarOf({ path: "game", text: "sand".repeat(1000) });

test.each([
  ["tar", TAR],
  ["tar.gz", gzipSync(TAR)],
  ["zip", zipOf("bin\\game", "sand")],
])("a %s may be pushed whole, and not cut short", async (_kind, archive) => {
  await expect(check(archive)).resolves.toBeUndefined();
  await expect(check(archive.subarray(0, archive.length / 2))).rejects.toThrow("cut short");
});

test("a zip with a password may not be pushed", async () => {
  const zip = zipOf("game", "sand", { method: 8 });
  // The lowest of the entry's flags in the directory.
  zip[zip.indexOf("PK\x01\x02") + 8] = 1;
  await expect(check(zip)).rejects.toThrow('"game" has a password');
});
