/** Only room that can be joined counts: for selectors, and for autoscalers. */
import { expect, test } from "vitest";
import { explain, type Facts } from "../../actors/explain/index.js";
import { CLOSED_LABEL, FLEET_LABEL, ROLE_LABEL } from "../../protocol/resources/index.js";
import { labelsOf } from "../../protocol/views/game-server.js";
import { Callers } from "../simulation/callers.js";
import { fleet, World, type WorldOptions } from "../support/world.js";

const SERVER = { counters: { seats: { capacity: 8 } } };
const seats = (action: string, amount: number) => ({ counters: { seats: { action, amount } } });
const withRoom = (minAvailable: number) => ({ gameServerState: "Allocated", counters: { seats: { minAvailable } } });
const COUNTER = { type: "Counter", counter: { key: "seats", bufferSize: 12, maxCapacity: 800 } };

async function start(replicas: number, { spec, ...options }: WorldOptions & { spec?: object } = {}) {
  const world = await World.start({ hosts: 2, ...options });
  const release = (image: string) =>
    world.apply(
      fleet("arena", world.get("Fleet", "arena")?.data.spec.replicas ?? replicas, { image, spec, server: SERVER }),
    );
  await release("game:1");
  await world.untilCensus({ Ready: replicas });
  const ask = (selector: object, more: object = {}) => world.allocate("arena", { selectors: [selector], ...more });
  const record = (name: string) => world.get("GameServer", name)!;
  return {
    world,
    release,
    ask,
    record,
    match: async (more: object = {}, selector = {}): Promise<string> =>
      (await ask(selector, { ...seats("Increment", 1), ...more })).gameServerName,
    /** The label, as a watch and as the game show it. */
    closedFor(name: string) {
      const server = record(name);
      const { view } = world
        .runtimeOf(server)
        .running()
        .find(({ placement }) => placement.server.name === name)!;
      return [labelsOf(server, world.get("GameServerSet", server.data.set!))[CLOSED_LABEL], view.labels[CLOSED_LABEL]];
    },
    async drain(host: string, drain: boolean) {
      const spec = { unschedulable: drain, drain };
      await world.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Host", metadata: { name: host }, spec });
      await world.advance(3000);
    },
    async autoscale(policy: object = COUNTER) {
      const spec = { fleetName: "arena", policy };
      await world.apply({
        apiVersion: "autoscaling.agones.dev/v1",
        kind: "FleetAutoscaler",
        metadata: { name: "arena" },
        spec,
      });
      await world.advance(3000);
    },
  };
}
const CLOSE = { metadata: { labels: { [CLOSED_LABEL]: "true", mode: "duel" } } };

test("a closed match is skipped by whoever asks for room, and found by its labels or its name", async () => {
  const { ask, match } = await start(1);
  const name = await match(CLOSE);
  const gameServerState = "Allocated";
  expect((await ask(withRoom(1))).reason).toContain("1 closed to new players");
  expect((await ask({ gameServerState, counters: { seats: { maxCount: 7 } } })).state).toBe("UnAllocated");
  expect((await ask({ ...withRoom(1), gameServerName: name })).reason).toContain(`${name} is closed to new players`);
  expect((await ask({ gameServerState, matchLabels: { mode: "duel" } })).gameServerName).toBe(name);
  const seatBack = await ask({ gameServerState, gameServerName: name }, seats("Decrement", 1));
  expect(seatBack).toMatchObject({ gameServerName: name, counters: { seats: { count: 0 } } });

  await ask({ gameServerState, gameServerName: name }, { metadata: { labels: { [CLOSED_LABEL]: "false" } } });
  expect((await ask(withRoom(1))).gameServerName).toBe(name);
});

test("a server that is used again does not begin its next match closed", async () => {
  const { world, ask, match, record } = await start(1);
  const name = await match(CLOSE);
  await world.advance(100);
  world.runtimeOf(record(name)).call(record(name).data.meta.uid, { call: "ready" });
  await world.untilCensus({ Ready: 1 });
  await match();
  expect(await ask(withRoom(1))).toMatchObject({ gameServerName: name, metadata: { labels: { mode: "duel" } } });
});

test("a name picks that server alone, with or without its fleet, and a miss says why", async () => {
  const { world, ask } = await start(3);
  await world.apply(fleet("lobby", 1));
  const { client } = new Callers(world, 1);
  const gameServerName = world.servers({ fleet: "arena" }).at(-1)!.name;
  const find = (selector: object) => world.settle(client.allocate({ selectors: [{ gameServerName, ...selector }] }));
  expect(await find({})).toMatchObject({ gameServerName });
  expect(await find({ gameServerState: "Allocated" })).toMatchObject({ gameServerName });
  expect(await find({})).toMatchObject({ reason: expect.stringMatching(/Allocated, not Ready: add gameServerState/) });
  expect((await find({ gameServerState: "Allocated", matchLabels: { [FLEET_LABEL]: "lobby" } })).state).toBe(
    "UnAllocated",
  );
  expect((await find({ gameServerName: "nobody" })).state).toBe("UnAllocated");
  expect((await ask({ gameServerName: "nobody" })).reason).toContain("none is named nobody");
  await expect(find({ gameServerName: "" })).rejects.toMatchObject({ field: "selectors[0].gameServerName" });
  expect(world.census("arena")).toEqual({ Allocated: 1, Ready: 2 });
});

test("a drain closes its host's matches, and uncordon reopens those alone", async () => {
  const { world, ask, match, record, closedFor, drain } = await start(2, { hosts: 1 });
  const [open, closed] = [await match(), await match(CLOSE)];
  await drain(record(open).data.host!, true);
  await world.restartControlPlane();
  await world.advance(3000);
  expect(closedFor(open)).toEqual(["true", "true"]);
  expect((await ask(withRoom(1))).reason).toContain("2 closed to new players");

  await drain(record(open).data.host!, false);
  expect([closedFor(open), closedFor(closed)]).toEqual([
    [undefined, undefined],
    ["true", "true"],
  ]);
  expect((await ask(withRoom(1))).gameServerName).toBe(open);
});

test("after undo --now an autoscaler counts none of the barred room, and only a name finds those matches", async () => {
  const { world, release, ask, match, closedFor, autoscale } = await start(3);
  await release("game:2");
  await world.advance(5000);
  const barred = [await match({ metadata: { labels: { mode: "duel" } } }), await match(), await match()];
  await autoscale();
  expect(world.census()).toEqual({ Allocated: 3 });

  await world.ask(world.get("Fleet", "arena")!, { type: "fleet.verb", writeId: "w", verb: "undo", now: true });
  await world.untilCensus({ Allocated: 3, Ready: 2 });
  await world.advance(1000);
  const { message } = world.get("FleetAutoscaler", "arena")!.data.status;
  expect(message).toContain("16 of 40 free (without 21 in matches that nobody can join)");
  expect(closedFor(barred[0]!)).toEqual(["true", "true"]);
  expect((await ask({ gameServerState: "Allocated", matchLabels: { mode: "duel" } })).state).toBe("UnAllocated");
  expect((await ask({ gameServerState: "Allocated", gameServerName: barred[0] })).gameServerName).toBe(barred[0]);
});

test.each(["dies", "is drained", "has its matches closed"])(
  "an autoscaler makes room when a host %s",
  async (event) => {
    const { world, ask, match, record, drain, autoscale } = await start(3);
    const names = [await match(), await match(), await match()];
    await autoscale();
    const host = record(names[0]!).data.host!;
    expect([world.census(), world.servers({ host }).length]).toEqual([{ Allocated: 3 }, 3]);

    if (event === "dies") world.killAgent(host);
    else if (event === "is drained") await drain(host, true);
    else for (const gameServerName of names) await ask({ gameServerState: "Allocated", gameServerName }, CLOSE);
    await world.untilCensus({ Allocated: 3, Ready: 2 }, "arena", 10_000);

    if (event === "dies") world.startHost(host);
    else if (event === "is drained") await drain(host, false);
    else return;
    await world.untilCensus({ Allocated: 3 }, "arena", 10_000);
  },
);

test("allocationOverflow can close the matches of a build that has been replaced", async () => {
  const { world, release, ask, match } = await start(2, { spec: { allocationOverflow: CLOSE.metadata } });
  const old = await match();
  expect((await ask(withRoom(1))).gameServerName).toBe(old);
  await release("game:2");
  await world.advance(5000);
  expect((await ask(withRoom(1))).reason).toContain("1 closed to new players");
});

test("the seats of a preview's match are no room for players, not even after the promotion", async () => {
  const spec = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } };
  const { world, release, ask, match, closedFor, autoscale } = await start(2, { spec });
  await autoscale();
  await release("game:2");
  await world.untilCensus({ Ready: 4 });
  const inPreview = { matchLabels: { [ROLE_LABEL]: "preview" } };
  const tested = await match({}, inPreview);
  await world.advance(5000);
  expect(world.servers({ set: world.get("Fleet", "arena")!.data.active, state: "Ready" })).toHaveLength(2);
  expect((await ask({ ...withRoom(1), ...inPreview })).gameServerName).toBe(tested);

  await world.ask(world.get("Fleet", "arena")!, { type: "fleet.verb", writeId: "w", verb: "promote" });
  await world.advance(5000);
  expect(world.get("Fleet", "arena")!.data.status.activeRevision).toBe(2);
  expect(closedFor(tested)).toEqual(["true", "true"]);
  expect((await ask(withRoom(1))).reason).toContain("1 closed to new players");
});

test("a webhook is told that a closed match is full", async () => {
  const told: any[] = [];
  const http = ({ body }: any) => (told.push(JSON.parse(body).request.status), { status: 200, body: "{}" });
  const { world, match, autoscale } = await start(2, { http });
  await match(CLOSE);
  await world.advance(1000);
  await autoscale({ type: "Webhook", webhook: { url: "http://127.0.0.1/scale" } });
  expect(told[0].counters.seats).toEqual({ count: 8, capacity: 16, allocatedCount: 8, allocatedCapacity: 8 });
  expect(world.get("Fleet", "arena")!.data.status.counters!.seats!.count).toBe(1);
});

test("why says what closed a match", async () => {
  const { world, match, record, drain, release } = await start(2);
  function why(name: string): string {
    const facts: Facts = {
      now: world.clock.now(),
      get: (kind, namespace, each) => world.get(kind, each, namespace),
      list: (kind) => world.all(kind),
      outageOf: () => undefined,
      eventsAbout: () => [],
    };
    const { code, message } = explain(record(name), facts)!.causes[0]!;
    return `${code}: ${message}`;
  }
  expect(why(await match(CLOSE))).toMatch(/^Closed: .* the label stadion.dev\/closed/);
  await release("game:2");
  await world.advance(3000);
  const name = await match();
  const host = record(name).data.host!;
  await drain(host, true);
  expect(why(name)).toMatch(new RegExp(`^Closed: .* ${host} is draining`));
  await drain(host, false);
  expect(why(name)).toMatch(/^AllIsWell/);
  await world.ask(world.get("Fleet", "arena")!, {
    type: "fleet.verb",
    writeId: world.newUid(),
    verb: "undo",
    now: true,
  });
  expect(why(name)).toMatch(/^Closed: .* took back revision 2/);
});
