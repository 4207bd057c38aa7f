/** A HostPool beside what fleets and operators do. */
import { expect, test } from "vitest";
import { MINUTE, start } from "../support/pooled-world.js";
import { fleet } from "../support/world.js";
import { requesting } from "../support/world/cloud.js";

const SEATS = { counters: { seats: { capacity: 4 } } };

/** Two machines, of which one would do. Each holds a match. */
async function withOneEmptying() {
  const started = await start({ scaleDownDelaySeconds: 0 });
  const { world, pool } = started;
  const manifestOf = (replicas: number) =>
    fleet("arena", replicas, { ...requesting(1), server: SEATS, spec: { scheduling: "Distributed" } });
  await world.apply(manifestOf(8));
  await world.untilCensus({ Ready: 8 });
  for (const host of started.cloud.running)
    await world.allocate("arena", { selectors: [{ gameServerName: world.servers({ host })[0]!.name }] });
  await world.apply(manifestOf(4));
  const emptying = () => pool().data.machines.find(({ stage }) => stage === "Emptying")?.name;
  return { ...started, host: await world.until(emptying, "one to be emptied") };
}

test("an emptying machine gets no new match, also from games that call Ready again", async () => {
  const { world, cloud, host, running, why } = await withOneEmptying();
  await world.until(() => world.servers({ host }).length === 1, "its free servers to move");
  await world.untilCensus({ Allocated: 2, Ready: 2 });
  expect(why("Host", host)[0]!.message).toContain("Its HostPool does not need it");

  const join = async (seats: number) => {
    const selectors = [{ gameServerState: "Allocated", counters: { seats: { minAvailable: seats } } }];
    const counters = { seats: { action: "Increment", amount: seats } };
    return (await world.allocate("arena", { selectors, counters })).nodeName === host;
  };
  // Its match is open, and is joined only when no other has room.
  expect([await join(2), await join(2), await join(2)]).toEqual([false, false, true]);

  await world.advance(1000);
  const last = world.servers({ host })[0]!;
  world.runtimeOf(last).call(last.data.meta.uid, { call: "ready" });
  await world.until(() => world.get("GameServer", last.name)?.state !== "Allocated", "its match to end");
  expect((await world.allocate("arena", { scheduling: "Distributed" })).nodeName).not.toBe(host);
  await running(1);
  expect(cloud.bought).toHaveLength(2);
});

test("a machine that is emptying when an older backup is restored still goes once its match is over", async () => {
  const { world, cloud, scale, stages, running } = await start({ scaleDownDelaySeconds: 0 });
  await scale(0);
  const restore = world.journal.backUp();
  await scale(1);
  await world.untilCensus({ Ready: 1 });
  const { gameServerName, nodeName } = await world.allocate("arena");
  await world.delete("HostPool", "eu");
  await world.until(() => stages().join() === "Emptying", "it to be emptied");
  await world.advance(5000);

  world.killSupervisor("supervisor-0");
  await world.advance(100);
  restore();
  world.startSupervisor("supervisor-0");
  await world.advance(MINUTE);
  expect([cloud.running, world.census()]).toEqual([[nodeName], { Allocated: 1 }]);
  world.endMatch(gameServerName);
  await running(0);
});

const withVoice = (replicas: number) =>
  fleet("arena", replicas, {
    ...requesting(1),
    server: { ports: [{ name: "voice", containerPort: 7654, range: "voice" }] },
  });

test("a fleet with a named port range gets machines from an empty pool", async () => {
  const { world, cloud } = await start();
  cloud.portRanges = { default: [7000, 8000], voice: [9000, 9100] };
  await world.apply(withVoice(12));
  await world.untilCensus({ Ready: 12 });
  expect(cloud.bought).toHaveLength(3);
});

test("a port range that the machines lack costs one machine, and why says so", async () => {
  const { world, cloud, why } = await start({ headroom: "20%" });
  await world.apply(withVoice(12));
  await world.advance(3 * MINUTE);
  expect([cloud.bought.length, cloud.running]).toEqual([1, []]);
  expect(
    why("Fleet", "arena")
      .map(({ message }) => message)
      .join(),
  ).toContain('would be a host without a port range named "voice"');
});
