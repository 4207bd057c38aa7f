import { describe, expect, test } from "vitest";
import { CLOSED_LABEL, POOL_LABEL } from "../../protocol/resources/index.js";
import { labelsOf } from "../../protocol/views/game-server.js";
import { MINUTE, start } from "../support/pooled-world.js";
import { hostPool } from "../support/world/cloud.js";

describe("a pool that works", () => {
  test("buys what fleets lack at once, and gives all of it back", async () => {
    const { world, cloud, scale, reach, running, why, pool } = await start();
    await reach("Steady");
    expect(cloud.bought).toEqual([]);
    await scale(9);
    await reach("Growing");
    expect(why("Fleet", "arena").map(({ message }) => message)).toContain(
      "HostPool eu: 3 machines are on the way, and 9 servers wait for room.",
    );
    await world.untilCensus({ Ready: 9 });
    await reach("Steady");
    expect(cloud.bought).toHaveLength(3);
    expect(why()).toEqual([{ code: "AllIsWell", message: "All is well: its fleets need 3 hosts of it." }]);
    expect(world.all("Host").map(({ data }) => data.meta.labels?.[POOL_LABEL])).toEqual(["eu", "eu", "eu"]);
    await world.until(() => world.all("Credential").length === 0, "the join tokens to be revoked");

    await scale(0);
    await reach("DelayingScaleDown");
    await world.advance(20_000);
    expect(cloud.running).toHaveLength(3);
    await running(0);
    await reach("Steady");
    expect([pool().data.machines, world.all("Host")]).toEqual([[], []]);
  });

  test("at rest it writes about once a minute", async () => {
    const { world, reach, pool } = await start({ minHosts: 1 });
    await world.until(() => pool().data.status.readyHosts === 1, "a host");
    await reach("Steady");
    const versions = new Set<number>();
    await world.clock.run(5 * MINUTE, () => void versions.add(pool().edited + pool().data.surveyedAt));
    expect(versions.size).toBeLessThanOrEqual(6);
  });

  test.each([
    [{ headroom: "20%" }, 10, 1, 3],
    [{ headroom: "25%" }, 10, 1, 4],
    [{ headroom: 2 }, 4, 1, 3],
    [{ minHosts: 3 }, 1, 1, 3],
    // One such server fits on a machine, although five would fit in the cores of four.
    [{}, 5, 3, 5],
  ])("with %j, %i servers of %i cores get %i machines, and no more later", async (spec, replicas, cpu, machines) => {
    const { world, cloud, scale } = await start(spec);
    await scale(replicas, cpu);
    await world.untilCensus({ Ready: replicas });
    await world.advance(2 * MINUTE);
    expect([cloud.bought.length, cloud.running.length]).toEqual([machines, machines]);
  });

  test("an emptying machine keeps its match open to the end, and is opened again rather than replaced", async () => {
    const { world, cloud, scale, stages, running, why } = await start();
    await scale(8);
    await world.untilCensus({ Ready: 8 });
    for (let count = 0; count < 8; count++) await world.allocate("arena");
    await scale(0);
    const [first, second] = cloud.running.map((host) => world.servers({ host }));
    for (const { name } of [...first!.slice(2), ...second!.slice(1)]) world.endMatch(name);
    await world.until(() => stages().join() === "Emptying,Running", "one to be emptied");
    await world.advance(10 * MINUTE);
    const last = world.get("GameServer", second![0]!.name)!;
    expect(last.state).toBe("Allocated");
    expect(labelsOf(last, world.get("GameServerSet", last.data.set!))[CLOSED_LABEL]).toBeUndefined();
    expect(why()[1]!.message).toMatch(`The machine ${last.data.host} has been emptying for 10m, and has 1 match left`);

    await scale(7);
    await world.untilCensus({ Allocated: 3, Ready: 4 });
    expect(cloud.bought).toHaveLength(2);
    await scale(0);
    world.endMatch(last.name);
    await running(1);
    expect(world.census()).toEqual({ Allocated: 2 });
  });

  test("hosts of one's own are filled first, and take the servers back", async () => {
    const { world, cloud, scale, running } = await start({}, [{ capacity: { cpuMillis: 3000 } }]);
    await scale(3);
    await world.advance(MINUTE);
    expect(cloud.bought).toEqual([]);
    await scale(7);
    await world.untilCensus({ Ready: 7 });
    await scale(3);
    await running(0);
    await world.untilCensus({ Ready: 3 });
    expect(cloud.bought).toHaveLength(1);
  });

  test("two pools never buy for one server, and the second takes what the first cannot", async () => {
    const { world, cloud, scale, reach, why } = await start({ maxHosts: 2 });
    await world.apply(hostPool("us"));
    await scale(12);
    await world.untilCensus({ Ready: 12 });
    await reach("Steady");
    expect(cloud.bought.map(({ name }) => name.slice(0, 2)).sort()).toEqual(["eu", "eu", "us"]);
    await scale(40, 1, { nodeSelector: { [POOL_LABEL]: "eu" } });
    await reach("AtMaximum");
    expect(why("Fleet", "arena")).toContainEqual(expect.objectContaining({ code: "PoolAtMaximum" }));
  });

  test("it buys nothing for a server that no machine would take", async () => {
    const { world, cloud, scale, why } = await start();
    await scale(2, 5);
    await world.advance(MINUTE);
    expect(why("Fleet", "arena").map(({ message }) => message)).toContain(
      "HostPool eu asks for no machine for this, since a new one would be a host with not enough CPU.",
    );
    await scale(2, 1, { nodeSelector: { region: "us" } });
    await world.advance(MINUTE);
    expect(cloud.bought).toEqual([]);
  });

  test("machines that offer less than the spec says are not bought without end", async () => {
    const { world, cloud, scale } = await start();
    cloud.cpuMillis = 2000;
    await scale(2, 3);
    await world.advance(4 * MINUTE);
    expect([cloud.bought.length, cloud.running]).toEqual([2, []]);
    cloud.cpuMillis = undefined;
    await world.apply(hostPool("eu", { maxHosts: 11 }));
    await world.untilCensus({ Ready: 2 });
  });

  test("a host that a user has cordoned stays, and one that a user has drained is replaced", async () => {
    const { world, cloud, scale, why } = await start();
    await scale(4);
    await world.untilCensus({ Ready: 4 });
    const [name] = cloud.running;
    const edit = (spec: object) =>
      world.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Host", metadata: { name }, spec });
    await edit({ unschedulable: true });
    await world.advance(3 * MINUTE);
    expect([cloud.running, world.get("Host", name!)!.data.spec]).toEqual([[name], { unschedulable: true }]);
    expect(why()[0]!.message).toContain("was cordoned by hand");
    await edit({ unschedulable: true, drain: true });
    await world.until(() => !cloud.running.includes(name!), "it to be given back");
    await world.untilCensus({ Ready: 4 });
    expect(cloud.bought).toHaveLength(2);
  });

  test("a deleted pool waits for its matches, and then leaves nothing", async () => {
    const { world, cloud, scale, reach } = await start({ minHosts: 2 });
    await scale(2);
    await world.untilCensus({ Ready: 2 });
    const { gameServerName } = await world.allocate("arena");
    await world.delete("HostPool", "eu");
    await reach("Deleting");
    await world.advance(2 * MINUTE);
    expect([cloud.running.length, world.get("GameServer", gameServerName)!.state]).toEqual([1, "Allocated"]);
    world.endMatch(gameServerName);
    await world.until(() => !world.get("HostPool", "eu"), "the pool to go");
    expect([cloud.running, world.all("Host"), world.all("Credential")]).toEqual([[], [], []]);
  });
});

describe("a provider that fails", () => {
  test("lost answers and a late list buy no second machine, even where names are not honoured", async () => {
    const { world, cloud, scale } = await start();
    Object.assign(cloud, { losesAnswers: true, honoursNames: false, listLagMs: 40_000, bootMs: 50_000 });
    await scale(8);
    await world.until(() => cloud.bought.length > 0, "a machine");
    cloud.startGateway();
    await world.restartControlPlane();
    await world.untilCensus({ Ready: 8 }, "arena", 5 * MINUTE);
    await world.advance(3 * MINUTE);
    expect(cloud.bought).toHaveLength(2);
  });

  test("a machine that never joins is given back with a reason, and the next are tried one at a time", async () => {
    const { world, cloud, scale, pool, why, reach } = await start({ joinTimeoutSeconds: 60 });
    cloud.makesDuds = true;
    await scale(12);
    await world.until(() => pool().data.machines[0]?.stage === "Returning", "one to be given up");
    expect(pool().data.machines[0]!.message).toBe("it did not join within 1m0s");
    expect(why()[0]).toMatchObject({ code: "MachinesFail", message: expect.stringContaining("never joined") });
    await world.advance(30_000);
    expect(why()[0]!.message).toContain("never joined; it is trying again with 3 machines");
    await world.advance(20 * MINUTE);
    expect(cloud.bought.length).toBeLessThanOrEqual(11);
    expect(cloud.running.length).toBeLessThanOrEqual(1);
    cloud.makesDuds = false;
    await world.untilCensus({ Ready: 12 }, "arena", 15 * MINUTE);
    await reach("Steady");
    expect(cloud.running).toHaveLength(3);
  });

  test("a machine that dies before it is listed is given up, and another is bought", async () => {
    const { world, cloud, scale, pool, why, reach } = await start();
    cloud.listLagMs = 8000;
    await scale(4);
    await world.until(() => cloud.bought.length === 1, "a purchase");
    const { name } = cloud.bought[0]!;
    cloud.destroy(name);
    await world.until(() => pool().state === "BackingOff", "it to be given up", 5 * MINUTE);
    expect(why()[0]).toMatchObject({
      code: "MachinesFail",
      message: expect.stringContaining(`${name} was never listed`),
    });
    await world.untilCensus({ Ready: 4 });
    await world.advance(5 * MINUTE);
    await reach("Steady");
    expect([cloud.bought.length, pool().data.machines.length]).toEqual([2, 1]);
  });

  test("a machine that joins and dies with a match before it is listed is not kept", async () => {
    const { world, cloud, scale, pool } = await start();
    cloud.listLagMs = 40_000;
    await scale(1);
    await world.untilCensus({ Ready: 1 });
    await world.until(() => pool().data.machines[0]?.stage === "Running", "it to count as running");
    await world.allocate("arena");
    const { name } = cloud.bought[0]!;
    cloud.destroy(name);
    await world.untilCensus({ Ready: 1 }, "arena", 3 * MINUTE);
    await world.until(() => pool().data.machines.length === 1, "it to be forgotten", 6 * MINUTE);
    expect(world.all("Host").map((host) => host.name)).toEqual([cloud.bought[1]!.name]);
  });

  test("a provider that lists none of its machines is still asked to remove those that are given up", async () => {
    const { world, cloud, scale } = await start();
    Object.assign(cloud, { listsNothing: true, makesDuds: true });
    await scale(4);
    await world.until(() => cloud.bought.length === 3, "a third try", 15 * MINUTE);
    expect(cloud.running).toEqual([cloud.bought[2]!.name]);
  });

  test("a machine that the provider will not take back is shown, and offered until it does", async () => {
    const { world, cloud, scale, pool, why, running } = await start();
    await scale(4);
    await world.untilCensus({ Ready: 4 });
    cloud.keepsMachines = true;
    await scale(0);
    await world.advance(3 * MINUTE);
    expect(pool().data.machines).toMatchObject([{ stage: "Returning" }]);
    expect(why()[0]!.message).toContain("the provider did not take a machine back: that is not allowed");
    cloud.keepsMachines = false;
    await running(0);
  });

  test("a refusal is shown, and the next pool takes over", async () => {
    const { world, cloud, scale, reach, why } = await start();
    cloud.refuses = true;
    await scale(4);
    await reach("BackingOff");
    expect(why()[0]!.message).toContain("The provider refused a machine: there is no capacity");
    await world.apply(hostPool("us"));
    await world.until(() => world.get("HostPool", "us")!.data.status.desiredHosts === 1, "the other pool to try");
    cloud.refuses = false;
    await world.untilCensus({ Ready: 4 });
    await world.until(
      () => cloud.running.length === 1 && world.all("HostPool").every(({ state }) => state === "Steady"),
      "rest",
      5 * MINUTE,
    );
  });

  test.each(["isDown", "listsNothing"] as const)("while it %s, nothing is bought or given back", async (fault) => {
    const { world, cloud, scale, reach, why, running } = await start();
    await scale(8);
    await world.untilCensus({ Ready: 8 });
    await reach("Steady");
    cloud[fault] = true;
    await reach("InDoubt");
    await scale(0);
    await world.advance(3 * MINUTE);
    await scale(12);
    await world.advance(MINUTE);
    expect([cloud.bought.length, cloud.running.length, why()[0]!.code]).toEqual([2, 2, "ProviderInDoubt"]);
    cloud[fault] = false;
    await running(3);
  });

  test("with no gateway, the pool says so", async () => {
    const { cloud, reach, why } = await start();
    await reach("Steady");
    cloud.killGateway();
    await reach("Unattended", 2 * MINUTE);
    expect(why()[0]!.code).toBe("NotServed");
    cloud.startGateway();
    await reach("Steady");
  });

  test("machines that are all taken away at once are replaced, and their matches recorded as lost", async () => {
    const { world, cloud, scale } = await start({ maxHosts: 3 });
    await scale(12);
    await world.untilCensus({ Ready: 12 });
    await world.allocate("arena");
    await world.advance(10_000);
    for (const name of cloud.running) cloud.destroy(name);
    await world.until(() => cloud.bought.length === 6, "three more", 3 * MINUTE);
    await world.untilCensus({ Ready: 12 });
    expect(world.all("Host")).toHaveLength(3);
  });

  test("a silent machine is kept while it may hold a match, and given back if it holds none", async () => {
    const { world, cloud, scale, why } = await start({}, [
      { capacity: { cpuMillis: 0 } },
      { capacity: { cpuMillis: 0 } },
      { capacity: { cpuMillis: 0 } },
    ]);
    await scale(8);
    await world.untilCensus({ Ready: 8 });
    const { nodeName } = await world.allocate("arena");
    const idle = cloud.running.find((name) => name !== nodeName)!;
    for (const name of cloud.running) world.hosts.get(name)!.process.isCutOff = true;
    await world.advance(10 * MINUTE);
    expect([cloud.running.includes(nodeName), cloud.running.includes(idle)]).toEqual([true, false]);
    expect(why()).toContainEqual(
      expect.objectContaining({ code: "SilentHost", message: expect.stringContaining(nodeName) }),
    );
  });

  test("a machine that the pool did not ask for is reported and left alone", async () => {
    const { world, cloud, scale, why } = await start({ joinTimeoutSeconds: 30 });
    for (const name of ["eu-other", "database"]) cloud.plant(name);
    await scale(1);
    await world.advance(3 * MINUTE);
    expect([cloud.running.length, world.census()]).toEqual([3, { Ready: 1 }]);
    expect(why()).toEqual([
      expect.objectContaining({ code: "UnknownMachine", message: expect.stringContaining("eu-other") }),
    ]);
    cloud.destroy("eu-other");
    await world.until(() => why()[0]!.code === "AllIsWell", "it to be forgotten");
  });
});
