import fc from "fast-check";
import { expect, test } from "vitest";
import { keyOf } from "../../../protocol/addresses.js";
import { decodeBatch, encodeBatch, encodeChange } from "../../../protocol/records/index.js";
import { Answers } from "../../../services/supervisor/answers/answers.js";
import { digestOf } from "../../../services/supervisor/answers/segments.js";

const HEADER = { format: 2, shard: 0, previous: 0, oldest: 0, owner: "a", ownedSince: 1, at: 2 };
/** A run's length, and the second to which expiries are rounded. */
const KEPT_LONGER_MS_MAX = 2000;

/** A shard's answers, with the journal that its batches make. */
class Shard {
  answers = new Answers();
  now = 0;
  readonly stored = new Map<string, any>();
  private names = 0;

  add(key: string, value: Uint8Array | number, forMs: number): void {
    this.answers.add({ answer: [key, value], forMs, at: this.now, place: { namespace: "default", pool: "arena" } });
  }

  commit(): void {
    const rows = this.answers.takeChanges(this.now, () => String(this.names++)).map((change) => encodeChange(change));
    for (const row of decodeBatch(encodeBatch(HEADER, rows), 1).rows as any[]) {
      if (row.data) this.stored.set(keyOf(row), row);
      else expect(this.stored.delete(keyOf(row))).toBe(true);
    }
  }

  expire(): void {
    this.answers.expire(this.now, (key) => this.stored.delete(key));
  }

  failOver(): void {
    this.answers = new Answers();
    for (const segment of this.stored.values()) this.answers.load(segment);
  }
}

function twoKeysWithOneDigest(): string[] {
  const seen = new Map<number, string>();
  for (let id = 0; ; id++) {
    const key = `default/arena/${id}`;
    const other = seen.get(digestOf(key));
    if (other) return [other, key];
    seen.set(digestOf(key), key);
  }
}

test("an answer is found for its whole time and soon after is not, through batches, seals and failovers", () => {
  const keys = [...twoKeysWithOneDigest(), "default/arena:ticket", "default/*/search", "other/arena/1"];
  const step = fc.record({
    added: fc.array(
      fc.record({
        key: fc.constantFrom(...keys),
        bytes: fc.constantFrom(0, 400, 10_000, 60_000),
        forMs: fc.constantFrom(2000, 10_000),
      }),
      { maxLength: 4 },
    ),
    waitMs: fc.constantFrom(0, 1, 300, 1000, 4000),
    then: fc.constantFrom("go on", "expire", "fail over"),
  });
  const property = fc.property(fc.array(step, { maxLength: 30, size: "max" }), (steps) => {
    const shard = new Shard();
    const given: { key: string; id: number; until: number }[] = [];
    const idsOf = (key: string) =>
      shard.answers.recall(key).map((value) => (typeof value === "number" ? value : value[0]));
    for (const { added, waitMs, then } of steps) {
      for (const { key, bytes, forMs } of added) {
        const id = given.length;
        given.push({ key, id, until: shard.now + forMs });
        shard.add(key, bytes ? Buffer.alloc(bytes, id) : id, forMs);
        expect(idsOf(key)).toContain(id);
      }
      if (added.length > 0) shard.commit();
      shard.now += waitMs;
      if (then === "fail over") shard.failOver();
      if (then !== "go on") shard.expire();
      for (const key of keys) {
        const idsUntil = (time: number) =>
          given.filter((each) => each.key === key && each.until > time).map(({ id }) => id);
        const found = idsOf(key);
        expect(found).toEqual(expect.arrayContaining(idsUntil(shard.now)));
        if (then !== "go on") expect(idsUntil(shard.now - KEPT_LONGER_MS_MAX)).toEqual(expect.arrayContaining(found));
      }
      const grants = keys.flatMap((key) => shard.answers.recall(key)).filter((value) => typeof value !== "number");
      expect(shard.answers.quotas.grants).toBe(grants.length);
    }
    shard.now += 20_000;
    shard.expire();
    expect([shard.stored.size, shard.answers.quotas.grants]).toEqual([0, 0]);
  });
  fc.assert(property, { seed: 15, numRuns: 60 });
});

test("answers that come one to a batch end up many to a record, and a fraction of their size", () => {
  const shard = new Shard();
  for (; shard.now < 2000; shard.now++) {
    const status = JSON.stringify({ gameServerName: `arena-${shard.now}` }).padEnd(400, "labels and addresses");
    shard.add(`default/arena/match-${shard.now}`, Buffer.from(status), 600_000);
    shard.commit();
  }
  const bytes = [...shard.stored.values()].reduce((sum, segment) => sum + encodeChange(segment).length, 0);
  expect(shard.stored.size).toBeLessThan(2000 / 16);
  expect(bytes).toBeLessThan((2000 * 400) / 10);
});
