import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

test("a delete that refuses while matches run spares a server that is reserved just after it", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  const [server] = world.servers();
  const arena = world.get("Fleet", "arena")!;
  world.runtimeOf(server!).call(server!.data.meta.uid, { call: "label", key: "agones.dev/sdk-a", value: "b" });
  await world.advance(10);
  void world.send(arena, { type: "api.delete", writeId: "w", uid: arena.data.meta.uid, matches: "refuse" });
  await world.until(() => world.get("Pool", "arena")!.state !== "Open", "the pool to close");
  world.runtimeOf(server!).call(server!.data.meta.uid, { call: "reserve", seconds: 60 });
  await world.untilCensus({ Reserved: 1 }, "arena", 1000);
  await world.advance(5000);
  expect(world.census()).toEqual({ Reserved: 1 });
});

test("a write on a version whose batch is stored, and not yet acknowledged, does not conflict", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  await world.advance(3000);
  const { process } = world.supervisors.get("supervisor-0")!;
  // The supervisor misses the acknowledgement of the next edit.
  world.journal.listeners.push(({ changes }) => {
    if (!changes.some((change) => change.kind === "Fleet" && change.data?.spec.replicas === 2)) return;
    process.isCutOff = true;
    world.clock.after(0, () => (process.isCutOff = false));
  });
  void world.sendApply(fleet("arena", 2));
  await world.until(() => world.get("Fleet", "arena")!.data.spec.replicas === 2, "the edit to be stored");
  expect((await world.settle(world.sendApply(fleet("arena", 3)))).error).toBeUndefined();
});

test.each([false, true])("a conditional delete conflicts with an allocation alone (restarts: %s)", async (restarts) => {
  const world = await World.start();
  await world.apply(fleet("arena", 1, { server: { counters: { seats: { capacity: 8 } } } }));
  await world.untilCensus({ Ready: 1 });
  await world.advance(1000);
  const remove = ({ data, version, ...address }: any) =>
    world.ask(address, { type: "api.delete", writeId: world.newUid(), uid: data.meta.uid, version });
  const whileFree = [world.servers()[0]!, world.all("GameServerSet")[0]!, world.get("Fleet", "arena")!];
  await world.allocate("arena");
  const [allocated] = world.servers();
  await world.allocate("arena", { selectors: [{ gameServerState: "Allocated" }] });
  const [joined] = world.servers();
  world.runtimeOf(joined!).call(joined!.data.meta.uid, { call: "updateCounter", name: "seats", countDiff: 1 });
  await world.until(() => world.servers()[0]!.data.counters!.seats!.count === 1, "the game to count a player");
  await world.advance(1000);
  if (restarts) await world.restartControlPlane();

  for (const copy of [...whileFree, allocated]) expect((await remove(copy)).error?.code, copy!.kind).toBe("Conflict");
  expect(world.census()).toEqual({ Allocated: 1 });
  expect((await remove(joined)).error).toBeUndefined();
});
