import fc from "fast-check";
import { expect, test } from "vitest";
import { Table } from "../../../../services/gateway/read-model/table.js";

test("a table's sorted rows agree with its changes, whenever they are read", () => {
  const step = fc.record({
    name: fc.constantFrom("a", "b", "c"),
    act: fc.constantFrom("put", "remove", "read"),
    isLarge: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    const table = new Table<any>(8);
    table.history.open(0);
    const expected = new Map<string, number>();
    for (const [version, { name, act, isLarge }] of [...steps, { name: "", act: "read", isLarge: false }].entries()) {
      const before = table.get("games", name);
      if (act === "read") {
        expect(table.rows.valuesArray().map((row) => [row.name, row.version])).toEqual([...expected].sort());
      } else if (act === "put") {
        const text = isLarge ? String(version).repeat(10_000) : "";
        table.change({ version, before, after: { namespace: "games", name, version, text } });
        expected.set(name, version);
      } else if (expected.delete(name)) table.change({ version, before });
      expect(table.size).toBe(expected.size);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("rows that are sorted ahead of a read come out the same", () => {
  const table = new Table<any>(8);
  const expected = new Map<string, number>();
  const names = fc.sample(fc.integer({ min: 0, max: 5000 }).map(String), { seed: 1, numRuns: 20_000, unbiased: true });
  for (const [version, name] of names.entries()) {
    const before = table.get("games", name);
    if (before && version % 3 === 0) {
      table.change({ version, before });
      expected.delete(name);
    } else {
      table.change({ version, before, after: { namespace: "games", name, version } });
      expected.set(name, version);
    }
    if (version % 700 === 0) table.sortAhead();
  }
  let rounds = 0;
  for (let name = 0; name < 3000; name++) {
    table.change({ version: 0, after: { namespace: "games", name: `x${name}`, version: 0 } });
    expected.set(`x${name}`, 0);
  }
  while (table.sortAhead()) expect(++rounds).toBeLessThan(20);
  expect(rounds).toBeGreaterThan(2);
  const byName = [...expected].sort(([left], [right]) => (left < right ? -1 : 1));
  expect(table.rows.valuesArray().map((row) => [row.name, row.version])).toEqual(byName);
});
