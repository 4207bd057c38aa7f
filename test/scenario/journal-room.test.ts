import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

const configMap = (name: string, bytes: number) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { text: "x".repeat(bytes) },
});
const message = "the disk of the NATS node nats-0 has only 1.0 MiB free";
const refused = { error: { code: "Busy", message: expect.stringContaining(message) } };

test("as the journal's disks fill, growth is refused first, and nothing that was done is denied", async () => {
  const world = await World.start();
  const tryApply = (manifest: object) => world.settle(world.sendApply(manifest));
  await world.apply(fleet("arena", 3));
  await world.apply(configMap("large", 50_000));
  await world.untilCensus({ Ready: 3 });

  world.journal.shortage = { level: "short", message };
  expect(await tryApply(fleet("other", 1))).toMatchObject(refused);
  expect(await tryApply(configMap("large", 50_001))).toMatchObject(refused);
  expect([world.get("Fleet", "other"), world.get("Pool", "other")]).toEqual([undefined, undefined]);
  await world.apply(configMap("large", 10));
  await world.apply(fleet("arena", 4));
  const granted = await world.allocate("arena", { requestId: "first" });
  await world.untilCensus({ Ready: 3, Allocated: 1 });

  world.journal.shortage = { level: "critical", message };
  expect(await world.allocate("arena", { requestId: "second" })).toMatchObject(refused);
  expect(await tryApply(fleet("arena", 5))).toMatchObject(refused);
  expect(await world.allocate("arena", { requestId: "first" })).toEqual(granted);
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 1, Allocated: 1 });
  expect(await world.delete("ConfigMap", "large")).not.toHaveProperty("error");

  world.journal.shortage = undefined;
  expect(await world.allocate("arena", { requestId: "second" })).toMatchObject({ state: "Allocated" });
  await world.untilCensus({ Allocated: 2 });
});

test("what is deleted while the disks are short leaves the journal within seconds", async () => {
  const world = await World.start();
  const names = Array.from({ length: 20 }, (_none, index) => `map-${index}`);
  for (const name of names) await world.apply(configMap(name, 90_000));
  world.journal.shortage = { level: "critical", message };
  for (const name of names) await world.delete("ConfigMap", name);
  await world.advance(15_000);
  expect(world.journal.bytes).toBeLessThan(90_000);
});
