import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findNatsServer, NATS_VERSION_MIN } from "../../../../services/lib/nats-server/index.js";
import { temporaryFolder, writeProgram } from "../../../support/folder.js";

const RELEASE = `nats-server-v${NATS_VERSION_MIN}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;

const natsServerIn = (folder: string, version: string) =>
  writeProgram(path.join(folder, "nats-server"), `echo "nats-server: v${version}"`);

/** Stands in for the official releases, with their layout, on loopback. */
async function serveReleases({ isTampered = false } = {}): Promise<string> {
  const folder = temporaryFolder();
  natsServerIn(path.join(folder, RELEASE), NATS_VERSION_MIN);
  const archive = execFileSync("tar", ["-czf", "-", RELEASE], { cwd: folder });
  const checksum = createHash("sha256")
    .update(archive)
    .update(isTampered ? "x" : "")
    .digest("hex");
  const files = {
    [`/v${NATS_VERSION_MIN}/SHA256SUMS`]: `${"0".repeat(64)}  ${RELEASE}.zip\n${checksum}  ${RELEASE}.tar.gz\n`,
    [`/v${NATS_VERSION_MIN}/${RELEASE}.tar.gz`]: archive,
  };
  const server = createServer(({ url }, response) => response.writeHead(url! in files ? 200 : 404).end(files[url!]));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A machine with an empty cache, and nothing on its PATH but what unpacks an archive. */
async function machine(releases?: { isTampered: boolean }) {
  const home = temporaryFolder();
  const bin = path.join(home, "bin");
  writeProgram(path.join(bin, "tar"), `PATH='${process.env.PATH}' exec tar "$@"`);
  const env: NodeJS.ProcessEnv = { HOME: home, PATH: bin, STADION_NATS_RELEASES: await serveReleases(releases) };
  const said: string[] = [];
  return {
    home,
    bin,
    cache: path.join(home, ".cache/stadion"),
    env,
    said,
    find: () => findNatsServer((line) => said.push(line), env),
  };
}

test("the variable goes before the cache, and the cache before PATH", async () => {
  const { home, bin, cache, env, said, find } = await machine();
  natsServerIn(bin, "2.11.1");
  expect((await find()).version).toBe("2.11.1");
  natsServerIn(cache, "2.11.2");
  expect((await find()).version).toBe("2.11.2");
  env.STADION_NATS_SERVER = natsServerIn(home, "2.11.3");
  expect((await find()).version).toBe("2.11.3");
  expect(said).toEqual([]);
});

test("with an old one on PATH, it gets the official release once, and says so", async () => {
  const { bin, cache, said, find } = await machine();
  natsServerIn(bin, "2.9.10");
  const got = { file: path.join(cache, "nats-server"), version: NATS_VERSION_MIN };
  expect([await find(), await find()]).toEqual([got, got]);
  expect(said).toEqual([expect.stringMatching(/is nats-server 2\.9\.10, older .* getting the official release/)]);
  expect(readdirSync(cache)).toEqual(["nats-server"]);
});

test("an archive that does not match its published checksum is not kept", async () => {
  const { cache, find } = await machine({ isTampered: true });
  await expect(find()).rejects.toThrow(/has the checksum \w+, not the published .* set STADION_NATS_SERVER/);
  expect(readdirSync(cache)).toEqual([]);
});

test("a release that is not there is reported with its address", async () => {
  const { env, find } = await machine();
  env.STADION_NATS_RELEASES += "/elsewhere";
  await expect(find()).rejects.toThrow(/found no nats-server, and could not get one .*SHA256SUMS answered 404/);
});
