/** What a host does with its games' files, and with users' commands, with no cluster around it. */
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { failure } from "../../../protocol/errors.js";
import type { Parcel, SpoolStatus } from "../../../protocol/messages/host-files.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { askHost, openChannel } from "../../../services/gateway/files/host-channel.js";
import { answer } from "../../../services/lib/bus/index.js";
import { temporaryFolder } from "../../support/folder.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../support/lone-host.js";
import { startNats, type TestNats } from "../../support/nats.js";
import { CAN_MOUNT, smallDisk } from "../../support/small-disk.js";
import { ONE_ENGINE, onEngines, shell } from "../../support/use-engine.js";
import { logged, NO_HEALTH, sh } from "../../support/use-hosts.js";
import { until } from "../../support/wait.js";

const IDLE = "echo up; while :; do sleep 0.1; done";
let server: TestNats;
let nats: NatsConnection;
let host: LoneHost;
beforeAll(async () => void (nats = await (server = await startNats()).connect()));
afterAll(() => server.stop());

function useHost(options?: Parameters<typeof startLoneHost>[1]): void {
  beforeAll(async () => void (host = await startLoneHost(nats, options)));
  afterAll(async () => {
    const errors = host.keeperErrors();
    await host.close();
    expect(errors).toBe("");
  });
}

async function through({ uid }: LoneServer, what: { path: string } | { command: string[] }) {
  const closed = new AbortController();
  const result = { stdout: "", stderr: "", exitCode: -1 };
  try {
    for await (const { output = [], exitCode } of (await openChannel(nats, host.name, { uid, what }, closed.signal))
      .replies) {
      for (const piece of output)
        for (const stream of ["stdout", "stderr"] as const) result[stream] += atob(piece[stream] ?? "");
      result.exitCode = exitCode ?? -1;
    }
    return result;
  } finally {
    closed.abort();
  }
}
const run = (game: LoneServer, script: string) => through(game, { command: ["sh", "-c", script] });
/** The content, or the refusal. */
const read = (game: LoneServer, file: string): Promise<string> =>
  through(game, { path: file }).then(
    ({ stdout }) => stdout,
    (error) => error.message,
  );

async function parcelOf({ namespace, name, ended }: LoneServer): Promise<Parcel> {
  await ended();
  return (await askHost<{ parcels: Parcel[] }>(nats, host.name, { type: "parcels", namespace, name })).parcels[0]!;
}
const pathsOf = ({ files }: Parcel) => files.map((file) => file.path).sort();

async function idle(container: object, pod: object = {}, server: object = {}): Promise<LoneServer> {
  const game = host.start(specWith(container, pod, { ...NO_HEALTH, ...server }));
  await Promise.all([game.running(), logged(game, "up")]);
  return game;
}

/** `start` gives a container that runs a script in `folder`, with `mounts` in it. */
function everyRuntime(start: (script: string) => object, folder: string): void {
  const pod = {
    volumes: [
      { name: "dumps", emptyDir: {} },
      { name: "keys", secret: { secretName: "keys" } },
    ],
  };
  const volumeMounts = ["dumps", "keys"].map((name) => ({ name, mountPath: `${folder}/${name}` }));

  test("files come from the working folder and its emptyDir, and from nowhere else, live and at the end", async () => {
    host.sources.set("Secret/keys", { key: "hushValue" });
    const game = await idle({ ...start(IDLE), volumeMounts }, pod, { collect: { paths: ["**"] } });
    const script =
      "echo a >a.txt; echo b >dumps/b.dmp; mkfifo pipe; ln -s /etc/passwd out; ln -s /etc up; ln -s ../keys/key dumps/key";
    expect(await run(game, `${script}; cat keys/key; echo done >&2; exit 4`)).toEqual({
      stdout: "hushValue",
      stderr: "done\n",
      exitCode: 4,
    });

    expect([await read(game, "a.txt"), await read(game, "dumps/b.dmp")]).toEqual(["a\n", "b\n"]);
    for (const file of ["out", "up/passwd", "dumps/key"])
      expect(await read(game, file)).toMatch(/leads out|has a link/);
    expect(await read(game, "keys/key")).toContain('is in the volume "keys"');
    expect(await read(game, "pipe")).toContain("is a pipe, a socket or a device");
    expect(await read(game, "dumps")).toContain("is a folder");
    expect(await read(game, "none")).toContain('there is no "none"');
    expect(await read(game, "../a.txt")).toContain('has ".."');

    await game.stop(0);
    expect(pathsOf(await parcelOf(game))).toEqual(["a.txt", "dumps/b.dmp"]);
  });

  test("a command that never stops writing ends when its caller goes", async () => {
    const game = await idle(start(IDLE));
    const closed = new AbortController();
    const what = { command: ["sh", "-c", "echo $$ >pid; exec yes"] };
    const { replies } = await openChannel(nats, host.name, { uid: game.uid, what }, closed.signal);
    for await (const { output = [] } of replies) if (output.length > 0) break;
    expect((await run(game, "kill -0 $(cat pid)")).exitCode).toBe(0);
    closed.abort();
    await until(async () => (await run(game, "kill -0 $(cat pid)")).exitCode !== 0, "the command has ended");
    await game.stop(0);
  });
}

describe("under the process runtime", () => {
  useHost();
  everyRuntime(sh, "");

  test("a link that is swapped in while a path is opened leads nowhere", async () => {
    const outside = temporaryFolder();
    writeFileSync(path.join(outside, "file"), "outside");
    const swap = `const fs = require("fs"); fs.mkdirSync("real"); fs.writeFileSync("real/file", "inside");
      fs.symlinkSync(${JSON.stringify(outside)}, "link"); console.log("up");
      for (;;) for (const name of ["real", "link"]) { fs.renameSync(name, "here"); fs.renameSync("here", name); }`;
    const game = await idle({ command: [process.execPath, "-e", swap] });
    const seen: string[] = [];
    while (seen.length < 150 || !seen.includes("inside")) seen.push(await read(game, "here/file"));
    expect(seen).not.toContain("outside");
    await game.stop(0);
  });

  test("OnFailure keeps nothing of a game that ends well, and a server keeps 100 files", async () => {
    const collect = { paths: ["first", "*.dmp"], when: "OnFailure" };
    const ending = (code: number) =>
      host.start(specWith(sh(`touch first $(seq -f %g.dmp 120); exit ${code}`), {}, { ...NO_HEALTH, collect }));
    expect((await parcelOf(ending(0))).files).toEqual([]);
    const { files, notes } = await parcelOf(ending(1));
    expect([files.length, files[0]?.path, notes]).toEqual([
      100,
      "first",
      ["collecting stopped early: a server may keep 100 files"],
    ]);
  });

  test("without a store, files stay on the host through its agent's restart, and the match says so", async () => {
    const reports: any[] = [];
    onTestFinished(
      answer(
        nats,
        subjects.fromHost(host.name, hostTopics.files),
        (request: any) => (request.type === "report" && reports.push(request), {}),
      ),
    );
    const game = await idle(sh(`echo dump >a.dmp; ${IDLE}`), {}, { collect: { paths: ["*.dmp"] } });
    game.show({ state: "Allocated", matchId: 1 });
    await game.stop(0);
    await host.stopAgent();
    await host.startAgent();
    await until(() => reports.at(-1)?.message.includes("the cluster has no --store"), "the match is told");
    expect(pathsOf(await parcelOf(game))).toEqual(["a.dmp"]);
  });

  test("a missing program gives 127, and a keeper of an earlier release is named at once", async () => {
    const game = await idle(sh(IDLE));
    expect(await through(game, { command: ["no-such"] })).toMatchObject({
      exitCode: 127,
      stderr: expect.stringContaining("no such program"),
    });
    await host.stopAgent();
    const keepers = path.join(host.dataDir, "keepers");
    for (const name of readdirSync(keepers).filter((each) => each.endsWith(".json"))) {
      const file = path.join(keepers, name);
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), protocol: 3 }));
    }
    await host.startAgent();
    await expect(run(game, "true")).rejects.toThrow("started before its host was upgraded");
  });
});

describe.skipIf(!CAN_MOUNT)("under an agent that is root (needs root)", () => {
  useHost({ dev: false });
  everyRuntime(sh, "");

  test("a command is the game's user in its namespace, and only what that user may read is copied", async () => {
    const shared = temporaryFolder();
    chmodSync(shared, 0o755);
    writeFileSync(path.join(shared, "open"), "open", { mode: 0o644 });
    writeFileSync(path.join(shared, "roots"), "root's", { mode: 0o600 });
    const who = "id -u; readlink /proc/self/ns/mnt; pwd";
    const container = {
      ...sh(`${who}; ${IDLE}`),
      workingDir: "/srv",
      volumeMounts: [{ name: "shared", mountPath: "/srv" }],
    };
    const game = await idle(container, { volumes: [{ name: "shared", hostPath: { path: shared } }] });
    const { stdout } = await run(game, who);
    expect(await game.log()).toBe(`${stdout}up\n`);
    expect(stdout).not.toMatch(/^0\n/);
    expect([await read(game, "open"), await read(game, "roots")]).toEqual([
      "open",
      'the game\'s user may not read "roots"',
    ]);
  });
});

describe("under the container runtime", () =>
  onEngines(() => {
    useHost({ runtime: "container" });
    everyRuntime((script) => ({ ...shell(script), workingDir: "/mnt/game" }), "/mnt/game");
  }, ONE_ENGINE));

test.skipIf(!CAN_MOUNT)(
  "a store that is away fills no disk, and each match hears what it has lost (needs root)",
  async () => {
    const disk = smallDisk(40);
    host = await startLoneHost(nats, { dataDir: disk.folder });
    onTestFinished(() => host.close());
    const told = new Map<string, any>();
    const stopAnswering = answer(nats, subjects.fromHost(host.name, hostTopics.files), (request: any) =>
      request.type === "report" ? (told.set(request.server.name, request), {}) : failure("Unavailable", "it is away"),
    );
    onTestFinished(stopAnswering);
    const script = "head -c 1500000 /dev/zero >a.dmp; head -c 1500000 /dev/zero >b.big; echo bye";
    for (let matchId = 1; matchId <= 3; matchId++) {
      const game = await idle(sh(`${script}; ${IDLE}`), {}, { collect: { paths: ["a.dmp", "b.big"] } });
      game.show({ state: "Allocated", matchId });
      await game.stop(0);
    }
    await until(() => told.size === 3 && told.get("game-0").files.length === 0, "every match has been told");
    expect(told.get("game-0").message).toContain(
      "1 file was dropped: what its host had not stored would have passed 4.0 MiB",
    );
    expect(told.get("game-2")).toMatchObject({
      files: [{ path: "a.dmp", bytes: 1_500_000 }],
      message: `its log and files are waiting on its host for the store; "b.big" was not kept: with its 1.4 MiB, the server's files would pass 2.0 MiB`,
    });
    const status = await askHost<SpoolStatus>(nats, host.name, { type: "status" });
    expect(status).toMatchObject({ waiting: 3, dropped: 1, problem: "it is away" });
    const spool = path.join(disk.folder, "spool");
    expect(readdirSync(spool).filter((name) => existsSync(path.join(spool, name, "file-0-a.dmp")))).toHaveLength(2);
  },
);
