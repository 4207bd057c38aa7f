import { expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { DRAIN_DEADLINE_ANNOTATION } from "../../protocol/resources/index.js";
import { timestampOf } from "../../protocol/views/metadata.js";
import { noticeOf } from "../../services/host/agent/core/spot-times.js";
import { firstCause } from "../simulation/checks/waits.js";
import { fleet, World } from "../support/world.js";

const HOST = { kind: "Host", namespace: "", name: "host-0" } as const;
const CREDENTIAL = { kind: "Credential", namespace: "", name: "host.host-0" } as const;

/** host-0 has one match, and host-1 has room. */
async function withMatch() {
  const world = await World.start();
  await world.ask(CREDENTIAL, { type: "api.create", writeId: world.newUid(), uid: world.newUid(), meta: {}, spec: {} });
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  const { gameServerName: match } = await world.allocate("arena");
  world.startHost("host-1");
  const host = () => world.get("Host", HOST.name);
  function patch(change: object): Promise<any> {
    const { version, data } = host()!;
    const write = { writeId: world.newUid(), uid: data.meta.uid, version, meta: {}, spec: { ...data.spec, ...change } };
    return world.ask(HOST, { type: "api.update", ...write });
  }
  return {
    ...{ world, match, host, patch },
    why: () => firstCause(world, HOST),
    credential: () => world.get("Credential", CREDENTIAL.name, ""),
    agentHasRetired: () => world.hosts.get(HOST.name)!.machine.content.isRetired === true,
    stateOfMatch: () => world.get("GameServer", match)?.state,
  };
}

test("one message retires a host once its match is over, with its agent and its credential", async () => {
  const { world, match, host, why, credential, agentHasRetired, stateOfMatch } = await withMatch();
  await world.ask(HOST, { type: "host.retire", uid: "of an earlier host" });
  expect(host()!.data.spec.retire).toBeUndefined();
  await world.ask(HOST, { type: "host.retire", uid: host()!.data.meta.uid });
  await world.advance(30_000);
  expect([stateOfMatch(), agentHasRetired()]).toEqual(["Allocated", false]);
  expect(why()?.message).toBe("It is being retired, and waits for 1 match to finish.");

  world.endMatch(match);
  await world.until(() => !host(), "the host to go", 15_000);
  expect([credential(), agentHasRetired()]).toEqual([undefined, true]);
  await world.advance(10_000);
  expect(host()).toBeUndefined();
  expect(world.servers({ host: "host-1", state: "Ready" })).toHaveLength(2);
});

test("uncordon calls a retirement off, until the agent has been told to stop", async () => {
  const { world, match, host, patch } = await withMatch();
  await patch({ retire: true });
  await world.advance(3000);
  await patch({ unschedulable: false, drain: false });
  world.endMatch(match);
  await world.advance(20_000);
  expect([host()!.state, host()!.data.spec]).toEqual(["Ready", { unschedulable: false, drain: false }]);

  await patch({ retire: true });
  await world.until(() => host()!.state === "Stopping", "it to stop");
  expect((await patch({ unschedulable: false, drain: false })).error.message).toContain("retired for good");
});

test("an agent's word that it was empty does not count for a later retirement", async () => {
  const { world, match, host, patch, agentHasRetired } = await withMatch();
  let late: any;
  world.network.intercept = ({ subject, data }) => {
    const heartbeat = subject.endsWith("host-0.heartbeat") && (decode(data) as any);
    if (heartbeat?.retirement?.waitsFor === "nothing") return Boolean((late = heartbeat));
  };
  await patch({ retire: true });
  world.endMatch(match);
  await world.until(() => late, "the agent to be empty");
  await patch({ unschedulable: false, drain: false });
  await patch({ retire: true });
  await world.ask(HOST, { type: "host.heard", heartbeat: late });
  expect([host()!.state, agentHasRetired()]).toEqual(["Ready", false]);
});

test.each([
  ["a user deletes it", (world: World) => world.delete("Host", HOST.name)],
  ["its machine is known to be gone", (world: World) => world.ask(HOST, { type: "host.retire", isGone: true })],
])("a silent host's retirement waits, and says why, until %s", async (_how, finish) => {
  const { world, host, patch, why, credential, stateOfMatch } = await withMatch();
  world.killAgent(HOST.name);
  await patch({ retire: true });
  await world.advance(40_000);
  expect(stateOfMatch()).toBe("Allocated");
  expect(why()?.message).toContain("silent: its 1 match may still be running");
  expect(why()?.nextStep).toContain("stadion delete host host-0");
  await finish(world);
  await world.until(() => !host(), "the host to go");
  expect(credential()).toBeUndefined();
});

test("a plain delete leaves the credential, and a host that reports is not believed to be gone", async () => {
  const { world, host, patch, credential, stateOfMatch } = await withMatch();
  await world.ask(HOST, { type: "host.retire", isGone: true });
  await world.advance(10_000);
  expect([host()!.state, stateOfMatch()]).toEqual(["Ready", "Allocated"]);
  await patch({ drain: false });
  world.killAgent(HOST.name);
  await world.advance(8000);
  await world.delete("Host", HOST.name);
  await world.until(() => !host(), "the host to go");
  expect(credential()).toBeDefined();
});

test("an agent that missed its dismissal, and can still connect, is retired again", async () => {
  const { world, match, host, patch, agentHasRetired } = await withMatch();
  world.network.intercept = ({ subject }) => subject.endsWith("host-0.verdict");
  await patch({ retire: true });
  world.endMatch(match);
  await world.until(() => host()!.state === "Stopping", "it to stop");
  world.killAgent(HOST.name);
  await world.until(() => !host(), "the host to go");
  world.network.intercept = undefined;
  world.startHost(HOST.name);
  await world.until(() => agentHasRetired() && !host(), "it to go again");
});

test("a spot notice reaches the games while the control plane is away, and becomes a drain that stays", async () => {
  const { world, match, host, patch, why, stateOfMatch } = await withMatch();
  await world.advance(1000);
  const notice = noticeOf("terminate", world.clock.now() + 120_000, world.clock.now());
  const { time, deadline } = notice;
  const { agent, runtime } = world.hosts.get(HOST.name)!;
  world.killSupervisor("supervisor-0");
  agent.setSpotNotice(notice);
  const { view } = runtime.find(world.get("GameServer", match)!.data.meta.uid)!;
  expect(view.annotations[DRAIN_DEADLINE_ANNOTATION]).toBe(deadline);

  world.startHost(HOST.name);
  world.startSupervisor("supervisor-0");
  await world.advance(20_000);
  expect(host()!.data.spec).toEqual({ unschedulable: true, drain: true, drainDeadline: deadline });
  expect(world.get("Host", "host-1")!.data.spec.drain).toBeUndefined();
  expect([why()?.code, stateOfMatch()]).toEqual(["SpotNotice", "Allocated"]);
  for (const change of [{ drain: false }, { drainDeadline: timestampOf(world.clock.now() + 3_600_000) }])
    expect((await patch(change)).error.message).toContain(`the machine goes at ${time}`);

  await patch({ drainDeadline: timestampOf(world.clock.now() + 10_000) });
  await world.until(() => !stateOfMatch(), "the earlier deadline to end the match", 20_000);
});

/** A match whose game ignores SIGTERM. `seen` is whether it is still Allocated, and how many games run. */
async function withStubbornGame(grace: number) {
  const world = await World.start({ behaviours: () => ({ exitMs: Infinity }) });
  const { agent, runtime } = world.hosts.get(HOST.name)!;
  await world.apply(fleet("arena", 1, { pod: { terminationGracePeriodSeconds: grace } }));
  await world.untilCensus({ Ready: 1 });
  const { gameServerName } = await world.allocate("arena");
  await world.apply(fleet("arena", 0, { pod: { terminationGracePeriodSeconds: grace } }));
  await world.advance(1000 - (world.clock.now() % 1000));
  const start = world.clock.now();
  return {
    end: () => world.delete("GameServer", gameServerName),
    giveNotice: (seconds: number) => agent.setSpotNotice(noticeOf("terminate", start + seconds * 1000, start)),
    at: (seconds: number) => world.advance(start + seconds * 1000 - world.clock.now()),
    seen: () => [world.get("GameServer", gameServerName)?.state === "Allocated", runtime.running().length],
  };
}

test.each([
  { noticeSeconds: 120, grace: 30, stoppedAt: 60, endedAt: 90 },
  { noticeSeconds: 120, grace: 600, stoppedAt: 60, endedAt: 105 },
  { noticeSeconds: 32, grace: 30, stoppedAt: 16, endedAt: 28 },
])(
  "with $noticeSeconds s of notice, a game with $grace s of grace is stopped after $stoppedAt s and killed after $endedAt s",
  async ({ noticeSeconds, grace, stoppedAt, endedAt }) => {
    const { giveNotice, at, seen } = await withStubbornGame(grace);
    giveNotice(noticeSeconds);
    await at(stoppedAt - 1);
    expect(seen()).toEqual([true, 1]);
    await at(endedAt - 2);
    expect(seen()).toEqual([false, 1]);
    await at(endedAt + 1);
    expect(seen()).toEqual([false, 0]);
  },
);

test("a notice also cuts short a grace period that has begun", async () => {
  const { end, giveNotice, at, seen } = await withStubbornGame(600);
  await end();
  await at(1);
  giveNotice(120);
  await at(103);
  expect(seen()).toEqual([false, 1]);
  await at(106);
  expect(seen()).toEqual([false, 0]);
});
