import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { ACTORS } from "../../actors/index.js";
import { assignShards } from "../../actors/shard/assignment.js";
import { poolAddress, shardOf } from "../../protocol/addresses.js";
import { encode } from "../../protocol/codec.js";
import { subjects } from "../../protocol/subjects.js";
import { Callers } from "../simulation/callers.js";
import { firstCause } from "../simulation/checks/waits.js";
import { fleet, World, type WorldOptions } from "../support/world.js";

async function withFleet(replicas: number, options: WorldOptions = {}): Promise<World> {
  const world = await World.start(options);
  await world.apply(fleet("arena", replicas));
  await world.untilCensus({ Ready: replicas });
  return world;
}

const served = (world: World): Record<string, number> =>
  Object.fromEntries(
    [...world.supervisors].map(([name, { supervisor }]) => [
      name,
      supervisor.slots.filter(({ state }) => state === "Serving").length,
    ]),
  );

function ownerOfPool(world: World): string {
  const shard = shardOf(poolAddress("default", "arena"), world.journal.shardCount);
  return [...world.supervisors].find(([, { supervisor }]) => supervisor.slots[shard]!.state === "Serving")![0];
}

describe("sharding", () => {
  test("every shard has one owner, shares differ by one at most, and the order of members does not matter", () => {
    const names = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 9 });
    const property = fc.property(names, fc.integer({ min: 1, max: 64 }), (all, shardCount) => {
      const members = all.map((name) => ({ id: name, name }));
      const owners = assignShards(members, shardCount);
      const shares = all.map((name) => owners.filter((owner) => owner === name).length);
      expect(shares.reduce((sum, share) => sum + share)).toBe(shardCount);
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
      expect(assignShards(members.toReversed(), shardCount)).toEqual(owners);
    });
    fc.assert(property, { seed: 1 });
  });

  test("shards move to a newcomer a few at a time, and from a leaver before it stops", async () => {
    const world = await withFleet(2, { supervisors: 2, shards: 30 });
    await world.until(() => Object.values(served(world)).join() === "15,15", "an even split");
    let fewestServed = 30;
    world.clock.afterStep = () =>
      void (fewestServed = Math.min(
        fewestServed,
        Object.values(served(world)).reduce((sum, count) => sum + count),
      ));
    world.startSupervisor("newcomer");
    await world.until(() => Object.values(served(world)).join() === "10,10,10", "a three-way split");
    await world.settle(world.supervisors.get("supervisor-0")!.supervisor.leave());
    await world.until(() => Object.values(served(world)).join() === "0,15,15", "the hand-over", 1000);
    expect(fewestServed).toBeGreaterThanOrEqual(30 - 12);
  });

  test("a supervisor that was frozen and replaced answers nothing from its old memory", async () => {
    const world = await withFleet(1, { supervisors: 2 });
    await world.advance(3000);
    const { process } = world.supervisors.get(ownerOfPool(world))!;
    process.freeze();
    const answers = await world.settle(Promise.all([world.sendAllocate("arena"), world.sendAllocate("arena")]));
    expect(answers.map(({ state }) => state).sort()).toEqual(["Allocated", "UnAllocated"]);

    const replies: string[] = [];
    world.network.intercept = ({ subject }) => void (subject.startsWith("_INBOX") && replies.push(subject));
    process.wake();
    await world.advance(10_000);
    expect(replies).toEqual([]);
    expect(world.servers()[0]!.data.allocations).toBe(1);
  });

  test("an election of the journal's leader moves and reloads nothing", async () => {
    const world = await withFleet(1, { supervisors: 3 });
    await world.advance(3000);
    const runningShards = () =>
      [...world.supervisors.values()].flatMap(({ supervisor }) => supervisor.slots.map(({ running }) => running));
    const before = runningShards();
    world.journal.isLeaderless = true;
    const answer = world.sendAllocate("arena");
    await world.advance(6000);
    world.journal.isLeaderless = false;
    expect((await world.settle(answer)).state).toBe("Allocated");
    expect(runningShards().every((running, index) => running === before[index])).toBe(true);
  });
});

describe("the journal", () => {
  test("levels off under churn, and loads whole after it was purged", async () => {
    const world = await withFleet(20, { settings: { rememberMs: 2000, purgeAfterMs: 3000 } });
    const { gameServerName: longMatch } = await world.allocate("arena");
    await world.advance(1000);
    const { version } = world.get("GameServer", longMatch)!;
    const sizes: number[] = [];
    for (let round = 0; round < 36; round++) {
      const granted = await world.settle(Promise.all(Array.from({ length: 15 }, () => world.sendAllocate("arena"))));
      for (const { gameServerName } of granted) world.endMatch(gameServerName);
      await world.advance(1000);
      sizes.push(world.journal.bytes);
    }
    expect(Math.max(...sizes.slice(24))).toBeLessThan(1.5 * Math.max(...sizes.slice(8, 20)));
    await world.restartControlPlane();
    const { record } = await world.ask(
      { kind: "GameServer", namespace: "default", name: longMatch, pool: "arena" },
      { type: "record.get" },
    );
    expect(record).toMatchObject({ state: "Allocated", version });
    await world.advance(5000);
    expect(world.census()).toEqual({ Ready: 19, Allocated: 1 });
  });

  test("with a batch missing is not served", async () => {
    const world = await withFleet(3, { shards: 1 });
    world.journal.shards[0]!.splice(-2, 1);
    world.startSupervisor("supervisor-0");
    await world.advance(5000);
    expect(world.isReady).toBe(false);
    expect(world.errors[0].msg).toMatch(/lacks batches of shard 0/);
  });
});

describe("writes", () => {
  const update = (world: World, record: any, replicas: number, writeId = world.newUid()) =>
    world.send(record, {
      type: "api.update",
      writeId,
      uid: record.data.meta.uid,
      version: record.version,
      meta: {},
      spec: { ...record.data.spec, replicas },
    });

  test("conflict with a later edit, never with status, and a resend is not a conflict", async () => {
    const world = await withFleet(3);
    const copy = world.get("Fleet", "arena")!;
    await world.allocate("arena");
    await world.until(() => world.get("Fleet", "arena")!.data.status.allocatedReplicas === 1, "the status to change");
    await world.restartControlPlane();
    expect((await world.settle(update(world, copy, 4, "mine"))).record.data.spec.replicas).toBe(4);
    expect((await world.settle(update(world, copy, 4, "mine"))).error).toBeUndefined();
    expect((await world.settle(update(world, copy, 5))).error.code).toBe("Conflict");
  });

  test("a late copy of a refused verb is refused too, although it would now apply", async () => {
    const world = await withFleet(1);
    const undo = () => world.ask(world.get("Fleet", "arena")!, { type: "fleet.verb", writeId: "undo", verb: "undo" });
    expect((await undo()).error.code).toBe("NotApplicable");
    await world.apply(fleet("arena", 1, { image: "game:2" }));
    expect((await undo()).error.code).toBe("NotApplicable");
    expect(world.get("Fleet", "arena")!.data.status.currentRevision).toBe(2);
  });

  test("a dry run changes nothing", async () => {
    const world = await withFleet(1);
    const record = world.get("Fleet", "arena")!;
    const answer = await world.ask(record, {
      type: "api.delete",
      writeId: "dry",
      uid: record.data.meta.uid,
      dryRun: true,
    });
    expect(answer.record.data.meta.deletedAt).toBeDefined();
    await world.advance(5000);
    expect((await world.allocate("arena")).state).toBe("Allocated");
  });

  test("a message of a newer version is refused by name", async () => {
    const world = await withFleet(1);
    const to = poolAddress("default", "arena");
    const answer = await world.settle(
      world.request(subjects.actor(to, 4), { v: 2, to, from: "gateway", message: { type: "pool.allocate" } }),
    );
    expect(answer.error.code).toBe("UnsupportedVersion");
  });
});

test("a turn that throws is undone; an actor that keeps throwing is set aside, and its neighbours are not", async () => {
  const world = await withFleet(2, { shards: 1 });
  await world.apply(fleet("other", 1));
  await world.untilCensus({ Ready: 3 });
  const { actions } = ACTORS.get("GameServer")!.machine.implementations as any;
  const broken = vi.spyOn(actions.grant, "event").mockImplementation(() => {
    throw new Error("a bug");
  });
  const ask = async (name: string) => {
    let answer: any;
    void world.sendAllocate(name).then((reply) => (answer = reply));
    await world.clock.run(1000, () => answer);
    return answer;
  };
  for (let tries = 0; tries < 5; tries++)
    expect((await ask("arena")).error).toEqual({ code: "Internal", message: "a bug" });
  broken.mockRestore();
  expect(world.census()).toEqual({ Ready: 3 });
  expect((await ask("other")).state).toBe("Allocated");
  expect((await ask("arena")).error.message).toMatch(/set aside.*a bug/);
  await world.clock.run(31_000);
  expect((await ask("arena")).state).toBe("Allocated");
  expect(world.journal.events.filter(({ reason }) => reason === "SetAside")).toHaveLength(1);
});

describe("bounds", () => {
  test("a full queue answers Busy, and the shard recovers", async () => {
    const world = await withFleet(1, { settings: { queuedMax: 10 } });
    const answers = await world.settle(Promise.all(Array.from({ length: 50 }, () => world.sendAllocate("arena"))));
    const served = answers.filter(({ error }) => error?.code !== "Busy");
    expect(served.length).toBeLessThanOrEqual(10);
    expect(served.filter(({ state }) => state === "Allocated")).toHaveLength(1);
    expect((await world.allocate("arena")).state).toBe("UnAllocated");
  });

  test("past its quota of ids a fleet refuses new ones and says why, forgets none early, and hinders no other", async () => {
    const world = await withFleet(4, { shards: 1, settings: { rememberedMax: 2, rememberMs: 20_000 } });
    await world.apply(fleet("lobby", 2));
    await world.untilCensus({ Ready: 6 });
    const why = () => firstCause(world, world.get("Fleet", "arena")!)?.code;
    const { client } = new Callers(world, 1);
    for (let search = 0; search < 3; search++)
      await world.settle(client.allocate({ selectors: [{ matchLabels: { mode: "none" } }] }));

    const first = await world.allocate("arena", { requestId: "a" });
    expect((await world.allocate("arena", { requestId: "b" })).state).toBe("Allocated");
    expect((await world.allocate("arena", { requestId: "c" })).error.code).toBe("Busy");
    expect(await world.allocate("arena", { requestId: "a" })).toEqual(first);
    expect((await world.allocate("lobby")).state).toBe("Allocated");
    await world.restartControlPlane();
    await world.until(() => why() === "RequestIdQuota", "why to name the quota", 3000);
    expect((await world.allocate("arena", { requestId: "c" })).error.code).toBe("Busy");

    await world.until(() => why() === "AllIsWell", "the ids to expire", 35_000);
    expect((await world.allocate("arena", { requestId: "c" })).state).toBe("Allocated");
  });

  test("an allocation that nobody would hear of takes no server", async () => {
    const world = await withFleet(1);
    world.network.publish(world.hosts.get("host-0")!.process, {
      subject: subjects.allocateFromFleet("default", "arena"),
      data: encode({}),
    });
    await world.advance(1000);
    expect(world.census()).toEqual({ Ready: 1 });
  });
});

test("waiting requests are served in order, across a restart, and a late one takes no server", async () => {
  const world = await withFleet(1);
  await world.allocate("arena");
  const waits = [];
  for (const extra of [{ deadline: world.clock.now() + 500 }, {}, {}]) {
    waits.push(world.sendAllocate("arena", { waitSeconds: 20, ...extra }));
    await world.advance(10);
  }
  await world.restartControlPlane();
  await world.advance(1000);
  await world.apply(fleet("arena", 2));
  const answers = await world.settle(Promise.race([Promise.all(waits.slice(0, 2)), waits[2]!]));
  expect(answers.map(({ state }: any) => state)).toEqual(["UnAllocated", "Allocated"]);
  expect(world.all("Waiter")).toHaveLength(1);
});
