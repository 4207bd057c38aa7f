import { expect, test } from "vitest";
import type { SupervisorObserver } from "../../protocol/supervisor-metrics.js";
import { Exposition } from "../../services/gateway/metrics/exposition.js";
import { processMetrics } from "../../services/gateway/metrics/process-metrics.js";
import { policy, TwoClusters } from "../support/two-clusters.js";
import { fleet } from "../support/world.js";

function newMeter() {
  const observer: SupervisorObserver = {};
  const addTo = processMetrics({
    isReady: () => true,
    stats: () => ({ shardsServed: 0, queued: 0, remembered: 0, pools: [] }),
    observe: (given) => void Object.assign(observer, given),
  });
  function counts(): Record<string, number> {
    const scrape = new Exposition();
    addTo(scrape);
    const series = /duration_seconds_count\{fleet_name="(\w+)".*is_multicluster="(\w+)",status="(\w+)"\} (\d+)/g;
    const found = [...String(scrape).matchAll(series)];
    return Object.fromEntries(found.map((each) => [each.slice(1, 4).join(" "), Number(each[4])]));
  }
  return { observer, counts };
}

// A refusal on the way to another cluster's server would fire StadionAllocationsRefused.
test.each([
  ["one fleet", { fleet: "arena" }, "arena"],
  ["a search", {}, "none"],
])("a request across clusters for %s is counted once, by what its caller was told", async (_name, scope, refuser) => {
  const meters = { a: newMeter(), b: newMeter() };
  const two = new TwoClusters((name) => ({
    shards: 2,
    wrapPorts: (ports) => ({ ...ports, observer: meters[name].observer }),
  }));
  for (const { world } of two.both) {
    await world.until(() => world.isReady, "the cluster");
    await world.apply(fleet("arena", 1));
    await world.untilCensus({ Ready: 1 });
  }
  const { world, client } = two.a;
  await world.apply(policy("a", 1, { isLocal: true }));
  await world.apply(policy("b", 2));
  const ask = (waitSeconds?: number) =>
    world.settle(client.allocate({ ...scope, waitSeconds, multiClusterSetting: { enabled: true } }));

  expect([await ask(), await ask()]).toMatchObject([{ source: "local" }, { source: "b:443" }]);
  expect(meters.a.counts()).toEqual({ "arena true Allocated": 2 });
  expect(meters.b.counts()).toEqual({ "arena false Allocated": 1 });
  expect(await ask(1.5)).toMatchObject({ state: "UnAllocated" });
  expect(meters.a.counts()).toEqual({ "arena true Allocated": 2, [`${refuser} true UnAllocated`]: 1 });
});

test("a request that waits for one fleet is counted once, however often it is resent", async () => {
  const { observer, counts } = newMeter();
  const { world, client } = new TwoClusters(() => ({ shards: 2, wrapPorts: (ports) => ({ ...ports, observer }) })).a;
  await world.until(() => world.isReady, "the cluster");
  await world.apply(fleet("arena", 0));
  await world.settle(client.allocate({ fleet: "arena", waitSeconds: 10 }));
  expect(counts()).toEqual({ "arena false UnAllocated": 1 });
});
