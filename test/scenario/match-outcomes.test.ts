import { expect, test } from "vitest";
import { decode, encode } from "../../protocol/codec.js";
import { parseMatchName } from "../../protocol/match-names.js";
import type { Message } from "../../protocol/messages/index.js";
import { subjects } from "../../protocol/subjects.js";
import { resourceOf } from "../../protocol/views/resource.js";
import { runningMatchOf } from "../../protocol/views/match.js";
import { fleet, World } from "../support/world.js";

const JOIN = { selectors: [{ gameServerState: "Allocated" }] };
const DEADLINE = "stadion.dev/drain-deadline";

/** One match, and every entry that the shards commit for the history. */
async function play(server: object = {}) {
  const world = await World.start();
  const entries = new Map<string, any>();
  world.journal.listeners.push(({ changes }) => {
    for (const { kind, name, data } of changes as any[])
      if (kind === "PendingMatch" && data) entries.set(name, data.entry);
  });
  await world.apply(fleet("arena", 1, { server: { counters: { seats: { capacity: 9 } }, ...server } }));
  await world.untilCensus({ Ready: 1 });
  const grant = await world.allocate("arena", { requestId: "match-8841", metadata: { labels: { map: "dust" } } });
  await world.advance(100);
  const record = () => world.get("GameServer", grant.gameServerName)!;
  const { uid } = record().data.meta;
  const host = () => world.hosts.get("host-0")!;
  const { runtime } = host();
  const write = (message: object) => world.ask(record(), { writeId: world.newUid(), by: "ana", ...message } as Message);
  return {
    world,
    grant,
    record,
    uid,
    runtime,
    host,
    entries,
    write,
    call: (call: any) => runtime.call(uid, call),
    end: (name: string) => write({ type: "match.end", matchId: parseMatchName(name)!.id }),
    setState: (state: string) => write({ type: "api.update", uid, version: record().version, meta: {}, state }),
    remove: (of: any) => world.ask(of, { type: "api.delete", writeId: "w", uid: of.data.meta.uid, by: "ana" }),
    drain: (spec: object) =>
      world.settle(
        world.sendApply({ apiVersion: "stadion.dev/v1alpha1", kind: "Host", metadata: { name: "host-0" }, spec }),
      ),
    inSeconds: (seconds: number) => new Date(world.clock.now() + seconds * 1000).toISOString(),
    ended: () => [...entries.values()].flatMap(({ match }) => match ?? []),
    outcomes: () => [...entries.values()].flatMap(({ match }) => match?.status.outcome ?? []),
  };
}

function rewrite(world: World, subject: string, change: (body: any) => void): void {
  world.network.intercept = (message) => {
    if (message.subject !== subject) return;
    const body = decode(message.data);
    change(body);
    message.data = encode(body);
  };
}

type Played = Awaited<ReturnType<typeof play>>;

test.each<[string, (match: Played) => unknown, string, RegExp, number?]>([
  [
    "an exit that the rest of its server outlasts",
    ({ call }) => call({ call: "shutdown", exited: true }),
    "Finished",
    /exited with code 0/,
    0,
  ],
  ["Shutdown()", ({ call }) => call({ call: "shutdown" }), "Finished", /called Shutdown/],
  ["Ready()", ({ call }) => call({ call: "ready" }), "Finished", /called Ready/],
  ["Reserve()", ({ call }) => call({ call: "reserve", seconds: 5 }), "Finished", /called Reserve/],
  ["an exit with 0", ({ runtime, uid }) => runtime.exit(uid, 0), "Finished", /code 0/, 0],
  ["an exit with 3", ({ runtime, uid }) => runtime.exit(uid, 3), "Crashed", /code 3/, 3],
  ["a hang", ({ runtime, uid }) => runtime.fail(uid), "Unhealthy", /Health/],
  ["its memory limit", ({ runtime, uid }) => runtime.fail(uid, { code: "OOMKilled", message: "m" }), "OOMKilled", /m/],
  [
    "its storage limit",
    ({ runtime, uid }) => runtime.fail(uid, { code: "StorageLimitExceeded", message: "s" }),
    "Expired",
    /s/,
  ],
  ["its lifetime", ({ world }) => world.advance(500_000), "Expired", /limit of 500 s/],
  ["end", ({ end, grant }) => end(grant.matchName), "Ended", /^ana ended it$/],
  ["a write of Ready", ({ setState }) => setState("Ready"), "Ended", /^ana set .* to Ready$/],
  ["a write of Unhealthy", ({ setState }) => setState("Unhealthy"), "Ended", /^ana set .* to Unhealthy$/],
  ["a write of Shutdown", ({ setState }) => setState("Shutdown"), "Ended", /^ana set .* to Shutdown$/],
  ["a delete of its server", ({ remove, record }) => remove(record()), "Ended", /^ana deleted its server$/],
  [
    "a delete of its set",
    ({ remove, world }) => remove(world.all("GameServerSet")[0]),
    "Ended",
    /set was deleted by ana/,
  ],
  ["a delete of its fleet", ({ remove, world }) => remove(world.all("Fleet")[0]), "Ended", /Fleet was deleted by ana/],
  [
    "a drain's deadline",
    ({ drain, inSeconds }) => drain({ drain: true, drainDeadline: inSeconds(5) }),
    "Drained",
    /host-0/,
  ],
  ["a reboot", ({ world, runtime }) => (runtime.reboot(), world.startHost("host-0")), "HostLost", /host/],
  ["a long silence", ({ world }) => (world.killAgent("host-0"), world.advance(400_000)), "HostLost", /silent/],
  [
    "a delete of its host",
    async ({ world, remove }) => {
      world.killAgent("host-0");
      await world.advance(10_000);
      await remove(world.get("Host", "host-0"));
    },
    "HostLost",
    /host-0 went silent, and was deleted/,
  ],
])("a match that ends by %s has one record", async (_name, finish, outcome, message, exitCode) => {
  const match = await play({ lifetime: { allocatedSeconds: 500 } });
  const { world, grant } = match;
  match.call({ call: "updateCounter", name: "seats", count: 4 });
  await world.advance(100);
  await finish(match);
  await world.advance(10_000);
  await world.restartControlPlane();
  await world.advance(10_000);

  expect(match.ended()).toHaveLength(1);
  const [{ metadata, status }] = match.ended();
  expect(metadata).toMatchObject({ name: grant.matchName, namespace: "default", labels: { map: "dust" } });
  expect(status).toMatchObject({
    outcome,
    message: expect.stringMatching(message),
    fleet: "arena",
    revision: 1,
    gameServerName: grant.gameServerName,
    nodeName: "host-0",
    requestIds: ["match-8841"],
    allocations: 1,
    counters: { seats: { count: 4, capacity: 9 } },
  });
  expect(status.exitCode).toBe(exitCode);
  expect(status.endedAt > status.startedAt).toBe(true);
});

test("each stay in Allocated has a name of its own, however it began, also within one millisecond", async () => {
  const { world, grant, call, setState, ended } = await play();
  for (const name of ["ready", "allocate", "allocate", "ready", "allocate", "ready"]) call({ call: name });
  await world.advance(100);
  await setState("Allocated");
  await setState("Shutdown");
  expect(new Set(ended().map(({ metadata }) => metadata.name)).size).toBe(4);
  expect(ended()[0].metadata.name).toBe(grant.matchName);
  expect(ended().map(({ status }) => [status.allocations, ...status.requestIds])).toEqual([
    [1, "match-8841"],
    [1],
    [1],
    [1],
  ]);
});

test("later allocations join the match, and the history gets every id that it does not show", async () => {
  const { world, grant, call, record, entries, ended } = await play();
  const ids = Array.from({ length: 144 }, (_none, index) => `join-${index}`);
  for (const requestId of ids)
    expect((await world.allocate("arena", { requestId, ...JOIN })).matchName).toBe(grant.matchName);
  expect(await world.allocate("arena", { requestId: "match-8841" })).toEqual(grant);
  expect(record().data.match!.requestIds).toHaveLength(105);
  call({ call: "updateCounter", name: "seats", count: 1 });
  call({ call: "shutdown" });
  await world.advance(1000);
  expect(ended()[0].status).toMatchObject({ allocations: 145, requestIds: ["match-8841", ...ids.slice(0, 99)] });
  expect([...entries.values()].flatMap(({ requestIds }) => requestIds ?? [])).toEqual(ids.slice(99));
});

test("end is in the audit log, once", async () => {
  const { world, grant, end } = await play();
  await end(grant.matchName);
  await world.advance(1000);
  expect(world.history.entries.audit).toMatchObject([
    { audit: { by: "ana", verb: "end", kind: "Match", name: grant.matchName } },
  ]);
});

test("end leaves a later match on the same server alone", async () => {
  const { world, grant, call, end, record, outcomes } = await play();
  call({ call: "ready" });
  await world.untilCensus({ Ready: 1 });
  const later = await world.allocate("arena");
  expect(later.gameServerName).toBe(grant.gameServerName);
  expect((await end(grant.matchName)).error.code).toBe("NotApplicable");
  expect(record().state).toBe("Allocated");
  expect(outcomes()).toEqual(["Finished"]);
});

test.each(["ready", "reserve"])(
  "also one that the game began after %s, which the cluster has yet to hear of",
  async (step) => {
    const { world, grant, call, end, record, host, runtime, uid, outcomes } = await play();
    host().process.isCutOff = true;
    call({ call: step, seconds: 0 });
    call({ call: "allocate" });
    await end(grant.matchName);
    host().process.isCutOff = false;
    await world.advance(10_000);
    expect([record().state, runtime.find(uid)!.facts.phase]).toEqual(["Allocated", "running"]);
    expect(runningMatchOf(record(), world.all("GameServerSet")[0])!.metadata.name).not.toBe(grant.matchName);
    expect(outcomes()).toEqual(["Ended"]);
  },
);

test.each<[string, (match: Played) => unknown, string[]]>([
  ["plays on", () => {}, ["HostLost", "Finished"]],
  ["has crashed", ({ runtime, uid }) => runtime.exit(uid, 3), ["HostLost", "Crashed"]],
  ["went with a reboot", ({ runtime }) => runtime.reboot(), ["HostLost"]],
  ["was deleted", ({ remove, record }) => remove(record()), ["HostLost"]],
  [
    "plays on, though the host was deleted",
    ({ remove, world }) => remove(world.get("Host", "host-0")),
    ["HostLost", "Finished"],
  ],
])("when a lost host returns and its game %s, the record is true", async (_name, meanwhile, outcomes) => {
  const match = await play();
  const { world, grant, entries } = match;
  world.killAgent("host-0");
  await world.advance(400_000);
  expect(runningMatchOf(match.record(), undefined)).toBeUndefined();
  await meanwhile(match);
  await world.advance(5000);
  world.startHost("host-0");
  await world.advance(10_000);
  match.call({ call: "shutdown" });
  await world.advance(5000);
  expect(match.outcomes()).toEqual(outcomes);
  for (const entry of entries.values()) expect(entry).toMatchObject({ match: { metadata: { name: grant.matchName } } });
  for (const entry of [...entries.values()].slice(1)) expect(entry.corrects).toBe(true);
});

test("after a restore a match keeps its name, and no name is given twice", async () => {
  const { world, grant, call, record, ended } = await play();
  const restore = world.journal.backUp();
  call({ call: "ready" });
  await world.untilCensus({ Ready: 1 });
  const second = await world.allocate("arena");
  await world.advance(100);
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.advance(10_000);
  expect(record().data.match!.id).toBe(parseMatchName(second.matchName)!.id);
  call({ call: "ready" });
  await world.untilCensus({ Ready: 1 });
  expect([grant.matchName, second.matchName]).not.toContain((await world.allocate("arena")).matchName);
  expect(ended().map(({ metadata }) => metadata.name)).toEqual([grant.matchName, second.matchName]);
});

test("every game sees a drain's deadline at once, and at that time the host is emptied", async () => {
  const { world, drain, inSeconds, runtime, outcomes } = await play();
  await world.apply({
    apiVersion: "agones.dev/v1",
    kind: "GameServer",
    metadata: { name: "free" },
    spec: fleet("f", 1).spec.template.spec,
  });
  await world.untilCensus({ Allocated: 1, Ready: 1 });
  const drainDeadline = inSeconds(60);
  await drain({ drain: true, drainDeadline });
  await world.advance(1000);
  expect(runtime.running().map(({ view }) => view.annotations[DEADLINE])).toEqual([drainDeadline, drainDeadline]);
  await world.restartControlPlane();
  await world.until(() => runtime.running().length === 0, "the host to be empty");
  expect(world.clock.now()).toBeGreaterThanOrEqual(Date.parse(drainDeadline));
  expect(world.clock.now()).toBeLessThan(Date.parse(drainDeadline) + 1000);
  expect(outcomes()).toEqual(["Drained"]);
});

test("uncordon takes the deadline back, also while the host cannot hear it, and no later drain finds it", async () => {
  const { world, drain, inSeconds, runtime, uid, host, outcomes } = await play();
  const drainDeadline = inSeconds(2);
  await drain({ drain: true, drainDeadline });
  await world.advance(1000);
  // Its heartbeats go on showing the deadline.
  rewrite(world, subjects.toHost("host-0", "commands"), (batch) => {
    batch.commands = batch.commands.filter(({ type }: any) => type !== "configure");
  });
  await drain({ drain: false, drainDeadline });
  await world.advance(4000);
  expect(runtime.find(uid)!.view.annotations[DEADLINE]).toBe(drainDeadline);
  world.network.intercept = undefined;
  await world.advance(3000);
  expect(runtime.find(uid)!.view.annotations[DEADLINE]).toBeUndefined();
  expect((resourceOf(world.get("Host", host().name)!) as any).spec.drainDeadline).toBeUndefined();
  expect(outcomes()).toEqual([]);
});

test("a deadline needs a drain", async () => {
  const { drain, inSeconds } = await play();
  expect((await drain({ drainDeadline: inSeconds(5) })).error).toMatchObject({ field: "spec.drainDeadline" });
});

test("a host whose agent is of the previous release refuses a deadline, and does not ignore it", async () => {
  const { world, drain, inSeconds } = await play();
  rewrite(world, subjects.fromHost("host-0", "heartbeat"), (heartbeat) => delete heartbeat.addedLabels);
  await world.advance(3000);
  expect((await drain({ drain: true, drainDeadline: inSeconds(5) })).error.message).toContain("upgrade it");
});
