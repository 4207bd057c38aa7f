import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseServer } from "../../../actors/pool/choose.js";
import { PoolInventory } from "../../../actors/pool/inventory/pool-inventory.js";
import { SetInventory } from "../../../actors/pool/inventory/set-inventory.js";
import { findMatching, selectMatching } from "../../../actors/pool/matching.js";

const set: any = {
  name: "arena-1",
  pool: "arena",
  data: { status: {}, spec: { template: { metadata: { labels: { mode: "duel" } } } } },
};
const mode = fc.constantFrom("duel", "siege");
const change = fc.record({
  name: fc.constantFrom("a", "b", "c"),
  state: fc.constantFrom("Ready", "Allocated", "gone"),
  ownMode: fc.option(mode, { nil: undefined, freq: 2 }),
});
const question = fc.record({
  asked: fc.constantFrom("Ready", "Allocated"),
  wanted: fc.option(mode, { nil: undefined }),
  isNegated: fc.boolean(),
});

test("a selector finds the servers that a look at each would, whichever index answers", () => {
  const property = fc.property(fc.array(fc.tuple(change, question), { maxLength: 30 }), (steps) => {
    const inventory = new SetInventory();
    inventory.setRecord(set);
    const servers = new Map<string, any>();
    for (const [{ name, state, ownMode }, { asked, wanted, isNegated }] of steps) {
      const meta = { createdAt: 0, labels: ownMode && { mode: ownMode } };
      const after: any = state === "gone" ? undefined : { name, state, data: { meta, host: "host", allocations: 0 } };
      inventory.replace(servers.get(name), after);
      if (after) servers.set(name, after);
      else servers.delete(name);

      const labels = isNegated
        ? { matchExpressions: [{ key: "mode", operator: "NotIn", values: [wanted] }] }
        : { matchLabels: { mode: wanted } };
      const found = selectMatching(inventory, { gameServerState: asked, ...(wanted && labels) } as any);
      const expected = [...servers.values()].filter(
        ({ state, data }) =>
          state === asked && (!wanted || ((data.meta.labels?.mode ?? "duel") === wanted) !== isNegated),
      );
      expect([...found].map(({ name }) => name)).toEqual(expected.map(({ name }) => name).sort());
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a range of counts finds each host's first server, whether it is asked for the first time or again", () => {
  const count = fc.integer({ min: 0, max: 6 });
  const change = fc.record({
    name: fc.constantFrom(..."abcdef"),
    host: fc.constantFrom("x", "y"),
    count,
    isGone: fc.boolean(),
  });
  const step = fc.tuple(change, fc.record({ minCount: count, maxCount: count }), fc.boolean());
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const inventory = new SetInventory();
    inventory.setRecord(set);
    const servers = new Map<string, any>();
    for (const [{ name, host, count, isGone }, range, isRanked] of steps) {
      const data = { meta: { createdAt: 0 }, host, allocations: 1, counters: { rating: { count, capacity: 9 } } };
      const after: any = isGone && count === 0 ? undefined : { name, state: "Allocated", data };
      inventory.replace(servers.get(name), after);
      if (after) servers.set(name, after);
      else servers.delete(name);

      const ratingOf = (server: any) => server.data.counters.rating.count;
      const inOrder = [...servers.values()]
        .filter((each) => ratingOf(each) >= range.minCount && ratingOf(each) <= (range.maxCount || 9))
        .sort((left, right) => (isRanked && ratingOf(right) - ratingOf(left)) || left.name.localeCompare(right.name));
      const expected = ["x", "y"].flatMap((each) => inOrder.find(({ data }) => data.host === each) ?? []);
      const priorities = isRanked ? [{ type: "Counter", key: "rating", order: "Ascending" } as const] : undefined;
      const found = findMatching(
        inventory,
        { gameServerState: "Allocated", counters: { rating: range } },
        { priorities },
      );
      expect(new Set(Array.isArray(found) ? found : found.heads())).toEqual(new Set(expected));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("among many hosts, the server chosen is the one that a look at each would choose", () => {
  const hosts = [..."abcdefghijklmnop"];
  const change = fc.record({
    name: fc.nat(60).map(String),
    host: fc.constantFrom(...hosts),
    state: fc.constantFrom("Ready", "Ready", "Allocated", "Shutdown", "gone"),
  });
  const step = fc.record({
    changes: fc.array(change, { maxLength: 200, size: "large" }),
    scheduling: fc.constantFrom("Packed", "Distributed"),
    silent: fc.subarray(hosts, { maxLength: 4 }),
  });
  const property = fc.property(fc.array(step), (steps) => {
    const inventory = new PoolInventory();
    inventory.replaceSet(set.name, { ...set, data: { ...set.data, meta: {} } });
    const servers = new Map<string, any>();
    const put = (name: string, after: any) => {
      if (after || servers.has(name)) inventory.replaceServer(servers.get(name), after);
      if (after) servers.set(name, after);
      else servers.delete(name);
    };
    for (const { changes, scheduling, silent } of steps) {
      for (const { name, host, state } of changes) {
        const data = { meta: { createdAt: 0 }, set: set.name, host, allocations: 0 };
        put(name, state === "gone" ? undefined : { name, state, data });
      }
      const view: any = {
        inventory,
        hosts: { availability: (host: string) => (silent.includes(host) ? "silent" : "usable") },
      };
      for (let count = 0; count < 3; count++) {
        const all = [...servers.values()];
        const beside = (server: any, ...states: string[]) =>
          all.filter(({ state, data }) => data.host === server.data.host && states.includes(state)).length;
        const [expected] = all
          .filter(({ state, data }) => state === "Ready" && !silent.includes(data.host))
          .sort(
            (left, right) =>
              (scheduling === "Packed" ? -1 : 1) * (beside(left, "Allocated") - beside(right, "Allocated")) ||
              beside(right, "Ready", "Allocated") - beside(left, "Ready", "Allocated") ||
              (left.name < right.name ? -1 : 1),
          );
        expect(chooseServer({} as any, { selectors: [{}], scheduling } as any, view).server).toBe(expected);
        if (expected) put(expected.name, { ...expected, state: "Allocated" });
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
