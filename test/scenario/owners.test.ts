import { expect, test } from "vitest";
import { explain, type Facts } from "../../actors/explain/index.js";
import type { RecordKind } from "../../protocol/addresses.js";
import { findKind, type OwnerReference } from "../../protocol/resources/index.js";
import { fleet, World, type WorldOptions } from "../support/world.js";
import { startCollector } from "../support/world/collector.js";

const secret = (name: string) => ({ apiVersion: "v1", kind: "Secret", metadata: { name } });
const server = (name: string) => ({ ...fleet(name, 0), kind: "GameServer", spec: fleet(name, 0).spec.template.spec });
const set = (name: string, replicas: number) => ({ ...fleet(name, replicas), kind: "GameServerSet" });

async function stage(options?: WorldOptions) {
  const world = await World.start(options);
  const killCollector = startCollector(world);
  function owner(kind: RecordKind, name: string): OwnerReference {
    const { uid } = (world.get(kind, name)!.data as any).meta;
    return { apiVersion: findKind(kind)!.apiVersion, kind, name, uid };
  }
  const make = (manifest: any, ...ownerReferences: OwnerReference[]) =>
    world.apply({ ...manifest, metadata: { ...manifest.metadata, ownerReferences } });
  const secrets = () =>
    world
      .all("Secret")
      .map(({ name }) => name)
      .sort();
  const untilSecrets = (...names: string[]) =>
    world.until(() => secrets().join() === names.join(), `Secrets [${names}]`);
  return { world, killCollector, owner, make, secrets, untilSecrets };
}

test("an object goes with its last owner, and takes its own dependents, but stays for an owner that is unknown", async () => {
  const { world, owner, make, secrets, untilSecrets } = await stage();
  await make(fleet("arena", 1));
  await make(server("lone"));
  await world.untilCensus({ Ready: 2 });
  const member = owner("GameServer", world.servers({ fleet: "arena" })[0]!.name);
  const lone = owner("GameServer", "lone");
  await make(secret("of-member"), member);
  await make(secret("of-secret"), owner("Secret", "of-member"));
  await make(secret("shared"), member, lone);
  await make(secret("of-pod"), { ...lone, apiVersion: "v1", kind: "Pod", uid: `pod-${lone.uid}` });
  await make(secret("foreign"), { ...member, apiVersion: "fleet.cattle.io/v1alpha1", kind: "Fleet" });
  await make(secret("of-namesake"), { ...lone, uid: "an-earlier-one" });
  await untilSecrets("foreign", "of-member", "of-pod", "of-secret", "shared");

  world.endMatch(member.name);
  await untilSecrets("foreign", "of-pod", "shared");
  await world.advance(5000);
  expect(world.get("Secret", "shared")!.data.meta.ownerReferences).toEqual([lone]);
  await world.ask(world.get("GameServer", "lone")!, {
    type: "api.delete",
    writeId: "1",
    uid: lone.uid,
    cause: "PodDeleted",
  });
  await untilSecrets("foreign", "shared");
  await world.delete("GameServer", "lone");
  await world.advance(120_000);
  expect(secrets()).toEqual(["foreign"]);
});

test.each([
  ["Fleet", fleet("owned", 2), "owned"],
  ["GameServerSet", set("owned", 2), ""],
  ["GameServer", server("owned"), ""],
] as const)("a %s whose owner has gone says so, and goes only after its match", async (kind, manifest, pool) => {
  const { world, owner, make } = await stage();
  await make(secret("owner"));
  await make(manifest, owner("Secret", "owner"));
  await world.untilCensus({ Ready: kind === "GameServer" ? 1 : 2 });
  const { gameServerName } = await world.allocate(pool);
  await world.delete("Secret", "owner");
  await world.advance(120_000);
  expect(world.census()).toEqual({ Allocated: 1 });

  const facts = {
    now: world.clock.now(),
    get: (kind: RecordKind, namespace: string, name: string) => world.get(kind, name, namespace),
    list: (kind: RecordKind) => world.all(kind),
    eventsAbout: () => [],
    outageOf: () => undefined,
    overloadOf: () => undefined,
  } as unknown as Facts;
  expect(explain({ kind, namespace: "default", name: "owned" }, facts)!.causes[0]!.code).toBe("OwnerDeleted");

  world.endMatch(gameServerName);
  await world.until(() => !world.get(kind, "owned") && world.servers().length === 0, "it has gone");
});

test("a Namespace and a Host whose owner has gone wait for the match that they hold", async () => {
  const { world, make } = await stage();
  const namespace = (name: string) => ({ kind: "Namespace", namespace: "", name }) as const;
  const create = (name: string, meta: object) =>
    world.ask(namespace(name), { type: "api.create", writeId: name, uid: name, meta, spec: {} });
  const owner = { apiVersion: "v1", kind: "Namespace", name: "owner", uid: "owner" };
  await create("owner", {});
  await create("team", { ownerReferences: [owner] });
  await make({ apiVersion: "stadion.dev/v1alpha1", kind: "Host", metadata: { name: "host-0" } }, owner);
  await make({ ...fleet("arena", 2), metadata: { name: "arena", namespace: "team" } });
  await world.untilCensus({ Ready: 2 });
  const [match] = world.servers() as [any];
  world.runtimeOf(match).call(match.data.meta.uid, { call: "allocate" });
  await world.untilCensus({ Ready: 1, Allocated: 1 });
  await world.ask(namespace("owner"), { type: "api.delete", writeId: "gone", uid: "owner" });
  await world.untilCensus({ Allocated: 1 });
  world.killAgent("host-0");
  await world.advance(600_000);
  expect([world.census(), world.all("Host").length, world.all("Namespace").length]).toEqual([{ Allocated: 1 }, 1, 1]);

  world.startHost("host-0").runtime.call(match.data.meta.uid, { call: "shutdown" });
  await world.until(() => world.all("Namespace").length === 0, "the Namespace has gone");
  world.killAgent("host-0");
  await world.until(() => world.all("Host").length === 0, "the Host has gone");
});

test("what a restore brings back without its owner goes, and so does what was orphaned while no gateway ran", async () => {
  const { world, killCollector, owner, make, secrets, untilSecrets } = await stage();
  for (const name of ["a", "b"]) {
    await make(secret(name));
    await make(secret(`of-${name}`), owner("Secret", name));
  }
  killCollector();
  await world.delete("Secret", "a");
  const restore = world.journal.backUp();
  const kill = startCollector(world);
  await untilSecrets("b", "of-b");

  kill();
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  expect(secrets()).toEqual(["b", "of-a", "of-b"]);
  startCollector(world);
  await untilSecrets("b", "of-b");
});

test.each([1, 2, 3, 4, 5])("seed %i: through lost messages and failovers, only the ownerless go", async (seed) => {
  const { world, owner, make, untilSecrets } = await stage({ seed, supervisors: 2 });
  startCollector(world);
  const numbers = [0, 1, 2, 3, 4, 5, 6, 7];
  await make(secret("heir"));
  for (const number of numbers) {
    await make(secret(`owner-${number}`));
    await make(secret(`owned-${number}`), owner("Secret", `owner-${number}`));
  }
  world.network.faults = { drop: 0.1, repeat: 0.1, late: 0.5, lateMs: 500 };
  const kept = ["heir"];
  for (const number of numbers) {
    if (number % 3 === 0) world.startSupervisor(`supervisor-${number % 2}`);
    await world.delete("Secret", `owner-${number}`);
    // A new owner races the collectors. Once it is acknowledged, the object must stay.
    await world.advance(world.random() * 300);
    const name = `owned-${number}`;
    if (!world.get("Secret", name)) continue;
    const answer = await world.settle(
      world.sendApply({ ...secret(name), metadata: { name, ownerReferences: [owner("Secret", "heir")] } }),
    );
    if (!answer.error) kept.push(name);
  }
  await world.advance(60_000);
  await untilSecrets(...kept);
});
