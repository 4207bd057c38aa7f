import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { identify, signalProcess, type ProcessIdentity } from "../../services/lib/system/index.js";
import { fleetManifest, startDev, type DevOptions } from "../support/dev.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../support/example-game.js";
import { CAN_MOUNT, smallDisk } from "../support/small-disk.js";
import { NO_HEALTH, sh } from "../support/use-hosts.js";
import { until } from "../support/wait.js";

const AGONES = "/apis/agones.dev/v1/namespaces/default";
const HOST = "/apis/stadion.dev/v1alpha1/hosts/host-0";

async function devWithGame(options?: DevOptions) {
  const dev = await startDev(options);
  onTestFinished(() => dev.stop());
  await dev.apply(fleetManifest("arena", 1, { container: { command: EXAMPLE_GAME } }));
  const [server] = await dev.untilReady("arena", 1);
  return { dev, name: server!.metadata.name, port: server!.status!.ports![0]!.port };
}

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
    for (const object of [`${AGONES}/fleets/arena`, HOST, `${AGONES}/gameservers/${name}`]) {
      const { nextStep } = await dev.untilCause(object, "SilentHost", /its keeper does not/);
      expect(nextStep).toContain(`keeper with pid ${keeper}`);
    }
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
  await until(async () => (await stateOf()) === "Shutdown", "the server is given up", { everyMs: 500 });
  resume();

  await until(async () => (await gameStatus(port)).state === "Allocated", "the game hears that it is Allocated");
  expect([await stateOf(), (await gameStatus(port)).pid]).toEqual(["Allocated", before.pid]);
});

test.skipIf(!CAN_MOUNT)("dev works on 20 MB, and why says when a game has taken them (needs root)", async () => {
  const { dev, port } = await devWithGame({ dir: path.join(smallDisk(20).folder, "dev") });
  const scale = async (fleet: string, replicas: number) =>
    (await dev.api("PATCH", `${AGONES}/fleets/${fleet}/scale`, { body: { spec: { replicas } } })).status;
  await dev.allocate("arena");
  expect(await scale("arena", 2)).toBe(200);
  const [free] = await dev.untilReady("arena", 1);
  // It leaves the journal, which is on the same disk, room to go on.
  const fill = "head -c $(( ($(df -k --output=avail . | tail -1) - 700) * 1024 )) /dev/zero > big; sleep 600";
  await dev.apply(fleetManifest("hog", 1, { container: sh(fill), server: NO_HEALTH }));
  await dev.untilCause(HOST, "NotEnoughDisk", /takes no new server.* largest server is default\/hog-/);
  // The journal refuses a rise of replicas by now, but not a delete.
  expect((await dev.api("DELETE", `${AGONES}/gameservers/${free!.metadata.name}`)).status).toBe(200);
  await dev.untilCause(`${AGONES}/fleets/arena`, "NotEnoughDisk", /1 short of disk/);

  expect(await scale("hog", 0)).toBe(200);
  await dev.untilReady("arena", 1);
  expect(await gameStatus(port)).toMatchObject({ state: "Allocated", streamErrors: 0 });

  const resources = { limits: { "ephemeral-storage": "1Mi" } };
  const container = { ...sh("head -c 2000000 /dev/zero > big; sleep 600"), resources };
  const limited = fleetManifest("limited", 1, { container, server: NO_HEALTH });
  await until(() => dev.apply(limited), "the journal has seen that there is room again");
  const { nextStep } = await dev.untilCause(`${AGONES}/fleets/limited`, "OutOfStorage", /over the limit of 1.0 MiB/);
  expect(nextStep).toMatch(/^Raise that limit/);
});
