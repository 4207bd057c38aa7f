import type { NatsConnection } from "nats";
import { afterAll, beforeAll, expect, test } from "vitest";
import { subjects } from "../../../../protocol/subjects.js";
import { ensureJournal, purgeGradually, readRange } from "../../../../services/lib/journal/index.js";
import { startNats, type TestNats } from "../../../support/nats.js";

let server: TestNats;
let nats: NatsConnection;
let era: number;
beforeAll(async () => {
  server = await startNats();
  nats = await server.connect();
  ({ era } = await ensureJournal(nats, { shardCount: 8, replicas: 1 }));
});
afterAll(() => server.stop());

/** Appends to the shard and to its neighbour in turn. */
async function fill(shard: number, count: number) {
  const subject = subjects.journalShard(shard);
  const [own, others] = [[], []] as [number[], number[]];
  for (let made = 0; made < count; made++) {
    own.push((await nats.jetstream().publish(subject)).seq);
    others.push((await nats.jetstream().publish(subjects.journalShard(shard + 1))).seq);
  }
  async function left(of = shard): Promise<number[]> {
    const found: number[] = [];
    const range = { subject: subjects.journalShard(of), from: 1, to: (of === shard ? own : others).at(-1)! };
    await readRange(nats, range, ({ sequence }) => found.push(sequence));
    return found;
  }
  return { subject, own, others, left };
}

test("two purges at once discard exactly the subject's messages below the sequence", async () => {
  const { subject, own, others, left } = await fill(0, 80);
  await Promise.all([1, 2].map(() => purgeGradually(nats, { subject, below: own[70]!, era })));
  expect([await left(), await left(1)]).toEqual([own.slice(70), others]);
});

test("a purge that is cancelled leaves no hole, and one for another era's journal deletes nothing", async () => {
  const { subject, own, left } = await fill(2, 10);
  let asked = 0;
  await purgeGradually(nats, { subject, below: own[9]!, era, isCancelled: () => ++asked > 3 });
  await expect(purgeGradually(nats, { subject, below: own[9]!, era: era - 1 })).rejects.toThrow("replaced");
  expect(await left()).toEqual(own.slice(3));
});
