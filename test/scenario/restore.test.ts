import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

/** Plays two matches that the backup does not know, and restores it while the host is out of touch. */
async function restoreBehindHost(replicasInBackup: number) {
  const world = await World.start();
  await world.apply(fleet("arena", replicasInBackup));
  await world.untilCensus({ Ready: replicasInBackup });
  const restore = world.journal.backUp();
  await world.apply(fleet("arena", 4));
  await world.untilCensus({ Ready: 4 });
  const matches: string[] = [];
  while (matches.length < 2) matches.push((await world.allocate("arena")).gameServerName);
  await world.advance(1000);

  const { process, runtime } = world.hosts.get("host-0")!;
  const uids = matches.map((name) => world.get("GameServer", name)!.data.meta.uid);
  const playing = () => uids.filter((uid) => runtime.find(uid)?.facts.phase === "running");
  process.isCutOff = true;
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.until(() => world.isReady, "the restored journal to be served");
  return { world, matches, playing, reconnect: () => (process.isCutOff = false) };
}

const allocated = (world: World) => world.servers({ state: "Allocated" }).map(({ name }) => name);

test("nothing is allocated from a host that has not said what it runs", async () => {
  const { world, matches, reconnect } = await restoreBehindHost(4);
  const answers = Promise.all([0, 1, 2].map(() => world.sendAllocate("arena", { waitSeconds: 20 })));
  await world.advance(10_000);
  expect(allocated(world)).toEqual([]);
  reconnect();
  const granted = (await world.settle(answers)).flatMap(({ gameServerName }) => gameServerName ?? []);
  expect(granted).toHaveLength(2);
  expect(allocated(world).sort()).toEqual([...matches, ...granted].sort());
});

test.each<[string, (world: World) => Promise<unknown>]>([
  ["a scale-down", (world) => world.apply(fleet("arena", 0))],
  [
    "a release",
    (world) => world.apply(fleet("arena", 4, { image: "game:2", spec: { strategy: { type: "Recreate" } } })),
  ],
  ["the host's long silence", (world) => world.advance(60_000)],
])("%s ends no match that the backup took for a free server", async (_name, giveUpFreeServers) => {
  const { world, matches, playing, reconnect } = await restoreBehindHost(4);
  await giveUpFreeServers(world);
  await world.until(() => world.servers({ state: "Ready" }).length === 0, "the servers to be given up");
  reconnect();
  await world.advance(120_000);
  expect(playing()).toHaveLength(2);
  expect(allocated(world).sort()).toEqual(matches.sort());
  expect(world.servers()).toHaveLength(Math.max(2, world.get("Fleet", "arena")!.data.spec.replicas));
});

test("matches on servers made since the backup are adopted, and idle servers are not taken for matches", async () => {
  const { world, matches, playing, reconnect } = await restoreBehindHost(1);
  reconnect();
  await world.advance(60_000);
  expect(playing()).toHaveLength(2);
  expect(allocated(world).sort()).toEqual(matches.sort());
});

const SEATS = { counters: { seats: { capacity: 8 } }, lists: { guests: { capacity: 8 } } };

test.each([
  ["that the backup knows", "game:1"],
  ["of a build released since", "game:2"],
])("a full match on a server %s keeps its counts and labels, and the buffer is refilled", async (_name, image) => {
  const world = await World.start();
  const policy = { type: "Buffer", buffer: { bufferSize: 3, maxReplicas: 10 } };
  const scaler = { apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler", metadata: { name: "arena" } };
  await world.apply(fleet("arena", 3, { server: SEATS }));
  await world.apply({ ...scaler, spec: { fleetName: "arena", policy } });
  await world.untilCensus({ Ready: 3 });
  const restore = world.journal.backUp();
  await world.apply(fleet("arena", 3, { server: SEATS, image }));
  await world.advance(20_000);
  const { gameServerName: name } = await world.allocate("arena", {
    metadata: { labels: { mode: "duel" } },
    counters: { seats: { action: "Increment", amount: 8 } },
    lists: { guests: { addValues: ["ada"] } },
  });
  await world.untilCensus({ Allocated: 1, Ready: 3 });
  const before = world.get("GameServer", name)!.data;

  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.advance(60_000);
  expect(world.census()).toEqual({ Allocated: 1, Ready: 3 });
  expect(world.get("GameServer", name)!.data).toMatchObject({
    counters: { seats: { count: 8 } },
    lists: { guests: { values: ["ada"] } },
    meta: { labels: { mode: "duel" } },
    lastAllocatedAt: before.lastAllocatedAt,
  });
  expect(world.get("Fleet", "arena")!.data.status).toMatchObject({ allocatedReplicas: 1, readyReplicas: 3 });
  expect(world.hosts.get("host-0")!.runtime.running()).toHaveLength(4);
  const withRoom = { gameServerState: "Allocated", counters: { seats: { minAvailable: 1 } } };
  expect((await world.allocate("arena", { selectors: [withRoom] })).state).toBe("UnAllocated");
});

test("a server whose match has ended since the backup is Ready", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  await world.allocate("arena");
  await world.advance(1000);
  const restore = world.journal.backUp();
  const [server] = world.servers();
  world.runtimeOf(server!).call(server!.data.meta.uid, { call: "ready", allocations: 1 });
  await world.untilCensus({ Ready: 1 });
  await world.advance(1000);
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  expect(await world.allocate("arena", { waitSeconds: 10 })).toMatchObject({ gameServerName: server!.name });
});
