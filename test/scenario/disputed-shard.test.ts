import { expect, test } from "vitest";
import { encode } from "../../protocol/codec.js";
import { decodeBatch, encodeBatch } from "../../protocol/records/index.js";
import { subjects } from "../../protocol/subjects.js";
import { World } from "../support/world.js";
import { Process } from "../support/world/clock.js";

test("an idle shard is taken back from a rival that fenced it and let go at once", async () => {
  const world = await World.start({ shards: 1, hosts: 0 });
  const rival = new Process("rival", world.clock);
  const last = () => decodeBatch(world.journal.shards[0]!.at(-1)!.bytes, world.journal.shards[0]!.at(-1)!.sequence);
  const { format, sequence: after, oldest } = last();
  const fence = encodeBatch({ format, shard: 0, previous: after, oldest, owner: "rival", ownedSince: 1, at: 1 }, []);
  await world.settle(world.journal.portOf(rival).append(0, fence, { id: "fence", after }));
  for (const claimed of [[0], []]) {
    const heartbeat = { v: 1, id: "rival", name: "rival", claimed, serving: [], leaving: true };
    world.network.busOf(rival).publish(subjects.members, encode(heartbeat));
    await world.advance(10);
  }
  await world.advance(5000);
  expect(last().owner).toBe("supervisor-0");
});
