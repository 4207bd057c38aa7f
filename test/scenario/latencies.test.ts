/** Allocation by a party's latencies, within one cluster. */
import { expect, test } from "vitest";
import { REGION_LABEL } from "../../protocol/resources/index.js";
import type { AllocateOptions } from "../../services/client/index.js";
import { Callers } from "../simulation/callers.js";
import { fleet, World } from "../support/world.js";

const latencies = { ann: { eu: 20, us: 90, ap: 200 }, bo: { eu: 100, us: 80, ap: 30 } };
const inRegion = (name: string, replicas: number, region: string, spec = {}) =>
  fleet(name, replicas, { pod: { nodeSelector: { [REGION_LABEL]: region } }, spec });

async function start(...fleets: any[]) {
  const world = await World.start({
    hosts: ["eu", "us", "sa"].map((region) => ({ labels: { [REGION_LABEL]: region } })),
  });
  for (const manifest of fleets) await world.apply(manifest);
  await world.untilCensus({ Ready: fleets.reduce((sum, { spec }) => sum + spec.replicas, 0) });
  const { client } = new Callers(world, 1);
  return { world, client, ask: (options: AllocateOptions): Promise<any> => world.settle(client.allocate(options)) };
}

test("regions are tried by the worst latency, and a refusal says what was left out", async () => {
  const { ask } = await start(...["eu", "us", "sa"].map((each) => inRegion(each, 1, each)), fleet("anywhere", 1));
  const first = await ask({ latencies, requestId: "match" });
  expect(first.region).toBe("us");
  expect(await ask({ latencies: { ann: { eu: 1 } }, requestId: "match" })).toEqual(first);
  expect((await ask({ latencies, maxLatencyMs: 100 })).region).toBe("eu");
  const { reason } = await ask({ latencies, maxLatencyMs: 150 });
  expect(reason).toMatch(/^none of the 1 servers of fleet us .*; none of the 1 servers of fleet eu .*; left out: /);
  expect(reason).toContain('region ap (player "ann" has 200 ms there, past the maximum of 150 ms)');
  expect(reason).toContain("region sa (no player measured it)");
  expect(reason).toContain(`fleet anywhere (it names no ${REGION_LABEL})`);
});

test("a region's selectors are all tried before the next region's, so a join does not send players far away", async () => {
  const { ask } = await start(inRegion("eu", 2, "eu"), inRegion("us", 2, "us"));
  const selectors = [{ gameServerState: "Allocated" as const }, {}];
  expect((await ask({ fleet: "eu" })).region).toBe("eu");
  const begun = await ask({ latencies, selectors });
  expect(begun.region).toBe("us");
  expect((await ask({ latencies, selectors })).matchName).toBe(begun.matchName);
});

test("a request for one fleet is refused at once if that fleet's region is left out", async () => {
  const { world, ask } = await start(inRegion("eu", 1, "eu"));
  const beganAt = world.clock.now();
  const { reason } = await ask({ fleet: "eu", latencies, maxLatencyMs: 95, waitSeconds: 60 });
  expect(reason).toMatch(/^fleet eu is in no region that may be used; left out: .*region eu \(player "bo" has 100 ms/);
  expect(world.clock.now() - beganAt).toBeLessThan(1000);
  expect(await ask({ fleet: "eu", latencies })).toMatchObject({ state: "Allocated", region: "eu" });
});

test("a waiting request queues in its best region, and takes a server that comes free in another", async () => {
  const { world, client } = await start(inRegion("eu", 0, "eu"), inRegion("us", 0, "us"), inRegion("sa", 1, "sa"));
  const answer = client.allocate({ latencies, waitSeconds: 30 });
  expect((await world.until(() => world.all("Waiter")[0], "the wait")).pool).toBe("us");
  await world.apply(inRegion("eu", 1, "eu"));
  expect(await world.settle(answer)).toMatchObject({ region: "eu" });
});

test("parties with different latencies share one queue of a fleet", async () => {
  const { world, client } = await start(inRegion("eu", 0, "eu"), inRegion("sa", 1, "sa"));
  const answers = Array.from({ length: 300 }, (_none, index) =>
    client.allocate({ fleet: "eu", latencies: { ann: { eu: 9, [`far-${index}`]: 5 } }, waitSeconds: 2 }),
  );
  await world.until(() => world.all("Waiter").length === 300, "every request to wait", 1000);
  expect(new Set((await world.settle(Promise.all(answers))).map(({ state }) => state))).toEqual(
    new Set(["UnAllocated"]),
  );
});

test("while a release moves a fleet, each server counts as being where it runs", async () => {
  const strategy = { type: "Canary", canary: { steps: [{ setWeight: 50 }, { pause: {} }] } };
  const { world, ask } = await start(inRegion("arena", 4, "eu", { strategy }));
  await world.apply(inRegion("arena", 4, "us", { strategy }));
  await world.advance(10_000);
  for (const [region, nodeName] of [
    ["eu", "host-0"],
    ["us", "host-1"],
  ] as const) {
    const party = { latencies: { ann: { eu: 50, us: 50, [region]: 10 } } };
    for (const scope of [{ fleet: "arena" }, {}])
      expect(await ask({ ...party, ...scope })).toMatchObject({ region, nodeName });
  }
});
