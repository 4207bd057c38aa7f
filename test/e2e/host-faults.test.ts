import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { identify, signalProcess, type ProcessIdentity } from "../../services/lib/system/index.js";
import { commandsOf } from "../support/cli.js";
import { fleetManifest, startDev, type Dev, type DevOptions } from "../support/dev.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../support/example-game.js";
import { CAN_MOUNT, smallDisk } from "../support/small-disk.js";
import { NO_HEALTH, sh } from "../support/use-hosts.js";
import { until } from "../support/wait.js";

async function devWithGame(options?: DevOptions) {
  const dev = await startDev(options);
  onTestFinished(() => dev.stop());
  await dev.apply(fleetManifest("arena", 1, { container: { command: EXAMPLE_GAME } }));
  const [server] = await dev.untilReady("arena", 1);
  return { dev, name: server!.metadata.name, port: server!.status!.ports![0]!.port };
}

const whySays = (dev: Dev, object: string, text: string | RegExp) =>
  until(async () => (await commandsOf(dev).succeeds(`why ${object}`)).match(text), `why ${object} says ${text}`);

function pause(process: ProcessIdentity): () => void {
  const resume = () => signalProcess(process, "SIGCONT");
  onTestFinished(resume);
  signalProcess(process, "SIGSTOP");
  return resume;
}

test.skipIf(process.platform !== "linux")(
  "a host whose keeper is stopped gives no server, and why names the keeper (Linux only)",
  async () => {
    const { dev, name, port } = await devWithGame();
    const { pid } = await gameStatus(port);
    const keeper = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);

    const resume = pause(identify(keeper)!);
    for (const object of ["fleet arena", "host host-0", `gs ${name}`])
      await whySays(dev, object, `keeper with pid ${keeper}`);
    expect((await dev.allocate("arena")).state).toBe("UnAllocated");

    resume();
    await until(async () => (await dev.allocate("arena")).state === "Allocated", "a server is given");
  },
);

test("a game that calls Allocate while its agent is away for over 30 s is told the truth, and plays on", async () => {
  const { dev, name, port } = await devWithGame();
  const before = await gameStatus(port);
  const stateOf = async () => (await dev.servers()).find(({ metadata }) => metadata.name === name)?.status?.state;
  const resume = pause(identify(dev.endpoints.processes.find(({ role }) => role === "agent")!.pid)!);

  expect(await tellGame(port, "ALLOCATE", { once: true })).toContain("The call is kept");
  await until(async () => (await stateOf()) === "Shutdown", "the server is given up");
  resume();

  await until(async () => (await gameStatus(port)).state === "Allocated", "the game hears that it is Allocated");
  expect([await stateOf(), (await gameStatus(port)).pid]).toEqual(["Allocated", before.pid]);
});

test.skipIf(!CAN_MOUNT)("dev works on 20 MB, and why says when a game has taken them (needs root)", async () => {
  const { dev, port } = await devWithGame({ dir: path.join(smallDisk(20).folder, "dev") });
  await dev.allocate("arena");
  await commandsOf(dev).succeeds("scale fleet arena --replicas 2");
  const [free] = await dev.untilReady("arena", 1);
  // It leaves the journal, which is on the same disk, room to go on.
  const fill = "head -c $(( ($(df -k --output=avail . | tail -1) - 700) * 1024 )) /dev/zero > big; sleep 600";
  await dev.apply(fleetManifest("hog", 1, { container: sh(fill), server: NO_HEALTH }));
  await whySays(dev, "host host-0", /takes no new server.* largest server is default\/hog-/);
  // The journal refuses a rise of replicas by now, but not a delete.
  await commandsOf(dev).succeeds(`delete gameserver ${free!.metadata.name}`);
  await whySays(dev, "fleet arena", "1 short of disk");

  await commandsOf(dev).succeeds("scale fleet hog --replicas 0");
  await dev.untilReady("arena", 1);
  expect(await gameStatus(port)).toMatchObject({ state: "Allocated", streamErrors: 0 });

  const resources = { limits: { "ephemeral-storage": "1Mi" } };
  const container = { ...sh("head -c 2000000 /dev/zero > big; sleep 600"), resources };
  const limited = fleetManifest("limited", 1, { container, server: NO_HEALTH });
  await until(() => dev.apply(limited), "the journal has seen that there is room again");
  await whySays(dev, "fleet limited", /over the limit of 1.0 MiB[^]*Next: Raise that limit/);
});
