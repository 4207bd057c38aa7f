import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { removeOlderThan } from "../../services/gateway/files/expiry.js";
import { openStore, type Store } from "../../services/gateway/store/index.js";
import { startDev } from "../support/dev.js";
import { fileFleet, loseHost, MATCHES, startMatch } from "../support/file-game.js";
import { temporaryFolder } from "../support/folder.js";
import { HAS_WEED, S3_VARIABLES, startS3 } from "../support/s3.js";
import { until } from "../support/wait.js";

async function keysIn(store: Store, folder = ""): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of store.list(folder)) keys.push(key);
  return keys.sort();
}

async function keepsItsPromises(store: Store): Promise<void> {
  onTestFinished(() => store.close());
  const put = async (url: string, body: string) => (await fetch(url, { method: "PUT", body })).status;
  const address = await store.uploadAddress("games/a/one", 5);
  expect(await put(address, "longer than was asked for")).toBe(403);
  expect(await put(address.replace(/(\?|$)/, "x$1"), "other")).toBe(403);
  expect(await put(address, "hello")).toBe(200);
  expect((await fetch(address)).status).toBe(403);
  expect(await put(await store.uploadAddress("builds/b", 0), "")).toBe(200);
  expect(await text((await store.read("games/a/one"))!)).toBe("hello");
  expect(await store.read("games/a/none")).toBeUndefined();

  // Over two parts.
  const build = randomBytes(17 * 2 ** 20);
  async function* content(breaks: boolean) {
    for (let start = 0; start < build.length; start += 999_999) yield build.subarray(start, start + 999_999);
    if (breaks) throw new Error("the digest is wrong");
  }
  const download = await store.downloadAddress("builds/c");
  await expect(store.write("builds/c", build.length, content(true))).rejects.toThrow(/^the digest is wrong$/);
  expect([await store.sizeOf("builds/c"), (await fetch(download)).status]).toEqual([undefined, 404]);
  await store.write("builds/c", build.length, content(false));
  expect(await store.sizeOf("builds/c")).toBe(build.length);
  expect((await buffer((await fetch(download)).body!)).equals(build)).toBe(true);
  expect(await put(download, "other")).toBe(403);
  await store.remove("builds/c");

  await removeOlderThan(store, Date.now() - 60_000);
  expect(await keysIn(store)).toEqual(["builds/b", "games/a/one"]);
  await removeOlderThan(store, Date.now() + 60_000);
  expect(await keysIn(store)).toEqual(["builds/b"]);
}

test("an address of dev's folder takes one object, and only games' files expire", async () => {
  await keepsItsPromises(await openStore({ folder: `${temporaryFolder()}/store` }));
});

describe.skipIf(!HAS_WEED)("with a real S3 server (needs SeaweedFS)", () => {
  let s3: Awaited<ReturnType<typeof startS3>>;
  beforeAll(async () => {
    for (const [name, value] of Object.entries(S3_VARIABLES)) vi.stubEnv(name, value);
    s3 = await startS3();
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await s3?.stop();
  });

  test("files wait out a store that is away and a killed agent, and a lost host leaves its running match's log", async () => {
    let isAway = true;
    const open = new Set<Socket>();
    const setAway = (away: boolean) => {
      isAway = away;
      for (const socket of open) socket.resetAndDestroy();
    };
    const pass = (socket: Socket) => {
      if (isAway) return socket.resetAndDestroy();
      open.add(socket.on("close", () => open.delete(socket)));
      const onward = connect(s3.port, "127.0.0.1");
      socket
        .on("error", () => onward.destroy())
        .pipe(onward.on("error", () => socket.destroy()))
        .pipe(socket);
    };
    const door = createServer(pass).listen(0, "127.0.0.1");
    await once(door, "listening");
    onTestFinished(() => void door.close());
    const env = { STADION_STORE_ENDPOINT: `http://127.0.0.1:${(door.address() as AddressInfo).port}` };
    const dev = await startDev({ ports: 10, servers: 1, args: ["--store", `s3://${s3.bucket}/eu/`], env });
    onTestFinished(() => dev.stop());
    await dev.apply(fileFleet("arena", { paths: ["*.dmp"] }));

    const crashed = await startMatch(dev, "arena");
    await crashed.order('fs.writeFileSync("crash.dmp", "dump".repeat(500000)); console.log("oh no"); process.exit(3)');
    const running = await startMatch(dev, "arena");
    await running.print("still playing");
    const dump = async () => (await dev.api("GET", `${MATCHES}/${crashed.match}/file?path=crash.dmp`)).body;
    const why = async () => (await dev.api("GET", "/apis/stadion.dev/v1alpha1/hosts/host-0/why")).body.causes;
    await until(async () => (await why())[0].code === "FilesWaiting", "why says that files wait");
    await until(async () => (await crashed.status()).filesMessage?.includes("waiting"), "the match says so too");
    expect(await dump()).toBe("dump".repeat(500_000));

    await dev.kill();
    setAway(false);
    await dev.start();
    const store = await openStore({ bucket: s3.bucket, endpoint: s3.endpoint, prefix: "eu" });
    onTestFinished(() => store.close());
    const indexes = async () => (await keysIn(store, "games/")).filter((key) => key.endsWith("index.json"));
    await until(async () => (await indexes()).length === 2, "both are stored", { everyMs: 250 });
    await until(async () => !(await crashed.status()).filesMessage, "the match no longer says that they wait");
    expect((await crashed.status()).files).toEqual([{ path: "crash.dmp", bytes: 2_000_000 }]);
    expect((await why())[0].code).toBe("AllIsWell");

    await loseHost(dev);
    expect(await dump()).toBe("dump".repeat(500_000));
    expect(await crashed.log()).toMatch(/^booted\noh no\n\[stadion\] the server ended/);
    expect(await running.log()).toMatch(/^booted\nstill playing\n\[stadion\] this is the log as its host stored it at/);
    setAway(true);
    expect((await dump()).message).toContain("may have been kept, but the store");
  });

  // Last, since SeaweedFS holds writes for 15 s after its start, and the other test begins with the store away.
  test("an address takes one object, and only games' files expire", async () => {
    await keepsItsPromises(await openStore({ bucket: s3.bucket, endpoint: s3.endpoint, prefix: "alone" }));
  });
});
