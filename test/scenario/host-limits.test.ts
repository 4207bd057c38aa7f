import { expect, test } from "vitest";
import { subjects } from "../../protocol/subjects.js";
import { fleet, World } from "../support/world.js";

test("a host shows no CPU or memory that it has no limit for", async () => {
  const world = await World.start({ hosts: [{ capacity: { cpuMillis: 2000 } }] });
  const { capacity, free } = world.get("Host", "host-0")!.data.status;
  expect([capacity, free]).toEqual(Array(2).fill({ ports: 1001, cpuMillis: 2000 }));
});

test("a dry run of a drain does not reach the host, and a real one does at once", async () => {
  const world = await World.start();
  let commands = 0;
  world.network.intercept = ({ subject }) =>
    void (commands += Number(subject === subjects.toHost("host-0", "commands")));
  const drain = (dryRun: boolean) => {
    const host = world.get("Host", "host-0")!;
    const write = { writeId: world.newUid(), uid: host.data.meta.uid, version: host.version, dryRun };
    return world.ask(host, { type: "api.update", ...write, meta: {}, spec: { drain: true } });
  };
  await drain(true);
  await world.advance(3000);
  expect(commands).toBe(0);
  await drain(false);
  expect(commands).toBe(1);
});

test("a host with more labels than a record holds is not heard, and disturbs nothing", async () => {
  const world = await World.start();
  const labels = Object.fromEntries(Array.from({ length: 6000 }, (_, at) => [`label-${at}`, "x".repeat(100)]));
  world.startHost("wordy", { labels });
  await world.advance(2000);
  expect(world.all("Host").map(({ name }) => name)).toEqual(["host-0"]);
});

test("a game's call with an endless name is refused, and its host is still heard", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  const [server] = world.servers();
  world.runtimeOf(server!).call(server!.data.meta.uid, { call: "updateCounter", name: "x".repeat(5000), count: 1 });
  await world.advance(1000);
  await world.restartControlPlane();
  expect((await world.allocate("arena")).state).toBe("Allocated");
  expect(world.servers()[0]!.data.lastStep).toBe(2);
});

test("a match adopted into a fleet that no longer exists leaves no process once its game is Ready again", async () => {
  const world = await World.start();
  const restore = world.journal.backUp();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  await world.allocate("arena");
  await world.advance(1000);
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.untilCensus({ Allocated: 1 });
  await world.advance(1000);
  const [server] = world.servers();
  expect(server!.data.adopted).toBe(true);
  world.runtimeOf(server!).call(server!.data.meta.uid, { call: "ready", allocations: 1 });
  await world.untilCensus({});
  expect(world.hosts.get("host-0")!.runtime.running()).toEqual([]);
  expect(world.journal.events.at(-1)!.message).toBe("it holds no match, and its fleet has no set for it");
});

test("servers that outlive a change of their host's address are handed out at the new one", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  await world.allocate("arena");
  world.startHost("host-0", { address: "127.0.0.2" });
  await world.advance(2000);
  expect((await world.allocate("arena")).address).toBe("127.0.0.2");
  expect(world.servers().map(({ state, data }) => [state, data.address])).toEqual(
    Array(2).fill(["Allocated", "127.0.0.2"]),
  );
});
