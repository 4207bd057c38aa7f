/** What a Fleet promises while its pool, on another shard, does not hear from it. */
import { expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import type { FleetVerb } from "../../protocol/messages/index.js";
import { fleet, World } from "../support/world.js";

const canary = { strategy: { type: "Canary", canary: { steps: [{ setWeight: 100 }, { pause: {} }] } } };
const arena = (world: World) => world.get("Fleet", "arena")!;

async function canaryAtFullWeight(): Promise<World> {
  const world = await World.start();
  await world.apply(fleet("arena", 2, { spec: canary }));
  await world.apply(fleet("arena", 2, { spec: canary, image: "game:2" }));
  await world.until(() => arena(world).data.status.phase === "Paused", "the pause");
  await world.advance(1000);
  return world;
}

function losePlans(world: World): () => void {
  world.network.intercept = ({ data }) => (decode(data) as any)?.message?.type === "pool.plan";
  return () => (world.network.intercept = undefined);
}

function send(world: World, verb: FleetVerb["verb"]) {
  const request = {
    isAnswered: false,
    answer: world.send(arena(world), { type: "fleet.verb", writeId: world.newUid(), verb }),
  };
  void request.answer.then(() => (request.isAnswered = true));
  return request;
}

test.each(["abort", "undo"] as const)(
  "%s is done once and answered only when the pool has it, across resends and a restart",
  async (verb) => {
    const world = await canaryAtFullWeight();
    const heal = losePlans(world);
    const request = send(world, verb);
    await world.advance(5000);
    await world.restartControlPlane();
    await world.advance(5000);
    expect(request.isAnswered).toBe(false);

    heal();
    const { record } = await world.settle(request.answer);
    expect(record.data.status.currentRevision).toBe(verb === "undo" ? 3 : 2);
    const { gameServerName } = await world.allocate("arena");
    expect(world.get("GameServer", gameServerName)?.data.set).toBe(arena(world).data.stable);
  },
);

test("an update is answered without the pool", async () => {
  const world = await canaryAtFullWeight();
  losePlans(world);
  const { record } = await world.apply(fleet("arena", 2, { spec: canary, image: "game:3" }));
  expect(record.data.status).toMatchObject({ currentRevision: 3, phase: "Progressing" });
});

test("a match that begins after the Fleet last counted still stops a careful delete", async () => {
  const world = await canaryAtFullWeight();
  const heal = losePlans(world);
  const { uid } = arena(world).data.meta;
  const deleting = world.send(arena(world), { type: "api.delete", writeId: world.newUid(), uid, matches: "refuse" });
  await world.advance(500);
  expect((await world.allocate("arena")).state).toBe("Allocated");

  heal();
  expect((await world.settle(deleting)).error.code).toBe("NotApplicable");
  await world.advance(5000);
  expect(arena(world).data.meta.deletedAt).toBeUndefined();
  expect(world.census()).toEqual({ Allocated: 1, Ready: 2 });
});
