/** strain-is-contained, with a supervisor whose every slice of work takes time. */
import { describe, expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { FLEET_LABEL } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import { pause } from "../../services/lib/bus/index.js";
import { Callers } from "../simulation/callers.js";
import { fleet, World, type WorldOptions } from "../support/world.js";
import { Flood } from "../support/world/flood.js";

const SLICE_MS = 100;
const SLICE = 256;
const JOIN = { selectors: [{ gameServerState: "Allocated" }] };
const FOR_NOTHING = { selectors: [{ matchLabels: { game: "none" } }] };
const GATED = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } };
const subjectOf = (name: string) => subjects.allocateFromFleet("default", name);

/** Both fleets are in one shard. Once the world is up, its slices or its commits become slow. */
async function start(slow: { sliceMs?: number; commitMs?: number }, options: WorldOptions = {}) {
  let { sliceMs = 0, commitMs = 0 } = {} as typeof slow;
  const world = await World.start({
    shards: 1,
    settings: { queuedMax: 1024 },
    wrapPorts: ({ clock, journal, ...ports }) => ({
      ...ports,
      clock: { now: () => clock.now(), wall: () => clock.wall(), after: (ms, run) => clock.after(ms || sliceMs, run) },
      journal: {
        ...journal,
        append: (...what) => pause(clock, commitMs).then(() => journal.append(...what)),
      },
    }),
    ...options,
  });
  await world.apply(fleet("hot", 1));
  await world.apply(fleet("calm", 2, { spec: GATED }));
  await world.untilCensus({ Ready: 3 });
  await world.allocate("hot");
  ({ sliceMs = 0, commitMs = 0 } = slow);
  return world;
}

async function timed<Value>(world: World, answer: Promise<Value>): Promise<{ value: Value; ms: number }> {
  const askedAt = world.clock.now();
  return { value: await world.settle(answer), ms: world.clock.now() - askedAt };
}

test.each([SLICE_MS, 2 * SLICE_MS])(
  "at five times its capacity, with slices of %i ms, a fleet serves all that it can, soon",
  async (sliceMs) => {
    const world = await start({ sliceMs }, { settings: {} });
    const flood = new Flood(world, subjectOf("hot"), FOR_NOTHING);
    const end = flood.keepUp(SLICE, sliceMs / 5);
    await world.advance(1000 + 4 * sliceMs);
    const before = flood.waits.length;
    await world.advance(5 * sliceMs);
    end();
    expect(flood.waits.length - before).toBe(5 * SLICE);
    expect(Math.max(...flood.waits.slice(before))).toBeLessThan(3 * sliceMs);
    await world.until(() => flood.waits.length + flood.busy === flood.sent, "every request to be answered");

    const inspect = () => world.ask(world.get("Pool", "hot")!, { type: "actor.inspect" });
    expect((await inspect()).overload.refused).toBe(flood.busy);
    await world.advance(11_000);
    expect((await inspect()).overload).toBeUndefined();
  },
);

test("requests that wait out an election are not taken for overload", async () => {
  const world = await start({}, { settings: {} });
  world.journal.isLeaderless = true;
  const flood = new Flood(world, subjectOf("hot"), { ...JOIN, metadata: { annotations: { a: "x".repeat(4000) } } });
  const end = flood.keepUp(20, 100);
  await world.advance(5000);
  world.journal.isLeaderless = false;
  await world.advance(1500);
  end();
  await world.advance(100);
  expect([flood.busy, flood.waits.length]).toEqual([0, flood.sent]);
});

// Each answer of the second holds the annotation, and is remembered, so that few requests fill a batch.
describe.each([
  ["the supervisor", { sliceMs: SLICE_MS }, FOR_NOTHING, SLICE],
  ["the journal", { commitMs: 50 }, { ...JOIN, metadata: { annotations: { a: "x".repeat(12_000) } } }, 40],
])("while one fleet's flood is too much for %s", (_limit, slow, body, each) => {
  /** Several slices, or several commits behind those that wait. */
  const PROMPT_MS = 700;

  async function flooded(prepare?: (world: World) => Promise<unknown>) {
    const world = await start(slow);
    await prepare?.(world);
    const flood = new Flood(world, subjectOf("hot"), body);
    flood.burst(1500);
    flood.keepUp(each, 50);
    await world.until(() => flood.busy > 0, "the queue to overflow");
    return world;
  }

  test("another's matchmaker is served at its first ask, and its release is aborted", async () => {
    const world = await flooded(async (quiet) => {
      await quiet.apply(fleet("calm", 2, { image: "game:2", spec: GATED }));
      await quiet.until(() => quiet.get("Fleet", "calm")?.data.status.phase === "Paused", "the gate");
    });
    const grant = await timed(world, world.request(subjectOf("calm"), {}, 60_000));
    expect(grant).toEqual({ value: expect.objectContaining({ state: "Allocated" }), ms: expect.any(Number) });
    const verb = { type: "fleet.verb", verb: "abort", writeId: world.newUid() } as const;
    const abort = await timed(world, world.send(world.get("Fleet", "calm")!, verb));
    expect(abort.value).toMatchObject({ record: { state: "Aborted" } });
    expect(Math.max(grant.ms, abort.ms)).toBeLessThan(PROMPT_MS);
  });

  test("a crashed server is not granted, and is replaced, and a wait ends on time", async () => {
    const world = await flooded();
    const dead = world.servers({ fleet: "calm" })[0]!;
    world.runtimeOf(dead).exit(dead.data.meta.uid, 1);
    await world.advance(20);
    const byName = { selectors: [{ gameServerName: dead.name }], waitSeconds: 0.1 };
    const refusal = await timed(world, world.request(subjectOf("calm"), byName, 60_000));
    expect(refusal.value.state).toBe("UnAllocated");
    expect(refusal.ms).toBeLessThan(100 + PROMPT_MS);
    await world.untilCensus({ Ready: 2 }, "calm", 4000);
  });
});

test("a crash is applied before a backlog of other reports", async () => {
  const world = await start({ sliceMs: SLICE_MS });
  await world.apply(fleet("many", 200));
  await world.until(() => world.servers({ fleet: "many", state: "Creating" }).length > 0, "servers to start");
  await world.advance(SLICE_MS);
  const dead = world.servers({ fleet: "calm" })[0]!;
  world.runtimeOf(dead).exit(dead.data.meta.uid, 1);
  await world.advance(20);
  const answer = await world.allocate("calm", { selectors: [{ gameServerName: dead.name }] });
  expect(answer.state).toBe("UnAllocated");
});

test("a flood of one namespace's subject leaves a gateway to the others", async () => {
  const world = await start({});
  new Callers(world, 1);
  const flood = new Flood(world, subjects.allocateInNamespace("noisy"), { selectors: 1 });
  flood.burst(8500);
  const inCalm = { selectors: [{ matchLabels: { [FLEET_LABEL]: "calm" } }] };
  const answer = await world.settle(world.request(subjects.allocateInNamespace("default"), inCalm));
  expect([answer.state, flood.busy]).toEqual(["Allocated", 8500 - 8192]);
});

describe.each([1, 3])("with %i gateways, one call of the typed client", (gateways) => {
  test.each(["calm", undefined])("for fleet %s is about a message a second to a silent shard", async (name) => {
    const world = await start({});
    const { client } = new Callers(world, gateways);
    let heard = 0;
    world.network.intercept = ({ subject, data }) => {
      const isForShard = subject === subjectOf("calm") || (decode(data) as any)?.from === "gateway";
      heard += Number(isForShard);
      return isForShard;
    };
    expect(await world.settle(client.allocate({ fleet: name }).catch(({ code }) => code))).toBe("Unavailable");
    expect(heard).toSatisfy((count: number) => count >= 15 && count <= (gateways === 1 ? 16 : 22));
  });
});
