/** `waitLoadedSeconds`, by each way that a request can come. */
import { describe, expect, test } from "vitest";
import { FLEET_LABEL, parseAllocationRequest } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import { LoadWaits } from "../../services/lib/bus/index.js";
import { Callers } from "../simulation/callers.js";
import { fleet, World } from "../support/world.js";
import { Process, VirtualClock } from "../support/world/clock.js";

const LOADED = { call: "annotation", key: "agones.dev/sdk-loaded", value: "dust" } as const;
const HOOKED = { onAllocate: { command: ["./load"] } };
const ARENA = { selectors: [{ matchLabels: { [FLEET_LABEL]: "arena" } }] };

type Ask = (world: World, callers: Callers, body: object) => Promise<any>;
const ROUTES: Record<string, Ask> = {
  "the fleet's subject": (world, _callers, body) =>
    world.request(subjects.allocateFromFleet("default", "arena"), body, 60_000),
  "the namespace's subject": (world, _callers, body) =>
    world.request(subjects.allocateInNamespace("default"), body, 60_000),
  "a gateway": (_world, { gateways }, body) =>
    gateways.get("gateway-0")!.allocate((parseAllocationRequest({ ...ARENA, ...body }) as any).request),
  "the typed client": (_world, { client }, body) => client.allocate({ fleet: "arena", ...body }),
  "the typed client's search": (_world, { client }, body) => client.allocate(body),
};

async function start(route: string, server?: object) {
  const world = await World.start();
  await world.apply(fleet("arena", 1, { server }));
  await world.untilCensus({ Ready: 1 });
  const callers = new Callers(world, 1);
  const { runtime, process } = world.hosts.get("host-0")!;
  const { uid } = world.servers()[0]!.data.meta;
  const ask = (body: object) => {
    const askedAt = world.clock.now();
    return ROUTES[route]!(world, callers, { requestId: "one", ...body }).then((answer) => ({
      ...answer,
      seconds: Math.round((world.clock.now() - askedAt) / 1000),
    }));
  };
  return { world, ask, runtime, uid, process, call: (call: any) => runtime.call(uid, call) };
}

describe.each(Object.keys(ROUTES))("through %s", (route) => {
  test("the answer comes once the game has loaded, and a repeat says only what it asks for", async () => {
    const { world, ask, call } = await start(route);
    const answer = ask({ waitLoadedSeconds: 30 });
    await world.advance(7000);
    call(LOADED);
    const { matchName, ...first } = await world.settle(answer);
    expect(first).toMatchObject({ state: "Allocated", loaded: true, seconds: 7 });
    expect(await world.settle(ask({ waitLoadedSeconds: 0 }))).toMatchObject({ matchName, loaded: true, seconds: 0 });
    expect(await world.settle(ask({}))).not.toHaveProperty("loaded");
  });

  test("an annotation from an earlier match, or from before the game heard of this one, does not count", async () => {
    const { world, ask, call, process } = await start(route);
    await world.settle(ask({ requestId: "earlier" }));
    await world.advance(100);
    call(LOADED);
    call({ call: "ready" });
    await world.untilCensus({ Ready: 1 });
    process.isCutOff = true;
    call(LOADED);
    const answer = ask({ waitLoadedSeconds: 8 });
    await world.advance(500);
    process.isCutOff = false;
    expect(await world.settle(answer)).toMatchObject({ state: "Allocated", loaded: false, seconds: 8 });
  });

  test("with onAllocate, each join waits for its own command, and learns at once that it failed", async () => {
    const { world, ask, call } = await start(route, HOOKED);
    const selectors = [{ ...ARENA.selectors[0], gameServerState: "Allocated" }];
    const join = (requestId: string) => ask({ requestId, selectors, waitLoadedSeconds: 30 });
    const answers = [ask({ waitLoadedSeconds: 30 })];
    await world.advance(1000);
    // From a game that has the SDK too.
    call(LOADED);
    answers.push(join("two"));
    await world.advance(1000);
    answers.push(join("three"));
    for (const allocations of [1, 2, 3]) {
      await world.advance(4000);
      call({ call: "hookEnded", allocations, failed: allocations === 2 });
      if (allocations === 1) call(LOADED);
    }
    expect(await world.settle(Promise.all(answers))).toMatchObject([
      { loaded: true, seconds: 6 },
      { loaded: false, seconds: 9 },
      { loaded: true, seconds: 12 },
    ]);
    expect(await world.settle(join("two"))).toMatchObject({ loaded: false, seconds: 0 });
  });

  test("a match that ends is not waited for", async () => {
    const { world, ask, runtime, uid } = await start(route);
    const answer = ask({ waitLoadedSeconds: 30 });
    await world.advance(4000);
    runtime.exit(uid, 1);
    expect(await world.settle(answer)).toMatchObject({ state: "Allocated", loaded: false, seconds: 4 });
    expect(await world.settle(ask({ waitLoadedSeconds: 30 }))).toMatchObject({ loaded: false, seconds: 0 });
  });

  test("the wait counts from the grant, and a refusal does not wait", async () => {
    const { world, ask, call } = await start(route);
    await world.settle(ask({ requestId: "earlier" }));
    expect(await world.settle(ask({ waitLoadedSeconds: 9 }))).toMatchObject({ state: "UnAllocated", seconds: 0 });
    const answer = ask({ waitSeconds: 20, waitLoadedSeconds: 5 });
    await world.advance(6000);
    call({ call: "ready" });
    expect(await world.settle(answer)).toMatchObject({ state: "Allocated", loaded: false, seconds: 11 });
  });
});

test.each(["a gateway", "the typed client"])("through %s the wait outlasts a supervisor", async (route) => {
  const { world, ask, call } = await start(route);
  const answer = ask({ waitLoadedSeconds: 60 });
  await world.advance(1000);
  await world.restartControlPlane();
  call(LOADED);
  const { loaded, seconds } = await world.settle(answer);
  expect([loaded, seconds < 10, world.census()]).toEqual([true, true, { Allocated: 1 }]);
});

test.each(["before", "during"])("a match is still loaded after a backup from %s it is restored", async (when) => {
  const { world, ask, call } = await start("a gateway");
  let restore = world.journal.backUp();
  await world.settle(ask({}));
  if (when === "during") restore = world.journal.backUp();
  await world.advance(100);
  call(LOADED);
  await world.advance(100);
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.advance(10_000);
  const join = { requestId: "two", selectors: [{ gameServerState: "Allocated" }], waitLoadedSeconds: 30 };
  expect(await world.settle(ask(join))).toMatchObject({ loaded: true, seconds: 0 });
});

test("past the bound a fleet that holds many waits is refused, a large grant counts as several, and each is released", () => {
  const waits = new LoadWaits(new Process("p", new VirtualClock()), 100);
  const answers: any[] = [];
  const hold = (group: string, isAnonymous: boolean, address = "") => {
    const grant = { state: "Allocated", gameServerName: "s", matchName: "s-00000001", address } as const;
    waits.hold({ namespace: "n", group, grant, milliseconds: 1000, isAnonymous }, (reply) => answers.push(reply));
  };
  hold("busy", false, "x".repeat(100 * 4096));
  hold("quiet", true);
  expect([waits.refuses("busy"), waits.refuses("quiet")]).toEqual([true, false]);
  waits.interrupt();
  expect(answers).toMatchObject([{ error: { code: "Unavailable" } }, { state: "Allocated", loaded: false }]);
  expect([waits.isEmpty, waits.refuses("busy")]).toEqual([true, false]);
});
