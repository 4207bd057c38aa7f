import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

test("a change of status that waits behind many batches is no conflict for the next edit", async () => {
  const world = await World.start({ shards: 1 });
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  await world.advance(1000);
  const [server] = world.servers();
  const label = (value: string, version: number) => {
    const write = { writeId: world.newUid(), uid: server!.data.meta.uid, version };
    return world.send(server!, { type: "api.update", ...write, meta: { labels: { value } }, spec: {} });
  };

  world.journal.isLeaderless = true;
  const second = label("first", server!.version).then(({ record }) => label("second", record.version));
  await world.advance(10);
  for (let made = 0; made < 18; made++) {
    const data = { text: "x".repeat(90 * 1024) };
    void world.sendApply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: `bulk-${made}` }, data });
  }
  void world.sendAllocate("arena");
  await world.advance(10);
  world.journal.isLeaderless = false;
  expect(await world.settle(second)).toMatchObject({ record: { state: "Allocated" } });
});

test("after a load, every host of a fleet that is too large to ask at once comes into use", async () => {
  const world = await World.start({ shards: 1, hosts: 4 });
  await world.apply(fleet("arena", 3200));
  await world.untilCensus({ Ready: 3200 });
  await world.restartControlPlane();
  await world.advance(3000);
  const replies = await world.settle(
    Promise.all(Array.from({ length: 4 }, () => world.sendAllocate("arena", { scheduling: "Distributed" }))),
  );
  expect(replies.map(({ nodeName }) => nodeName).sort()).toEqual(["host-0", "host-1", "host-2", "host-3"]);
});
