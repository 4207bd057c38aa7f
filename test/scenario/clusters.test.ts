/** Allocation across two clusters, on the virtual clock. */
import { describe, expect, test } from "vitest";
import { DEBT_KEPT_MS } from "../../protocol/records/index.js";
import type { AllocateOptions } from "../../services/client/index.js";
import { policy, TwoClusters, type Cluster, type Fate } from "../support/two-clusters.js";
import { fleet } from "../support/world.js";

const SERVER = { counters: { seats: { capacity: 4 } }, lists: { guests: { capacity: 4 } } };
const ACROSS = { multiClusterSetting: { enabled: true } };
const JOINING = { selectors: [{ gameServerState: "Allocated" as const }, {}] };
const seat = (guest: string) => ({
  counters: { seats: { action: "Increment" as const, amount: 1 } },
  lists: { guests: { addValues: [guest] } },
});

/** Both clusters prefer b. */
async function start({ inA = 2, inB = 2, rememberMs = 600_000 } = {}) {
  const two = new TwoClusters(() => ({ shards: 2, settings: { rememberMs } }));
  const { a, b } = two;
  for (const [{ name, world }, replicas] of [
    [a, inA],
    [b, inB],
  ] as const) {
    await world.until(() => world.isReady, "the cluster");
    await world.apply(fleet("arena", replicas, { server: SERVER }));
    await world.apply(policy("b", 1, { isLocal: name === "b" }));
    await world.apply(policy("a", 2, { isLocal: name === "a" }));
    await world.until(() => world.servers({ state: "Ready" }).length === replicas, "servers");
  }
  const ask = (at: Cluster, options: AllocateOptions): Promise<any> => at.world.settle(at.client.allocate(options));
  const held = (at: Cluster) => at.world.servers({ state: "Allocated" });
  /** What b is asked arrives, and nothing else gets through. */
  const silenceB = (fate: Fate = { losesAnswer: true }) => {
    two.fate = ({ to, kind }) => (to === "a" ? undefined : kind === "allocate" ? fate : { isLost: true });
  };
  const mend = async () => {
    two.fate = () => undefined;
    await a.world.until(() => two.isSettled, "every give-back");
    await two.advance(100);
  };
  return { two, a, b, ask, held, silenceB, mend };
}

describe.each([
  ["one fleet", { fleet: "arena" }],
  ["a search", {}],
])("a request for %s", (_name, scope) => {
  const match = { ...scope, ...ACROSS, requestId: "match" };

  test("goes by priority, repeats its answer, and moves on after a refusal", async () => {
    const { a, b, ask, held } = await start({ inA: 1, inB: 1 });
    const first = await ask(a, match);
    expect(first).toMatchObject({ source: "b:443", gameServerName: held(b)[0]!.name });
    expect(first).not.toHaveProperty("lentBy");
    expect(await ask(a, match)).toEqual(first);
    expect(await ask(a, { ...match, requestId: "second" })).toMatchObject({ source: "local" });
    expect((await ask(a, { ...match, requestId: "third" })).reason).toMatch(/^policy b: none of .*; policy a: none of/);
    expect(a.world.all("Debt")).toEqual([]);
  });

  test("leaves a silent cluster, skips it meanwhile, and gives its server back", async () => {
    const { two, a, b, ask, held, silenceB, mend } = await start();
    silenceB();
    const grant = await ask(a, match);
    expect([grant.source, held(b).length]).toEqual(["local", 1]);
    const asked = () => two.calls.filter(({ kind }) => kind === "allocate").length;
    expect([(await ask(a, { ...match, requestId: "next" })).source, asked()]).toEqual(["local", 1]);
    expect((await ask(a, { ...match, requestId: "last" })).reason).toContain(
      "policy b: it is skipped until it answers",
    );
    await a.world.restartControlPlane();
    await mend();
    expect([held(a).length, held(b).length]).toEqual([2, 0]);
    expect(await ask(a, match)).toEqual(grant);
    // The id is free again there, and does not lead to the match that was ended.
    const anew = await ask(b, { ...scope, requestId: "match" });
    expect(held(b).map(({ name }) => name)).toEqual([anew.gameServerName]);
  });

  test("takes nothing if it lands after its give-back", async () => {
    const { two, a, b, ask, held } = await start();
    two.fate = ({ kind }) => (kind === "allocate" ? { afterMs: 200_000 } : undefined);
    expect(await ask(a, match)).toMatchObject({ source: "local" });
    await a.world.until(() => two.isSettled, "the give-back", 5000);
    await two.advance(200_000);
    expect(held(b)).toEqual([]);
  });

  test("leaves the queue there when it is given back", async () => {
    const { two, a, b, ask, held } = await start({ inA: 0, inB: 0 });
    await a.world.delete("GameServerAllocationPolicy", "a");
    const abort = new AbortController();
    const waiting = ask(a, { ...match, waitSeconds: 60, signal: abort.signal }).catch(() => "withdrawn");
    two.clock.after(500, () => abort.abort());
    expect(await waiting).toBe("withdrawn");
    expect(b.world.all("Waiter")).toHaveLength(1);
    await a.world.until(() => b.world.all("Waiter").length === 0 && two.isSettled, "the wait to end", 2000);
    await b.world.apply(fleet("arena", 1, { server: SERVER }));
    await b.world.untilCensus({ Ready: 1 });
    expect(held(b)).toEqual([]);
  });

  test.each([
    ["with", ACROSS],
    ["without", {}],
  ])("keeps the server that its matchmaker got there itself, %s multiClusterSetting", async (_with, setting) => {
    const { a, b, ask, held, silenceB, mend } = await start({ inA: 0 });
    silenceB();
    expect(await ask(a, match)).toMatchObject({ state: "UnAllocated" });
    const [lent] = held(b);
    expect(await ask(b, { ...scope, ...setting, requestId: "match" })).toMatchObject({ gameServerName: lent!.name });
    await mend();
    expect(held(b).map(({ name }) => name)).toEqual([lent!.name]);
  });

  test("finds its server after a failover, though that cluster now prefers another", async () => {
    const { a, b, ask, held } = await start();
    await b.world.apply(policy("a", 0));
    const { matchName } = await ask(a, match);
    expect(await ask(b, match)).toMatchObject({ matchName, source: "local" });
    expect([held(a).length, held(b).length]).toEqual([0, 1]);
  });

  test("sent to both clusters at once is one match", async () => {
    const { a, b, held } = await start();
    const answers: any[] = await a.world.settle(Promise.all([a.client.allocate(match), b.client.allocate(match)]));
    expect(answers[0].matchName).toBe(answers[1].matchName);
    expect([held(a).length, held(b).length]).toEqual([0, 1]);
  });

  test("is one match when its supervisor dies after asking", async () => {
    const { a, b, held, mend } = await start();
    const answer = a.client.allocate(match);
    await a.world.until(() => held(b).length === 1, "the grant");
    await a.world.restartControlPlane();
    expect(await a.world.settle(answer)).toMatchObject({ gameServerName: held(b)[0]!.name });
    await mend();
    expect([held(a).length, held(b).length]).toEqual([0, 1]);
  });

  test("waits until any cluster has a server", async () => {
    const { two, a } = await start({ inA: 0, inB: 0 });
    const answer = a.client.allocate({ ...match, waitSeconds: 30 });
    await two.advance(5000);
    await a.world.apply(fleet("arena", 1, { server: SERVER }));
    expect(await a.world.settle(answer, 5000)).toMatchObject({ source: "local" });
    expect(two.calls.length).toBeLessThan(15);
  });
});

describe("a give-back", () => {
  const asGuest = (guest: string) => ({ fleet: "arena", requestId: guest, ...JOINING, ...seat(guest) });

  test.each([
    ["a join", true],
    ["the request that began a match", false],
  ])("of %s frees its seat, and the others play on", async (_name, isJoin) => {
    const { a, b, ask, held, silenceB, mend } = await start();
    if (isJoin) await ask(b, asGuest("ann"));
    silenceB();
    await ask(a, { ...asGuest("lost"), ...ACROSS });
    if (!isJoin) await ask(b, asGuest("ann"));
    expect(held(b)[0]!.data.counters).toMatchObject({ seats: { count: 2 } });
    await mend();
    expect(held(b).map(({ data }) => [data.counters!["seats"]!.count, data.lists!["guests"]!.values])).toEqual([
      [1, ["ann"]],
    ]);
  });

  test("ends a match once all of its allocations are given back", async () => {
    const { a, b, held, silenceB, mend } = await start();
    silenceB();
    await a.world.settle(
      Promise.all(["ann", "bo"].map((guest) => a.client.allocate({ ...asGuest(guest), ...ACROSS }))),
    );
    expect(held(b)[0]!.data.lists!["guests"]!.values).toHaveLength(2);
    await mend();
    expect(held(b)).toEqual([]);
  });

  test("leaves a value that a later request has added too, and a counter that the game has written", async () => {
    const { two, a, b, ask, held, silenceB, mend } = await start();
    silenceB();
    await ask(a, { ...asGuest("ann"), ...ACROSS });
    await ask(b, { ...asGuest("ann"), requestId: "ann again" });
    const server = held(b)[0]!;
    b.world.runtimeOf(server).call(server.data.meta.uid, { call: "updateCounter", name: "seats", count: 1 });
    await two.advance(100);
    await mend();
    expect(held(b)[0]!.data).toMatchObject({
      counters: { seats: { count: 1 } },
      lists: { guests: { values: ["ann"] } },
    });
  });

  test("never ends a later match on that server", async () => {
    const { a, b, ask, held, silenceB, mend } = await start({ inB: 1 });
    silenceB();
    await ask(a, { fleet: "arena", ...ACROSS });
    const server = held(b)[0]!;
    b.world.runtimeOf(server).call(server.data.meta.uid, { call: "ready" });
    await b.world.untilCensus({ Ready: 1 });
    await ask(b, { fleet: "arena" });
    await mend();
    expect(held(b).map(({ name }) => name)).toEqual([server.name]);
  });

  test("works after both clusters have forgotten the id, and spares what a caller received", async () => {
    const { two, a, b, ask, held, silenceB, mend } = await start({ inA: 0, rememberMs: 10_000 });
    silenceB();
    const requests = ["lost", "received"].map((requestId) => ({ fleet: "arena", requestId }));
    await a.world.settle(Promise.all(requests.map((each) => a.client.allocate({ ...each, ...ACROSS }))));
    const { gameServerName } = await ask(b, requests[1]!);
    await two.advance(130_000);
    await b.world.restartControlPlane();
    expect(held(b)).toHaveLength(2);
    await mend();
    expect(held(b).map(({ name }) => name)).toEqual([gameServerName]);
  });

  test.each(["its policy is deleted", "a day has passed"])("is written off with a warning once %s", async (cause) => {
    const { two, a, ask, silenceB } = await start();
    const events: any[] = [];
    a.world.journal.listeners.push((batch) => events.push(...(batch.events ?? [])));
    silenceB();
    await ask(a, { fleet: "arena", requestId: "match", ...ACROSS });
    if (cause.includes("policy")) await a.world.delete("GameServerAllocationPolicy", "b");
    else a.gateways.get("gateway-0")!.process.clockAheadMs = DEBT_KEPT_MS;
    await a.world.until(() => two.isSettled, "the write-off");
    expect(JSON.stringify(events)).toContain('A server may be left Allocated for request \\"match\\"');
  });
});

test("with no cluster in reach the answer is Busy, and a missing Secret is named", async () => {
  const { a, ask } = await start();
  await a.world.delete("GameServerAllocationPolicy", "a");
  const withSecret = policy("b", 1);
  withSecret.spec.connectionInfo.secretName = "to-b";
  await a.world.apply(withSecret);
  const message = expect.stringMatching(/no cluster answered: policy b: .*its Secret to-b does not exist/);
  await expect(ask(a, ACROSS)).rejects.toMatchObject({ code: "Busy", message });
  expect(a.world.all("Debt")).toHaveLength(1);
});

test("policySelector picks the policies, and having none is an error", async () => {
  const { a, ask } = await start();
  await a.world.apply(policy("a", 2, { isLocal: true, region: "eu" }));
  const selecting = (region: string) => ({
    multiClusterSetting: {
      enabled: true,
      policySelector: { matchLabels: { "topology.kubernetes.io/region": region } },
    },
  });
  expect(await ask(a, selecting("eu"))).toMatchObject({ source: "local", region: "eu" });
  await expect(ask(a, selecting("us"))).rejects.toMatchObject({
    code: "Invalid",
    field: "multiClusterSetting.policySelector",
  });
});

test("latencies order clusters ahead of their priorities", async () => {
  const { a, ask } = await start({ inA: 1 });
  await a.world.apply(policy("a", 2, { isLocal: true, region: "eu" }));
  await a.world.apply(policy("b", 1, { region: "us" }));
  const party = { fleet: "arena", ...ACROSS, latencies: { ann: { eu: 20, us: 120 } } };
  expect(await ask(a, party)).toMatchObject({ source: "local", region: "eu" });
  expect((await ask(a, { ...party, maxLatencyMs: 100 })).reason).toContain(
    'left out: region us (player "ann" has 120 ms',
  );
  expect(await ask(a, party)).toMatchObject({ source: "b:443", region: "us" });
});

test("a server's name and waitLoadedSeconds reach the other cluster", async () => {
  const { two, a, b, ask } = await start();
  const server = b.world.servers()[1]!;
  const annotate = { call: "annotation", key: "agones.dev/sdk-loaded", value: "yes" } as const;
  two.clock.after(1000, () => b.world.runtimeOf(server).call(server.data.meta.uid, annotate));
  const grant = await ask(a, { ...ACROSS, selectors: [{ gameServerName: server.name }], waitLoadedSeconds: 10 });
  expect(grant).toMatchObject({ gameServerName: server.name, loaded: true });
  expect(await ask(a, { ...ACROSS, waitLoadedSeconds: 1 })).toMatchObject({ state: "Allocated", loaded: false });
});
