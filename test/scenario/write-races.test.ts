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
