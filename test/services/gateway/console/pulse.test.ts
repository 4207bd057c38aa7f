import { describe, expect, test } from "vitest";
import { PULSE, type Pulse } from "../../../../protocol/console.js";
import { PulseMonitor } from "../../../../services/gateway/console/pulse.js";
import { pause } from "../../../../services/lib/bus/index.js";
import { MEMBER_HEARTBEAT_MS } from "../../../../services/supervisor/membership.js";
import { Process, VirtualClock } from "../../../support/world/clock.js";

/** A gateway, NATS, the journal and two supervisors on a virtual clock, each of which can be frozen. */
async function start() {
  const clock = new VirtualClock();
  const [gateway, nats, journal, one, two] = ["gateway", "nats", "journal", "one", "two"].map(
    (name) => new Process(name, clock),
  ) as [Process, Process, Process, Process, Process];
  const state = { writes: 0, writeMs: 5, refusesWrites: false, isLoading: false };
  async function through(...hops: Process[]): Promise<void> {
    for (const hop of hops) await pause(hop, 1);
  }
  const monitor = new PulseMonitor({
    clock: gateway,
    shardCount: 4,
    isConnected: () => true,
    isLoaded: () => true,
    ping: () => through(nats, gateway),
    async sync() {
      state.writes++;
      await pause(journal, state.writeMs);
      await through(nats, gateway);
      if (state.refusesWrites) throw new Error("it has no leader");
    },
  });
  function beat(supervisor: Process, claimed: number[]): void {
    const { name } = supervisor;
    const serving = state.isLoading && supervisor === two ? [] : claimed;
    void through(nats, gateway).then(() => monitor.hear({ v: 1, id: name, name, claimed, serving }));
    supervisor.after(MEMBER_HEARTBEAT_MS, () => beat(supervisor, claimed));
  }
  beat(one, [0, 1, 2]);
  beat(two, [3]);

  /** What a page is told that asks for this long. */
  async function watch(ms: number): Promise<Pulse[]> {
    const pulses: Pulse[] = [];
    for (let waited = 0; waited < ms; waited += PULSE.everyMs) {
      if (!gateway.isFrozen) void monitor.read().then((pulse) => pulses.push(pulse));
      await clock.run(PULSE.everyMs);
    }
    return pulses;
  }
  await clock.run(1000);
  return { clock, gateway, nats, journal, one, two, state, monitor, watch };
}

type Cluster = Awaited<ReturnType<typeof start>>;
const causesIn = (pulses: Pulse[]) => [...new Set(pulses.flatMap(({ cause }) => cause ?? []))];

describe("a gateway's pulse", () => {
  const faults: [string, (cluster: Cluster) => void][] = [
    [
      "the gateway and NATS answer, but no supervisor is heard",
      ({ one, two }) => [one, two].forEach((each) => each.freeze()),
    ],
    ["no supervisor is heard for 1 of 4 shards, last served by two", ({ two }) => two.freeze()],
    ["supervisors are loading 1 of 4 shards", ({ state }) => (state.isLoading = true)],
    ["the gateway answers, but NATS does not answer it", ({ nats }) => nats.freeze()],
    ["the gateway and NATS answer, but a write to the journal has not come back", ({ journal }) => journal.freeze()],
  ];
  test.each(faults)("says within 2 s, and from then on: %s", async (cause, cut) => {
    for (const phaseMs of [0, 60, 130, 190, 249]) {
      const cluster = await start();
      await cluster.watch(2000);
      await cluster.clock.run(phaseMs);
      cut(cluster);
      // The last of these is asked for 1.75 s after the fault.
      const pulses = await cluster.watch(2000);
      expect(pulses.at(-1)).toEqual({ isLive: false, cause, ageMs: expect.any(Number) });
      expect(Math.abs(pulses.at(-1)!.ageMs! - 1750)).toBeLessThanOrEqual(MEMBER_HEARTBEAT_MS + 10);
      expect(causesIn([...pulses, ...(await cluster.watch(10_000))])).toEqual([cause]);
    }
  });

  test("raises no alarm over pauses of a second, slow writes, or the gateway's own freeze", async () => {
    const cluster = await start();
    const { gateway, nats, one, state, watch } = cluster;
    const pulses = await watch(60_000);
    state.writeMs = 1200;
    pulses.push(...(await watch(10_000)));
    state.writeMs = 5;
    pulses.push(...(await watch(2000)));
    for (const each of [one, nats]) {
      each.freeze();
      pulses.push(...(await watch(1000)));
      each.wake();
      pulses.push(...(await watch(2000)));
    }
    expect(pulses.filter(({ isLive }) => !isLive)).toEqual([]);
    expect(cluster.monitor.gapsOf(0)).toEqual([]);

    gateway.freeze();
    await watch(30_000);
    gateway.wake();
    expect(causesIn(await watch(3000))).toEqual([]);
    expect(cluster.monitor.gapsOf(0).map(({ from, to }) => Math.round((to - from) / 1000))).toEqual([30]);
  });

  test("writes nothing while no page asks, and does not call a journal live that it has not tried", async () => {
    const { clock, journal, state, watch } = await start();
    await clock.run(60_000);
    expect(state.writes).toBe(0);
    journal.freeze();
    expect((await watch(3000)).filter(({ isLive }) => isLive)).toEqual([]);
  });

  test("notes a gap for the shards that were silent alone, also while no page asks", async () => {
    const { clock, two, monitor } = await start();
    two.freeze();
    await clock.run(5000);
    expect(monitor.gapsOf(3)).toEqual([{ from: expect.any(Number), to: clock.wall() }]);
    two.wake();
    await clock.run(60_000);
    expect(monitor.gapsOf(3).map(({ from, to }) => Math.round((to - from) / 1000))).toEqual([5]);
    expect(monitor.gapsOf(0)).toEqual([]);
  });

  test("sees the journal come back after the last page has gone", async () => {
    const { clock, state, monitor, watch } = await start();
    state.refusesWrites = true;
    expect(causesIn(await watch(3000))).toHaveLength(1);
    state.refusesWrites = false;
    await clock.run(60_000);
    expect(monitor.gapsOf(0).map(({ from, to }) => Math.round((to - from) / 1000))).toEqual([3]);
    expect(await watch(250)).toEqual([{ isLive: true }]);
  });
});
