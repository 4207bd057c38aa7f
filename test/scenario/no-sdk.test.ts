/** What the control plane makes of a keeper's word about a game with no SDK. */
import { expect, test } from "vitest";
import { explain, type Facts } from "../../actors/explain/index.js";
import { HOOK_FAILED, HOOK_RUNNING, PROBE_FAILING, PROBE_NOT_PASSED, PROBE_SKIPPED } from "../../protocol/words.js";
import { SimulatedRuntime } from "../../services/host/agent/index.js";
import { fleet, World } from "../support/world.js";

const probe = { query: { type: "quake3" }, endWhenEmptySeconds: 120 };

function why(world: World, kind: "Fleet" | "GameServer", name: string) {
  const facts = {
    now: world.clock.now(),
    get: (of, _namespace, called) => world.get(of, called),
    list: (of) => world.all(of),
    eventsAbout: () => [],
    outageOf: () => undefined,
  } as Facts;
  return explain({ kind, namespace: "default", name, pool: "arena" }, facts)!.causes;
}

async function start(readyMs = 0) {
  const world = await World.start({
    newRuntime: (clock) => new SimulatedRuntime(clock, { behaviours: () => ({ readyMs }) }),
  });
  const ended: any[] = [];
  world.journal.listeners.push(({ changes }) => {
    for (const { kind, data } of changes as any[])
      if (kind === "PendingMatch" && data) ended.push(data.entry.match.status);
  });
  await world.apply(fleet("arena", 1, { server: { probe } }));
  await world.untilCensus({ [readyMs ? "Scheduled" : "Ready"]: 1 });
  const { name, data } = world.servers()[0]!;
  const { uid } = data.meta;
  const { runtime } = world.hosts.get("host-0")!;
  return {
    world,
    name,
    ended,
    record: () => world.get("GameServer", name),
    count: (count: number, capacity?: number) => runtime.call(uid, { call: "playerCount", count, capacity }),
    endEmpty: (wasJoined = true) => runtime.call(uid, { call: "endEmpty", seconds: 120, wasJoined }),
    async note(note: string) {
      runtime["change"](runtime.find(uid)!, { note });
      await world.advance(500);
    },
    async allocate(request = {}) {
      await world.allocate("arena", request);
      await world.advance(100);
    },
  };
}

test("a query's count is the server's and its fleet's, and never passes the capacity", async () => {
  const { world, count, record } = await start();
  count(3, 8);
  await world.advance(2000);
  expect(record()!.data.players).toEqual({ count: 3, capacity: 8, ids: [] });
  expect(world.all("GameServerSet")[0]!.data.status.players).toEqual({ count: 3, capacity: 8 });
  count(9);
  await world.advance(100);
  expect(record()!.data.players).toMatchObject({ count: 9, capacity: 9 });
});

test.each([
  [true, "the match had no player for 120 s (probe.endWhenEmptySeconds)"],
  [false, "no player joined the match in 120 s (probe.endWhenEmptySeconds)"],
])("an empty match is Finished, says why, and its server is replaced", async (wasJoined, message) => {
  const { world, allocate, endEmpty, ended, record } = await start();
  await allocate();
  endEmpty(wasJoined);
  await world.advance(2000);
  expect([ended, record()]).toEqual([[expect.objectContaining({ outcome: "Finished", message })], undefined]);
  await world.untilCensus({ Ready: 1 });
});

test("only a match is ended for being empty", async () => {
  const { world, endEmpty, record } = await start();
  endEmpty();
  await world.advance(1000);
  expect(record()).toMatchObject({ state: "Ready", data: { lastStep: 2 } });
});

test.each(["was joined", "got players"])("a match that %s while its end was on its way plays on", async (what) => {
  const { world, allocate, endEmpty, count, record, ended } = await start();
  await allocate();
  world.killAgent("host-0");
  endEmpty();
  if (what === "got players") count(2);
  else await allocate({ selectors: [{ gameServerState: "Allocated" }] });
  world.startHost("host-0");
  await world.advance(3000);
  expect([record()!.state, record()!.data.lastStep, ended]).toEqual(["Allocated", what === "got players" ? 3 : 2, []]);
});

test("a probe that never passes says what it saw, and its server is replaced after ten minutes", async () => {
  const { world, note, record } = await start(Infinity);
  expect(why(world, "Fleet", "arena")[0]).toMatchObject({
    code: "Starting",
    message: expect.stringContaining("not passed spec.probe"),
  });
  await note(`${PROBE_NOT_PASSED}: it did not answer`);
  expect(why(world, "Fleet", "arena")[0]!.message).toContain("At the last try: it did not answer.");
  await world.advance(595_000);
  expect(record()!.state).toBe("Scheduled");
  await world.advance(6000);
  const { message, nextStep } = why(world, "Fleet", "arena").find(({ code }) => code === "NeverReady")!;
  expect(message).toContain("its probe did not pass within lifetime.startupSeconds (600): it did not answer");
  expect(nextStep).toContain("Check that spec.probe fits the game");
});

test("a match is not called well while its probe or its onAllocate is not", async () => {
  const { world, allocate, note, name } = await start();
  await allocate();
  expect(why(world, "GameServer", name)[0]!.message).toContain("until the game exits, or has had no player for 120 s");
  const codes = {
    [PROBE_FAILING]: "ProbeFails",
    [PROBE_SKIPPED]: "ProbeFails",
    [HOOK_RUNNING]: "Waiting",
    [HOOK_FAILED]: "OnAllocateFails",
  };
  for (const [opening, code] of Object.entries(codes)) {
    await note(`a field is ignored; ${opening}: so it goes`);
    expect(why(world, "GameServer", name)).toMatchObject([
      { code, message: `${opening.replace("its", "Its")}: so it goes.` },
    ]);
  }
});

test("a fleet is not called well while a probe or an onAllocate of its servers fails", async () => {
  const { world, allocate, note, name } = await start();
  await note(`${PROBE_FAILING}: no answer`);
  expect(why(world, "Fleet", "arena")).toMatchObject([
    { code: "ProbeFails", message: `spec.probe does not pass on 1 server. ${name}: Its probe is failing: no answer.` },
  ]);
  await allocate();
  await note(`${HOOK_FAILED} for allocation 1: no map`);
  expect(why(world, "Fleet", "arena").at(-1)).toMatchObject({
    code: "OnAllocateFails",
    message: `onAllocate has failed on 1 server. ${name}: onAllocate failed for allocation 1: no map.`,
  });
});
