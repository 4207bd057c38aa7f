/** A HostPool whose servers move, whose spec is edited, or whose new machines are of no use. */
import { expect, test } from "vitest";
import { MINUTE, start } from "../support/pooled-world.js";
import { fleet } from "../support/world.js";
import { hostPool, requesting } from "../support/world/cloud.js";

const LOAD_MS = 8000;
const spread = (replicas: number) =>
  fleet("arena", replicas, { ...requesting(1), spec: { scheduling: "Distributed" } });
const drained = (name: string) => ({
  apiVersion: "stadion.dev/v1alpha1",
  kind: "Host",
  metadata: { name },
  spec: { unschedulable: true, drain: true },
});

/** Two machines, each half full of games that take a while to load. */
async function halfFull(scaleDownDelaySeconds: number) {
  const game: { readyMs: number; crashMs?: number } = { readyMs: LOAD_MS };
  const started = await start({ scaleDownDelaySeconds }, [], { behaviours: () => ({ ...game }) });
  const { world } = started;
  await world.apply(spread(8));
  await world.untilCensus({ Ready: 8 });
  await world.apply(spread(4));
  await world.untilCensus({ Ready: 4 });
  let fewestReady = Infinity;
  world.journal.listeners.push(() => (fewestReady = Math.min(fewestReady, world.census().Ready ?? 0)));
  return { ...started, game, fewestReady: () => fewestReady };
}

test("a machine is emptied although its servers' replacements take a while to load", async () => {
  const { world, running, fewestReady } = await halfFull(10);
  await running(1, MINUTE);
  expect(fewestReady()).toBe(4);
  expect(world.journal.events.map(({ reason }) => reason)).not.toContain("HostReopened");
});

test("a drain buys no machine for servers that have room elsewhere", async () => {
  const { world, cloud } = await halfFull(600);
  const name = cloud.running[0]!;
  await world.apply(drained(name));
  await world.until(() => !cloud.running.includes(name), "it to be given back");
  expect(cloud.bought).toHaveLength(2);
});

test("free servers leave a host only once replaced, also while their autoscaler is slow to answer a match's end", async () => {
  const { world, cloud, fewestReady } = await halfFull(600);
  const { gameServerName, nodeName } = await world.allocate("arena");
  await world.advance(1000);
  await world.apply({
    apiVersion: "autoscaling.agones.dev/v1",
    kind: "FleetAutoscaler",
    metadata: { name: "arena" },
    spec: { fleetName: "arena", policy: { type: "Buffer", buffer: { bufferSize: 3, maxReplicas: 4 } } },
  });
  await world.advance(1000);
  const other = cloud.running.find((name) => name !== nodeName)!;
  world.network.intercept = ({ data }) => Buffer.from(data).includes("fleet.scale");
  world.endMatch(gameServerName);
  await world.apply(drained(other));
  await world.advance(500);
  world.network.intercept = undefined;
  await world.until(() => world.servers({ host: other }).length === 0, "its servers to move");
  expect(fewestReady()).toBe(3);
});

test("an edit of the labels leaves running machines theirs, so a fleet can be moved to new ones", async () => {
  const ofImage = (image: string) => ({ scaleDownDelaySeconds: 0, host: { cpu: 4, memory: "8Gi", labels: { image } } });
  const { world, cloud, scale } = await start(ofImage("v1"));
  await scale(2, 1, { nodeSelector: { image: "v1" } });
  await world.untilCensus({ Ready: 2 });
  await world.apply(hostPool("eu", ofImage("v2")));
  await world.advance(10_000);
  expect(world.all("Host").map(({ data }) => data.meta.labels?.image)).toEqual(["v1"]);

  await scale(2, 1, { nodeSelector: { image: "v2" } });
  await world.until(() => cloud.running.join() === cloud.bought[1]?.name, "only a new machine to be left");
  await world.untilCensus({ Ready: 2 });
});

test("at its maximum, it gives back empty machines that are too small for the servers that wait", async () => {
  const { world, cloud, scale } = await start({ maxHosts: 2 });
  await scale(8);
  await world.untilCensus({ Ready: 8 });
  await world.apply(hostPool("eu", { maxHosts: 2, host: { cpu: 16, memory: "8Gi" } }));
  await world.apply(fleet("arena", 4, { ...requesting(8), spec: { strategy: { type: "Recreate" } } }));
  await world.untilCensus({ PortAllocation: 4 });
  await world.untilCensus({ Ready: 4 });
  expect([cloud.bought.length, cloud.running.length]).toEqual([4, 2]);
});

test("machines that die while they start are a setback", async () => {
  const { world, cloud, scale, reach, why } = await start();
  cloud.onBuy = (name) => void world.clock.after(cloud.bootMs - 1000, () => cloud.destroy(name));
  await scale(4);
  await reach("BackingOff");
  expect(why()[0]).toMatchObject({ code: "MachinesFail", message: expect.stringContaining("gone before it joined") });
  cloud.onBuy = undefined;
  await world.untilCensus({ Ready: 4 });
  await reach("Steady");
});

test("machines that join short of disk are given back, and not bought up to the maximum", async () => {
  const { world, cloud, scale, pool, reach, why } = await start();
  cloud.problem = { code: "NotEnoughDisk", message: "the disk has only 1 MiB free" };
  await scale(4);
  await reach("BackingOff");
  expect(why()[0]).toMatchObject({
    message: expect.stringContaining("joined short of disk"),
    nextStep: expect.stringContaining("larger disk"),
  });
  await world.until(() => pool().data.setback?.rounds === 2 && cloud.running.length === 0, "a second try to go back");
  expect(cloud.bought).toHaveLength(2);
  cloud.problem = undefined;
  await world.untilCensus({ Ready: 4 });
  await reach("Steady");
});

test("a machine keeps its working servers while their replacements crash, and goes once those work", async () => {
  const { world, cloud, game, pool, running, fewestReady, why } = await halfFull(10);
  game.crashMs = 200;
  await world.advance(MINUTE);
  expect([fewestReady(), cloud.running.length]).toEqual([4, 2]);
  expect(why().at(-1)?.message).toContain("2 free servers to move");
  const emptying = pool().data.machines.find(({ stage }) => stage === "Emptying")!;
  expect(why("Host", emptying.name).map(({ message }) => message)).toContainEqual(
    expect.stringContaining("because new ones fail"),
  );
  game.crashMs = undefined;
  await running(1);
  expect(fewestReady()).toBe(4);
});
