import { describe, expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { fleet, World } from "../support/world.js";

const hostsOf = (world: World, state = "Ready"): string[] =>
  world
    .servers({ state })
    .map(({ data }) => data.host!)
    .sort();
const setOf = (world: World) => world.all("GameServerSet")[0]!.data;
const spread = { spec: { scheduling: "Distributed" } };
const ports = (count: number) => ({ portRanges: { default: [7000, 6999 + count] as [number, number] } });

describe("placement", () => {
  test("Packed fills one host before the next, and Distributed spreads", async () => {
    const world = await World.start({ hosts: [ports(4), ports(4), ports(4)] });
    await world.apply(fleet("packed", 5));
    await world.untilCensus({ Ready: 5 });
    expect(hostsOf(world)).toEqual(["host-0", "host-0", "host-0", "host-0", "host-1"]);
    await world.apply(fleet("packed", 0));
    await world.untilCensus({});
    await world.advance(2000);
    await world.apply(fleet("spread", 6, spread));
    await world.untilCensus({ Ready: 6 });
    expect(hostsOf(world)).toEqual(["host-0", "host-0", "host-1", "host-1", "host-2", "host-2"]);
  });

  test("requests and nodeSelector decide, and a server that fits nowhere says why", async () => {
    const gibibytes = (count: number) => ({ memoryBytes: count * 2 ** 30 });
    const eu = { region: "eu" };
    const world = await World.start({
      hosts: [{ labels: eu, capacity: gibibytes(2) }, { labels: eu, capacity: gibibytes(1) }, {}],
    });
    const containers = [{ name: "game", image: "game:1", resources: { requests: { memory: "1Gi" } } }];
    await world.apply(fleet("arena", 4, { pod: { nodeSelector: eu, containers } }));
    await world.untilCensus({ Ready: 3, PortAllocation: 1 });
    await world.advance(3000);
    expect(hostsOf(world)).toEqual(["host-0", "host-0", "host-1"]);
    expect(setOf(world).reason).toEqual({
      code: "NotEnoughMemory",
      message: "0 of 3 hosts can take a server: 2 with not enough memory, 1 without the label region=eu",
    });
    world.startHost("host-3", { labels: eu });
    await world.untilCensus({ Ready: 4 });
  });

  test("a host that is short of disk takes no server until it has room", async () => {
    let isShort = true;
    const problem = () => (isShort ? { code: "NotEnoughDisk", message: "only 1 MiB free" } : undefined);
    const world = await World.start({ hosts: [{ problem }] });
    await world.apply(fleet("arena", 1));
    await world.advance(3000);
    expect(setOf(world).reason).toEqual({
      code: "NotEnoughDisk",
      message: "0 of 1 hosts can take a server: 1 short of disk",
    });
    isShort = false;
    await world.untilCensus({ Ready: 1 });
  });

  test("a Static port allows one server on each host", async () => {
    const world = await World.start({ hosts: 2 });
    await world.apply(
      fleet("zone", 3, { server: { ports: [{ portPolicy: "Static", containerPort: 7777, hostPort: 7777 }] } }),
    );
    await world.untilCensus({ Ready: 2, PortAllocation: 1 });
    await world.until(() => setOf(world).reason?.code === "NoFreePort", "the reason");
    expect(hostsOf(world)).toEqual(["host-0", "host-1"]);
  });

  test("ports come back whatever the order of scaling, restarting and deleting", async () => {
    const world = await World.start({ hosts: [ports(50)] });
    await world.apply(fleet("first", 30));
    await world.untilCensus({ Ready: 30 });
    await world.apply(fleet("first", 0));
    await world.restartControlPlane();
    await world.delete("Fleet", "first");
    await world.apply(fleet("second", 50));
    await world.untilCensus({ Ready: 50 });
    expect(new Set(world.servers().map(({ data }) => data.ports![0]!.port)).size).toBe(50);
  });
});

describe("a silent host", () => {
  async function withMatchOnEachHost() {
    const world = await World.start({ hosts: 3 });
    await world.apply(fleet("arena", 6, spread));
    await world.untilCensus({ Ready: 6 });
    for (let match = 0; match < 3; match++) await world.allocate("arena", { scheduling: "Distributed" });
    return { world, match: world.servers({ host: "host-0", state: "Allocated" })[0]!.name };
  }

  test("takes no allocations, then loses its free servers, then its place in the count; and all is well on its return", async () => {
    const { world, match } = await withMatchOnEachHost();
    world.hosts.get("host-0")!.process.isCutOff = true;
    await world.advance(6000);
    expect(world.get("Host", "host-0")!.state).toBe("Silent");
    for (let other = 0; other < 2; other++) await world.allocate("arena");
    const refusal = await world.allocate("arena");
    expect(refusal.reason).toBe(
      "none of the 6 servers of fleet arena matches: 5 not in state Ready, 1 on a silent host",
    );

    await world.advance(26_000);
    expect(world.get("Host", "host-0")!.state).toBe("Absent");
    await world.untilCensus({ Allocated: 5, Ready: 1, Shutdown: 1 });
    await world.advance(270_000);
    expect(world.get("GameServer", match)).toMatchObject({ state: "Allocated", data: { lost: true } });
    await world.untilCensus({ Allocated: 5, Ready: 2, Shutdown: 1 });

    world.hosts.get("host-0")!.process.isCutOff = false;
    await world.untilCensus({ Allocated: 5, Ready: 1 });
    expect(world.get("GameServer", match)!.data.lost).toBeUndefined();
    const reasons = world.journal.events.filter(({ about }) => about.name === "host-0").map(({ reason }) => reason);
    expect(reasons).toEqual(["HostSilent", "HostAbsent", "HostLost", "HostReady"]);
  });

  test("is one whose keeper does not answer, also to a new supervisor, and its record names the keeper", async () => {
    const { world } = await withMatchOnEachHost();
    const silence = { code: "KeeperSilent", message: "the keeper with pid 7 does not answer" };
    let problem: typeof silence | undefined;
    const host = () => world.get("Host", "host-0")!;
    world.startHost("host-0", { problem: () => problem });
    await world.advance(2000);
    problem = silence;
    await world.advance(3000);
    expect([host().state, host().data.status.problem]).toEqual(["Ready", undefined]);
    await world.advance(4000);
    expect([host().state, host().data.status.problem]).toEqual(["Silent", silence]);

    await world.restartControlPlane();
    await world.advance(1500);
    for (let tries = 0; tries < 3; tries++) await world.allocate("arena");
    expect(hostsOf(world)).toEqual(["host-0"]);

    problem = undefined;
    await world.until(() => host().state === "Ready" && !host().data.status.problem, "the host to return");
    problem = silence;
    await world.until(() => host().state === "Silent", "the keeper's next silence");
    world.killAgent("host-0");
    await world.until(() => !host().data.status.problem, "the agent's silence to take its place");
  });

  test.each([
    ["Allocated", { call: "allocate" }],
    ["Reserved", { call: "reserve", seconds: 0 }],
  ] as const)("keeps a server that its game made %s meanwhile, unless a user deleted it", async (state, call) => {
    const world = await World.start({ hosts: 1 });
    await world.apply(fleet("arena", 3));
    await world.untilCensus({ Ready: 3 });
    const [kept, deleted] = world.servers();
    const runtime = world.runtimeOf(kept!);
    world.killAgent("host-0");
    for (const server of [kept, deleted]) runtime.call(server!.data.meta.uid, call);
    await world.advance(40_000);
    expect(world.get("GameServer", kept!.name)!.state).toBe("Shutdown");
    await world.delete("GameServer", deleted!.name);

    world.startHost("host-0");
    await world.untilCensus({ [state]: 1, Ready: 2 });
    expect(world.get("GameServer", kept!.name)).toMatchObject({ state });
    expect(world.get("GameServer", kept!.name)!.data.meta.deletedAt).toBeUndefined();
    expect(runtime.find(kept!.data.meta.uid)).toMatchObject({ facts: { phase: "running" }, view: { state } });
    expect(runtime.running()).toHaveLength(3);
  });

  test("keeps a server that allocated itself before the host could say that it had started", async () => {
    const world = await World.start({ hosts: 1, behaviours: () => ({ startMs: 10_000 }) });
    await world.apply(fleet("arena", 1));
    await world.untilCensus({ Starting: 1 });
    const [server] = world.servers();
    world.killAgent("host-0");
    await world.advance(40_000);
    world.runtimeOf(server!).call(server!.data.meta.uid, { call: "allocate" });
    world.startHost("host-0");
    await world.untilCensus({ Allocated: 1 });
    expect(world.get("GameServer", server!.name)!.data.startedAt).toBeDefined();
  });

  test("is not given up when most hosts fell silent with it", async () => {
    const { world } = await withMatchOnEachHost();
    for (const name of ["host-0", "host-1"]) world.hosts.get(name)!.process.isCutOff = true;
    await world.advance(400_000);
    expect(world.census()).toEqual({ Allocated: 3, Ready: 3 });
    expect(world.get("Host", "host-0")).toMatchObject({
      state: "Silent",
      data: { status: { message: expect.stringContaining("together") } },
    });
  });

  test.each([1, 3])(
    "is given up after a restart of %i supervisors, whatever hosts went long before",
    async (supervisors) => {
      const world = await World.start({ hosts: 5, supervisors });
      await world.apply(fleet("arena", 5, spread));
      await world.untilCensus({ Ready: 5 });
      for (const name of ["host-0", "host-1"]) {
        world.killAgent(name);
        await world.advance(40_000);
      }
      world.killAgent("host-2");
      await world.restartControlPlane();
      await world.advance(40_000);
      expect(world.get("Host", "host-2")!.state).toBe("Absent");
      expect(hostsOf(world)).toEqual(Array(5).fill(expect.stringMatching(/host-[34]/)));
    },
  );

  test("is not given up when most hosts fell silent with it during a restart", async () => {
    const { world } = await withMatchOnEachHost();
    for (const name of ["host-0", "host-1"]) world.killAgent(name);
    await world.restartControlPlane();
    await world.advance(60_000);
    expect(world.census()).toEqual({ Allocated: 3, Ready: 3 });
  });

  test("is not blamed for the time that the supervisor was frozen", async () => {
    const { world } = await withMatchOnEachHost();
    const { process } = world.supervisors.get("supervisor-0")!;
    world.killAgent("host-0");
    process.freeze();
    await world.advance(100_000);
    process.wake();
    await world.advance(2000);
    expect(world.get("Host", "host-0")!.state).toBe("Ready");
  });

  test("can be deleted, which drops its records; if it returns after all, its games are adopted", async () => {
    const { world, match } = await withMatchOnEachHost();
    expect((await world.delete("Host", "host-0")).error.code).toBe("NotApplicable");
    world.killAgent("host-0");
    await world.advance(6000);
    await world.delete("Host", "host-0");
    await world.until(() => !world.get("Host", "host-0"), "the host to go");
    await world.untilCensus({ Allocated: 2, Ready: 4 });

    const { runtime } = world.startHost("host-0");
    await world.untilCensus({ Allocated: 3, Ready: 3 });
    expect(runtime.running().map(({ placement }) => placement.server.name)).toContain(match);
  });
});

describe("what the control plane missed", () => {
  test("servers that died while it was down are never offered, and are replaced", async () => {
    const world = await World.start();
    await world.apply(fleet("arena", 4));
    await world.untilCensus({ Ready: 4 });
    await world.allocate("arena");
    const dead = world.servers().map(({ name }) => name);
    world.killSupervisor("supervisor-0");
    world.killAgent("host-0");
    world.hosts.get("host-0")!.runtime.reboot();
    world.startSupervisor("supervisor-0");
    const answer = world.sendAllocate("arena", { waitSeconds: 10 });
    await world.advance(2000);
    world.startHost("host-0");
    expect(await world.settle(answer)).toMatchObject({
      state: "Allocated",
      gameServerName: expect.not.stringMatching(dead.join("|")),
    });
    await world.untilCensus({ Ready: 3, Allocated: 1 });
    expect(world.servers().filter(({ name }) => dead.includes(name))).toEqual([]);
  });

  test("a heartbeat without an address changes nothing", async () => {
    const world = await World.start();
    await world.apply(fleet("arena", 3));
    await world.untilCensus({ Ready: 3 });
    await world.allocate("arena");
    world.startHost("host-0", { address: "" });
    await world.advance(10_000);
    expect(world.get("Host", "host-0")!.data.status.address).toBe("127.0.0.1");
    expect(await world.allocate("arena")).toMatchObject({ address: "127.0.0.1" });
    expect(world.census()).toEqual({ Ready: 1, Allocated: 2 });
  });

  test("after a restore, matches begun since the backup are adopted before anything is allocated", async () => {
    const world = await World.start();
    await world.apply(fleet("arena", 2));
    await world.untilCensus({ Ready: 2 });
    const restore = world.journal.backUp();
    await world.apply(fleet("arena", 3));
    await world.untilCensus({ Ready: 3 });
    for (let match = 0; match < 3; match++) await world.allocate("arena");
    await world.advance(1000);
    const playing = world
      .servers()
      .map(({ name }) => name)
      .sort();

    world.killSupervisor("supervisor-0");
    restore();
    world.startSupervisor("supervisor-0");
    expect((await world.allocate("arena")).state).toBe("UnAllocated");
    await world.untilCensus({ Allocated: 3 });
    expect(
      world
        .servers()
        .map(({ name }) => name)
        .sort(),
    ).toEqual(playing);
    world.endMatch(playing[0]!);
    await world.untilCensus({ Allocated: 2 });
  });
});

test("a drain moves free servers without emptying the pool, and lets the match finish", async () => {
  const world = await World.start({ hosts: 2, behaviours: { "game:1": { readyMs: 3000 } } });
  await world.apply(fleet("arena", 4));
  await world.untilCensus({ Ready: 4 });
  const { gameServerName } = await world.allocate("arena");
  let fewestReady = Infinity;
  world.clock.afterStep = () => void (fewestReady = Math.min(fewestReady, world.census().Ready ?? 0));

  await world.apply({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "Host",
    metadata: { name: "host-0" },
    spec: { drain: true },
  });
  await world.until(() => world.servers({ host: "host-0" }).length === 1, "the free servers to leave");
  expect(hostsOf(world)).toEqual(["host-1", "host-1", "host-1"]);
  expect(fewestReady).toBe(3);
  expect(world.get("GameServer", gameServerName)!.state).toBe("Allocated");
  world.endMatch(gameServerName);
  await world.untilCensus({ Ready: 4 });
  expect(world.servers({ host: "host-0" })).toEqual([]);
});

test("after a load, a host reports only what is new, and a game that ended meanwhile is not granted", async () => {
  const inventories: any[] = [];
  const world = await World.start({
    hosts: 1,
    wrapPorts: ({ bus, ...ports }) => ({
      ...ports,
      bus: {
        ...bus,
        subscribe: (subject, handle, options) =>
          bus.subscribe(
            subject,
            (message) => {
              const body: any = decode(message.data);
              if (body.inventory) inventories.push(body);
              handle(message);
            },
            options,
          ),
      },
    }),
  });
  await world.apply(fleet("arena", 20));
  await world.untilCensus({ Ready: 20 });
  await world.advance(2000);
  const [first] = world
    .servers()
    .map(({ name }) => name)
    .sort();
  world.killSupervisor("supervisor-0");
  world.endMatch(first!);
  inventories.length = 0;
  world.startSupervisor("supervisor-0");
  const { state, gameServerName } = await world.allocate("arena");
  expect([state, gameServerName === first]).toEqual(["Allocated", false]);
  expect(inventories.flatMap(({ reports = [] }) => reports.map(({ server }: any) => server.name))).toEqual([first]);
  expect(inventories.flatMap(({ settled = [] }) => settled)).toHaveLength(19);
});

test.each([0, 1])("a deleted host's servers go, although supervisor-%i had not yet found it silent", async (index) => {
  const hosts = ["host-0", "host-1", "host-2", "host-3"];
  const world = await World.start({ hosts: hosts.length, supervisors: 2, shards: 2 });
  await world.apply(fleet("arena", 4, spread));
  await world.untilCensus({ Ready: 4 });
  for (const host of hosts) world.killAgent(host);
  await world.advance(1000);
  // Silence does not count while a supervisor is cut off.
  const { process } = world.supervisors.get(`supervisor-${index}`)!;
  process.isCutOff = true;
  await world.advance(1400);
  process.isCutOff = false;
  for (const host of hosts) {
    await world.until(() => world.get("Host", host)?.state === "Silent", `${host} to be silent`);
    await world.delete("Host", host);
  }
  await world.untilCensus({ PortAllocation: 4 });
  await world.until(() => world.all("Host").length === 0, "the hosts to go");
  expect(world.servers({}).filter(({ data }) => data.host)).toEqual([]);
});
