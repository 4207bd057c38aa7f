import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ ports: 20 });
const AGONES = "/apis/agones.dev/v1/namespaces/default";
const GAME = path.join(import.meta.dirname, "../support/logbook-game.mjs");

const logbookFile = (name: string) => path.join(dev.dir, `${name}.logbook`);
const logbook = (name: string) => readFileSync(logbookFile(name), "utf8").trim().split("\n");
const statusOf = async (name: string) => (await dev.api("GET", `${AGONES}/fleets/${name}`)).body.status;
const untilHealthy = (name: string) =>
  until(async () => (await statusOf(name)).phase === "Healthy", `${name} is Healthy`);

function release(name: string, build: string, strategy: object) {
  const env = [
    { name: "LOGBOOK", value: logbookFile(name) },
    { name: "BUILD", value: build },
  ];
  const container = { command: [process.execPath, GAME], env };
  return dev.apply(fleetManifest(name, 1, { container, server: { health: { disabled: true } }, spec: { strategy } }));
}

test("strict Recreate starts a process only after the last has exited, on an update and on a failure", async () => {
  const strict = { type: "Recreate", recreate: { strict: true } };
  await release("world", "v1", strict);
  await untilHealthy("world");
  await release("world", "v2", strict);
  await untilHealthy("world");
  expect(logbook("world")).toEqual(["start v1", "exit v1", "start v2"]);

  const [server] = await dev.untilReady("world", 1);
  const failed = { ...server, status: { ...server!.status, state: "Unhealthy" } };
  expect((await dev.api("PUT", `${AGONES}/gameservers/${server!.metadata.name}`, { body: failed })).status).toBe(200);
  await until(() => logbook("world").length >= 5, "the failed server is replaced");
  expect(logbook("world").slice(3)).toEqual(["exit v2", "start v2"]);
});

test("a build that crashes is never promoted, even in full", async () => {
  await release("arena", "v1", { type: "BlueGreen" });
  await untilHealthy("arena");
  await release("arena", "crashing", { type: "BlueGreen" });
  expect((await dev.cli(["rollout", "promote", "--full", "arena"])).code).toBe(0);
  await until(() => logbook("arena").filter((line) => line === "exit crashing").length >= 3, "it has crashed thrice");

  const status = await statusOf("arena");
  expect(status).toMatchObject({ activeRevision: 1, releaseState: "ScalingUp" });
  expect(status.conditions.find(({ type }: any) => type === "Progressing").message).toMatch(/last failure/);
  expect((await dev.allocate("arena")).metadata.labels["stadion.dev/revision"]).toBe("1");
});
