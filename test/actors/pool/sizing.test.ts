import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { emptyCount, freeIn, heldIn, processesIn, sumOf } from "../../../actors/pool/sizing-counts.js";
import { RESTART_PATIENCE_MS } from "../../../actors/pool/sizing-restart.js";
import { HOLD_BACK_MS, sizeSets, type SetCount, type SetSize } from "../../../actors/pool/sizing.js";
import type { PoolPlan, SizeRule, Sizing } from "../../../protocol/messages/index.js";

const check = (property: fc.IProperty<any>) => fc.assert(property, { seed: 3, numRuns: 500 });

function planOf(sizing: Sizing, rules: Record<string, SizeRule>): PoolPlan {
  const routing = { revision: 1, role: "active", ready: "ordinary", allocated: "ordinary" } as const;
  const sets = Object.entries(rules).map(([name, size]) => ({ name, uid: name, routing, size }));
  return { type: "pool.plan", number: 1, fleetUid: "fleet", scheduling: "Packed", sizing, sets };
}

const set = (name: string, counts: Partial<SetCount> = {}): SetCount => ({ ...emptyCount(name), ...counts });
const sizes = (plan: PoolPlan, counts: SetCount[]) => sizeSets(plan, counts, undefined, 0).sizes;

/** What a set does with its size: it ends starting servers before Ready ones, and creates what it may. */
function obey(count: SetCount, { free, createAtMost = Infinity }: SetSize): SetCount {
  const ready = Math.min(count.ready, free);
  const starting = Math.min(free - ready, count.starting + createAtMost);
  return { ...count, ready, starting };
}

const small = fc.nat(30);
const anySet = (name: string) =>
  fc
    .record({ ready: small, starting: small, allocated: small, reserved: fc.nat(3), ending: fc.nat(3) })
    .map((counts) => set(name, counts));
const allowance = fc.oneof(
  fc.integer({ min: 1, max: 10 }),
  fc.integer({ min: 1, max: 99 }).map((percent) => `${percent}%`),
);
const limits = fc.record({ maxSurge: allowance, maxUnavailable: allowance });
const anyRule: fc.Arbitrary<SizeRule> = fc.oneof(
  fc.constant({ rule: "none" as const }),
  fc.record({ rule: fc.constant("full" as const), atLeastOne: fc.boolean() }),
  fc.record({ rule: fc.constant("share" as const), percent: fc.nat(100), atLeastOne: fc.boolean() }),
  fc.record({ rule: fc.constant("count" as const), servers: small }),
);
const rolling = (replicas: number, given: Sizing["rolling"]) =>
  planOf({ replicas, rolling: given }, { v2: { rule: "incoming" }, v1: { rule: "outgoing", fallback: true } });

describe("size rules", () => {
  test("every size is a whole number, never negative, and a set that the plan leaves out gets none", () => {
    check(
      fc.property(fc.nat(100), anyRule, anySet("a"), anySet("b"), anySet("c"), (replicas, rule, ...counts) => {
        const result = sizes(planOf({ replicas }, { a: rule, b: { rule: "rest", of: "a" } }), counts);
        for (const value of result.flatMap((size) => [size.free, size.freeTarget, size.replicas])) {
          expect(Number.isInteger(value) && value >= 0).toBe(true);
        }
        expect(result[2]).toMatchObject({ free: 0, replicas: 0 });
      }),
    );
  });

  test("one full set brings the fleet to max(replicas, held), wherever the held servers are", () => {
    check(
      fc.property(fc.nat(100), anySet("new"), anySet("old"), (replicas, ...counts) => {
        const held = sumOf(counts, heldIn);
        const free = sumOf(sizes(planOf({ replicas }, { new: { rule: "full" } }), counts), (size) => size.free);
        expect(free + held).toBe(Math.max(replicas, held));
      }),
    );
  });

  test.each<[string, number, SizeRule, Partial<SetCount>, number]>([
    ["only the free pool is duplicated", 100, { rule: "full", atLeastOne: true }, {}, 30],
    ["a fully allocated fleet still tries one server", 70, { rule: "full", atLeastOne: true }, {}, 1],
    ["a held server is that one", 70, { rule: "full", atLeastOne: true }, { allocated: 1 }, 0],
    ["an empty fleet tries none", 0, { rule: "full", atLeastOne: true }, {}, 0],
    ["a share rounds up", 100, { rule: "share", percent: 11 }, {}, 4],
    ["a count includes held servers", 100, { rule: "count", servers: 3 }, { allocated: 1 }, 2],
    ["a count may exceed the pool", 71, { rule: "count", servers: 3 }, {}, 3],
  ])("beside 70 matches: %s", (_, replicas, rule, counts, free) => {
    const plan = planOf({ replicas }, { v1: { rule: "full" }, v2: rule });
    expect(sizes(plan, [set("v1", { allocated: 70 }), set("v2", counts)])[1]?.free).toBe(free);
  });

  test("after a scale-down, Allocated servers beyond replicas are the overflow", () => {
    const counts = [set("v1", { allocated: 1 }), set("v2", { allocated: 3 })];
    expect(sizes(planOf({ replicas: 2 }, { v2: { rule: "full" } }), counts).map((size) => size.replicas)).toEqual([
      0, 1,
    ]);
  });
});

describe("a rolling update", () => {
  test("starts a fleet of 10 at 8 old and 5 new servers, where Agones settles too", () => {
    const result = sizes(rolling(10, { maxSurge: "25%", maxUnavailable: "25%" }), [
      set("v1", { ready: 10 }),
      set("v2"),
    ]);
    expect(result.map((size) => size.free)).toEqual([8, 5]);
  });

  test("from any counts, keeps within its surge and never takes the last Ready server", () => {
    check(
      fc.property(
        fc.nat(100),
        fc.integer({ min: 1, max: 9 }),
        allowance,
        fc.boolean(),
        anySet("v1"),
        anySet("v2"),
        (replicas, maxSurge, maxUnavailable, paused, ...counts) => {
          const result = sizes(rolling(replicas, { maxSurge, maxUnavailable, paused }), counts);
          const after = counts.map((count, index) => obey(count, result[index]!));
          const wanted = Math.max(0, replicas - sumOf(counts, heldIn));
          expect(sumOf(after, freeIn)).toBeLessThanOrEqual(wanted + maxSurge);
          expect(sumOf(after, freeIn)).toBeGreaterThanOrEqual(wanted);
          if (wanted > 0 && counts.some(({ ready }) => ready > 0))
            expect(sumOf(after, ({ ready }) => ready)).toBeGreaterThan(0);
        },
      ),
    );
  });

  test("finishes one started server at a time, with no more than maxUnavailable missing", () => {
    check(
      fc.property(
        fc.integer({ min: 1, max: 40 }),
        small,
        allowance,
        fc.integer({ min: 1, max: 5 }),
        (free, allocated, maxSurge, maxUnavailable) => {
          const plan = rolling(free + allocated, { maxSurge, maxUnavailable });
          let counts = [set("v1", { ready: free, allocated }), set("v2")];
          for (let started = 0; started <= free; started++) {
            const result = sizes(plan, counts);
            const [old, fresh] = counts.map((count, index) => obey(count, result[index]!)) as [SetCount, SetCount];
            expect(old.ready + fresh.ready).toBeGreaterThanOrEqual(free - maxUnavailable);
            counts = [
              old,
              fresh.starting > 0 ? { ...fresh, ready: fresh.ready + 1, starting: fresh.starting - 1 } : fresh,
            ];
          }
          expect(counts.map((count) => [count.ready, count.starting])).toEqual([
            [0, 0],
            [free, 0],
          ]);
        },
      ),
    );
  });

  test("does not move while paused", () => {
    check(
      fc.property(small, small, limits, (old, fresh, given) => {
        const counts = [set("v1", { ready: old }), set("v2", { ready: fresh })];
        expect(sizes(rolling(old + fresh, { ...given, paused: true }), counts).map((size) => size.free)).toEqual([
          old,
          fresh,
        ]);
      }),
    );
  });

  test("refills the old set only while the new one has not started a server", () => {
    const plan = rolling(10, { maxSurge: 2, maxUnavailable: 2 });
    expect(sizes(plan, [set("v1", { ready: 1 }), set("v2", { starting: 4 })])[0]?.free).toBe(8);
    expect(sizes(plan, [set("v1", { ready: 1 }), set("v2", { starting: 3, ready: 1 })])[0]?.free).toBe(1);
  });
});

test("strict: nothing is created beside an older process, or beyond replicas", () => {
  check(
    fc.property(fc.nat(100), fc.option(anySet("v1"), { freq: 2 }), anySet("v2"), (replicas, old, fresh) => {
      const counts = [fresh, old ?? set("v1")];
      const allowed = sizes(planOf({ replicas, strict: true }, { v2: { rule: "full" } }), counts)[0]?.createAtMost;
      expect(allowed).toBe(processesIn(counts[1]!) > 0 ? 0 : Math.max(0, replicas - processesIn(fresh)));
    }),
  );
});

describe("a restart", () => {
  const restart = { maxUnavailable: "25%", order: ["v1", "v2"] };
  const plan = planOf({ replicas: 10, restartBefore: 1, restart }, { v2: { rule: "full" }, v1: { rule: "full" } });
  const stale = (ready: number, starting = 0) => ({ ready, starting, stale: ready, staleReady: ready });
  const replaced = (counts: SetCount[]) => sizes(plan, counts).map((size) => size.replaceStale ?? 0);

  test("takes the sets in order, and counts the missing servers of all that it has reached", () => {
    expect(replaced([set("v1", stale(10)), set("v2", stale(10))])).toEqual([2, 0]);
    expect(replaced([set("v1", { ready: 9, starting: 1 }), set("v2", stale(10))])).toEqual([0, 1]);
  });

  test("goes on in a fleet that is never full, but not if its replacements fail to start", () => {
    const busy = [set("v1", stale(6, 4))];
    const waiting = sizeSets(plan, busy, undefined, 0);
    expect([waiting.sizes[0]?.replaceStale, waiting.reviewAt]).toEqual([0, RESTART_PATIENCE_MS]);
    const round = sizeSets(plan, busy, waiting.memo, RESTART_PATIENCE_MS);
    expect(round.sizes[0]?.replaceStale).toBe(2);
    expect(sizeSets(plan, [set("v1", stale(4, 6))], round.memo, 9 * RESTART_PATIENCE_MS).sizes[0]?.replaceStale).toBe(
      0,
    );
  });
});

test("an ended match is replaced only once the autoscaler has had its say, or has been silent too long", () => {
  const plan = (allocatedSeen: number) => planOf({ replicas: 4, allocatedSeen }, { v1: { rule: "full" } });
  const counts = [set("v1", { ready: 2, allocated: 1 })];
  const held = sizeSets(plan(2), counts, undefined, 0);
  expect(held).toMatchObject({ sizes: [{ free: 3, createAtMost: 0 }], reviewAt: HOLD_BACK_MS });
  expect(sizeSets(plan(1), counts, held.memo, 1).sizes[0]?.createAtMost).toBeUndefined();
  expect(sizeSets(plan(2), counts, held.memo, HOLD_BACK_MS).sizes[0]?.createAtMost).toBeUndefined();
});
