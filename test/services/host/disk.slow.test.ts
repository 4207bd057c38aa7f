import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { endProcess } from "../../../services/lib/system/index.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../../support/example-game.js";
import { specWith } from "../../support/lone-host.js";
import { CAN_MOUNT, smallDisk } from "../../support/small-disk.js";
import { faultsOf, logged, NO_HEALTH, sh, useHosts } from "../../support/use-hosts.js";
import { until } from "../../support/wait.js";

const newHost = useHosts();
const game = specWith({ command: EXAMPLE_GAME });

describe.skipIf(!CAN_MOUNT)("on a small disk (needs root)", () => {
  test("a game that fills it ends no match, the host takes no server, and all heals with room", async () => {
    const host = await newHost({ dataDir: smallDisk(50).folder });
    const match = host.start(game);
    const port = await match.ready();
    const hog = host.start(specWith(sh("while :; do cat /dev/zero >> big; sleep 0.1; done"), {}, NO_HEALTH));
    await until(() => host.heartbeat().problem?.message.includes(hog.name), "the heartbeat names the largest folder");
    expect(host.heartbeat().problem?.code).toBe("NotEnoughDisk");

    match.allocate();
    await until(async () => (await gameStatus(port)).state === "Allocated", "the game hears of its match");
    for (let line = 0; line < 40; line++) await tellGame(port, "x".repeat(200));
    expect(await host.start(game).reported(() => true, "is answered")).toMatchObject({
      phase: "refused",
      fault: { code: "NotEnoughDisk" },
    });
    expect(host.keeperErrors().length).toBeLessThan(10_000);

    await hog.stop(0);
    expect(existsSync(path.join(host.dataDir, "games", hog.uid))).toBe(false);
    await until(() => !host.heartbeat().problem, "the host has room again");
    await host.start(game).ready();
    const saved = () => JSON.parse(readFileSync(path.join(host.dataDir, "servers", match.uid, "state.json"), "utf8"));
    await until(() => saved().view.state === "Allocated", "the state that could not be saved is saved");
    await tellGame(port, "healed");
    await logged(match, "healed");
    expect(await match.log()).toMatch(/\[stadion: up to \d+ bytes of output were lost here: the host's disk/);
    expect((await gameStatus(port)).streamErrors).toBe(0);
    expect(faultsOf(match)).toEqual([]);
  });

  test("while it is full, an agent and a keeper can be replaced, and the host cordoned", async () => {
    const disk = smallDisk(20);
    const host = await newHost({ dataDir: disk.folder });
    const match = host.start(game);
    const port = await match.ready();
    match.allocate();
    await until(async () => (await gameStatus(port)).state === "Allocated", "the game hears of its match");

    disk.fill();
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    await until(async () => (await tellGame(port, "LABEL still here")).startsWith("ACK"), "the SDK answers again");
    await host.stopAgent();
    disk.fill();
    await host.startAgent();
    disk.fill();
    host.send({ type: "configure", cordoned: true, draining: false });
    await until(() => host.heartbeat().cordoned, "the host is cordoned");

    disk.makeRoom();
    await until(() => readFileSync(path.join(host.dataDir, "host.json"), "utf8").includes("true"), "that is saved");
    expect(host.heartbeat().heldServers).toBe(1);
    expect(faultsOf(match)).toEqual([]);
  });

  test("a host that is out of inodes takes no server, and a game that dies meanwhile is told apart", async () => {
    const host = await newHost({ dataDir: smallDisk(50, 200).folder });
    const script = "i=0; while touch $i; do i=$((i+1)); done";
    const { fault } = await host.start(specWith(sh(`${script}; exit 1`), {}, NO_HEALTH)).ended();
    expect(fault?.message).toMatch(/exited with code 1, while .* inodes/);
    host.start(specWith(sh(`${script}; sleep 600`), {}, NO_HEALTH));
    await until(() => host.heartbeat().problem?.message.includes("inodes"), "the heartbeat says so");
  });

  test("a flood of output does not fill it", async () => {
    const host = await newHost({ dataDir: smallDisk(10).folder });
    const flood = host.start(specWith(sh("yes | head -c 30000000; echo the end; sleep 600"), {}, NO_HEALTH));
    await logged(flood, "the end");
    expect(await flood.log()).not.toContain("were lost");
    await host.start(game).ready();
  });

  test("a simulated host outlives it", async () => {
    const disk = smallDisk(5);
    const host = await newHost({ dataDir: disk.folder, runtime: "simulated" });
    disk.fill();
    await host.start(game).ready();
    disk.makeRoom();
    await host.start(game).ready();
    await host.stopAgent();
    await host.startAgent();
    expect(host.heartbeat().servers).toBe(2);
  });
});

test("a server that passes its ephemeral-storage or an emptyDir's sizeLimit is ended, and one within them is not", async () => {
  const host = await newHost();
  const start = (script: string, limit: string) =>
    host.start(
      specWith(
        {
          ...sh(`${script}; echo written; sleep 600`),
          resources: { limits: { "ephemeral-storage": limit } },
          volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
        },
        { volumes: [{ name: "scratch", emptyDir: { sizeLimit: "3Mi" } }] },
        NO_HEALTH,
      ),
    );
  const write = (file: string, megabytes: number) => `head -c ${megabytes}000000 /dev/zero > ${file}`;
  const within = start(`${write("a", 2)}; ln a b; ln -s /usr system; truncate -s 1G sparse`, "3Mi");
  await logged(within, "written");
  const together = start(`${write("a", 2)}; ${write("/scratch/a", 2)}`, "3Mi");
  const volume = start(write("/scratch/a", 4), "1Gi");

  expect((await together.ended()).fault).toEqual({
    code: "StorageLimitExceeded",
    message: expect.stringMatching(/3\.\d MiB .* 3\.0 MiB: raise resources.limits.ephemeral-storage/),
  });
  expect((await volume.ended()).fault?.message).toMatch(/the volume "scratch" .*emptyDir.sizeLimit/);
  expect(faultsOf(within)).toEqual([]);
});
