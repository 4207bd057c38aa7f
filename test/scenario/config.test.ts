import { describe, expect, test } from "vitest";
import { explain, type Facts } from "../../actors/explain/index.js";
import { originOf } from "../../actors/fleet/index.js";
import type { FleetVerb } from "../../protocol/messages/index.js";
import { admit } from "../../protocol/resources/index.js";
import { fleet, World } from "../support/world.js";

const GATED = { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false, scaleDownDelaySeconds: 0 } };

/** A fleet whose game crashes on the map "bad", which it gets as a gateway would give it to its host. */
async function start(spec: object = {}, { optional = false, map = "harbour" } = {}) {
  const arena = () => world.get("Fleet", "arena")!;
  function mapOf(set: string | undefined): string | undefined {
    const origin = originOf(arena(), set, { kind: "ConfigMap", name: "maps" });
    if (origin.from === "nowhere") return undefined;
    const source =
      origin.from === "revision" ? world.get("ConfigSnapshot", origin.snapshot.name) : world.get("ConfigMap", "maps");
    return (source?.data.spec.data as any)?.map;
  }
  const world: World = await World.start({
    behaviours: ({ server }) =>
      mapOf(world.get("GameServer", server.name)?.data.set) === "bad"
        ? { readyMs: Infinity, crashMs: 10 }
        : { readyMs: 20 },
  });
  const pod = { volumes: [{ name: "maps", configMap: { name: "maps", optional } }] };
  const apply = async (image: string, more = {}) => {
    await world.apply(fleet("arena", 2, { image, pod, spec: { ...spec, ...more } }));
    await world.advance(1000);
  };
  const write = (name: string, labels = {}) =>
    world.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps", labels }, data: { map: name } });
  const tell = () => world.ask(arena(), { type: "fleet.checkConfig" });
  const facts = (): Facts => ({
    now: world.clock.now(),
    get: (kind, namespace, name) => world.get(kind, name, namespace),
    list: (kind) => world.all(kind),
    outageOf: () => undefined,
    eventsAbout: () => [],
  });
  if (map) await write(map);
  await apply("game:1");
  return {
    world,
    apply,
    write,
    tell,
    status: () => arena().data.status,
    why: (address: any = arena()) => explain(address, facts())!.causes,
    /** The map that a new server of each revision would get. */
    maps: () => Object.fromEntries(arena().data.revisions.map(({ number, set }) => [number, mapOf(set)])),
    async change(name: string) {
      await write(name);
      await tell();
      await world.advance(1000);
    },
    async verb(verb: FleetVerb["verb"], more = {}) {
      expect(
        (await world.ask(arena(), { type: "fleet.verb", writeId: world.newUid(), verb, ...more })).error,
      ).toBeUndefined();
      await world.advance(1000);
    },
  };
}

const codesOf = (causes: { code: string }[]) => causes.map(({ code }) => code);

describe("a changed ConfigMap", () => {
  test("shows the servers with old values until a restart, and a new label is no change", async () => {
    const { world, write, why, apply } = await start();
    await write("harbour", { team: "maps" });
    expect(codesOf(why())).toEqual(["AllIsWell"]);
    await write("dunes");
    expect(why()).toMatchObject([{ code: "ConfigStale", message: expect.stringContaining("2 Ready servers") }]);
    expect(codesOf(why(world.servers()[0]))).toEqual(["ConfigStale"]);
    await apply("game:1", { restartAt: new Date(world.clock.now()).toISOString() });
    expect(codesOf(why())).toEqual(["AllIsWell"]);
  });

  test("that breaks new servers is named, with no advice that would harm, and its mending ends the back-off", async () => {
    const { world, write, why, apply, status } = await start({ progressDeadlineSeconds: 30 });
    await apply("game:2");
    await write("bad");
    await world.allocate("arena").then(({ gameServerName }) => world.endMatch(gameServerName));
    await world.advance(70_000);
    expect([status().phase, why()[0]!.code]).toEqual(["Degraded", "ConfigChanged"]);
    expect(JSON.stringify(why())).not.toMatch(/rollout (undo|restart)/);

    const set = world.all("GameServerSet")[0]!;
    expect(set.data.backOff!.retryAt).toBeGreaterThan(world.clock.now() + 10_000);
    await write("dunes");
    await world.ask(set, { type: "set.configChanged" });
    await world.advance(1000);
    expect(status()).toMatchObject({ phase: "Healthy", readyReplicas: 2 });

    await world.delete("ConfigMap", "maps");
    expect(why()[0]!.code).toBe("ConfigMissing");
  });
});

describe("releaseOnConfigChange", () => {
  const released = { releaseOnConfigChange: true, strategy: GATED };

  test("takes a change through the gates, and undo brings the old values back for good", async () => {
    const { world, change, verb, status, maps, why, apply } = await start(released);
    await change("dunes");
    expect([status().releaseState, maps()]).toEqual(["AwaitingPromotion", { 1: "harbour", 2: "dunes" }]);
    expect(codesOf(why())).toEqual(["AwaitingPromotion"]);
    await verb("promote");
    await verb("undo", { now: true });
    await world.restartControlPlane();
    await apply("game:1");
    await world.advance(31_000);
    expect([status().activeRevision, maps()]).toEqual([3, { 2: "dunes", 3: "harbour" }]);
    expect(codesOf(why())).toEqual(["ConfigNotReleased"]);

    await change("harbour");
    expect([status().currentRevision, codesOf(why())]).toEqual([3, ["AllIsWell"]]);
  });

  test("releases undone values again, and only once, when their writer asks for them", async () => {
    const { world, change, verb, status, maps } = await start({ ...released, revisionHistoryLimit: 1 });
    const ask = async () => {
      await world.ask(world.get("Fleet", "arena")!, { type: "fleet.checkConfig", release: "maps" });
      await world.advance(1000);
    };
    await ask();
    expect(status().currentRevision).toBe(1);
    await change("dunes");
    await verb("abort");
    await ask();
    expect(status()).toMatchObject({ releaseState: "Aborted", currentRevision: 2 });
    await verb("undo");
    await ask();
    await ask();
    expect([status().releaseState, maps()]).toEqual(["AwaitingPromotion", { 3: "harbour", 4: "dunes" }]);
  });

  test("keeps a bad value from the stable revision, and a return to the old one passes no gate", async () => {
    const { world, change, status } = await start(released);
    await change("bad");
    await world.allocate("arena").then(({ gameServerName }) => world.endMatch(gameServerName));
    await world.advance(2000);
    expect(status()).toMatchObject({ releaseState: "Previewing", activeRevision: 1, readyReplicas: 2 });
    await change("harbour");
    expect(status()).toMatchObject({ phase: "Healthy", stableRevision: 3 });
  });

  test("finds a change that nobody told it of", async () => {
    const { world, write, maps } = await start({ releaseOnConfigChange: true });
    await write("dunes");
    await world.advance(31_000);
    expect(maps()).toEqual({ 1: "harbour", 2: "dunes" });
  });

  test("takes no late answer for a change", async () => {
    const { world, change, status } = await start(released);
    const [record, { round }] = [world.get("ConfigMap", "maps")!, world.get("Fleet", "arena")!.data.config!];
    await change("dunes");
    await world.ask(world.get("Fleet", "arena")!, { type: "record.found", address: record, record, round });
    expect(status().currentRevision).toBe(2);
  });

  test("releases neither the creation nor the deletion of a required ConfigMap", async () => {
    const { world, change, tell, maps } = await start(released, { map: "" });
    await change("harbour");
    await world.delete("ConfigMap", "maps");
    await tell();
    expect(maps()).toEqual({ 1: "harbour" });
  });

  test("releases both for an optional one", async () => {
    const { world, change, tell, maps } = await start(released, { map: "", optional: true });
    await change("harbour");
    expect(maps()).toEqual({ 1: undefined, 2: "harbour" });
    await world.delete("ConfigMap", "maps");
    await tell();
    expect(maps()).toEqual({ 2: "harbour", 3: undefined });
  });

  test("makes no revision when it is turned on or off, and keeps values only as long as their revisions", async () => {
    const { world, apply, change, maps } = await start({ revisionHistoryLimit: 1 });
    await apply("game:1", { releaseOnConfigChange: true });
    for (const map of ["a", "b", "c"]) await change(map);
    expect([maps(), world.all("ConfigSnapshot").length]).toEqual([{ 3: "b", 4: "c" }, 2]);
    await apply("game:1");
    expect([maps(), world.all("ConfigSnapshot")]).toEqual([{ 3: "c", 4: "c" }, []]);

    await apply("game:1", { releaseOnConfigChange: true });
    await world.delete("Fleet", "arena", { matches: "refuse" });
    await world.until(() => world.all("Fleet").length === 0, "the fleet is gone");
    expect(world.all("ConfigSnapshot")).toEqual([]);
  });

  test("is refused for more ConfigMaps than a revision keeps", () => {
    const volumes = [..."abcdefghi"].map((name) => ({ name, configMap: { name } }));
    expect(admit(fleet("arena", 1, { pod: { volumes }, spec: released }))).toMatchObject({
      problems: [{ field: "spec.releaseOnConfigChange", message: expect.stringContaining("names 9 ConfigMaps") }],
    });
  });
});
