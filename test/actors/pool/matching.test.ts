import fc from "fast-check";
import { expect, test } from "vitest";
import { SetInventory } from "../../../actors/pool/inventory/set-inventory.js";
import { selectMatching } from "../../../actors/pool/matching.js";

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
