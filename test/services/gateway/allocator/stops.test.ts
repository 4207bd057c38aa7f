import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesLabels, type AllocationSelector } from "../../../../protocol/resources/index.js";
import { onlyFleet, planStops, type SetSummary } from "../../../../services/gateway/allocator/stops.js";

const [FLEET, SET] = ["agones.dev/fleet", "agones.dev/gameserverset"];

function pool(name: string, labels = {}, ready = 1): [string, SetSummary[]] {
  const set = `${name || "loose"}-1`;
  return [name, [{ name: set, labels: { ...labels, [FLEET]: name, [SET]: set }, ready, allocated: 0 }]];
}
const select = (matchLabels = {}, ...matchExpressions: any[]): AllocationSelector => ({
  gameServerState: "Ready",
  matchLabels,
  matchExpressions,
});
const pools = new Map([pool(""), pool("a"), pool("b", { mode: "duel" }, 0), pool("c", { mode: "duel" })]);
const stopsOf = (...selectors: AllocationSelector[]) =>
  planStops(selectors, pools, 100)!.map(({ pool, selectors }) => `${pool}:${selectors}`);

test.each([
  ["a", [select({ [FLEET]: "a" }), select({ [FLEET]: "a", mode: "duel" })]],
  ["a", [select({}, { key: FLEET, operator: "In", values: ["a"] })]],
  ["a", [select({ [FLEET]: "b" }, { key: FLEET, operator: "In", values: ["a"] }), select({ [FLEET]: "a" })]],
  [undefined, [select({ [FLEET]: "a" }), select({ [FLEET]: "b" })]],
  [undefined, [select({ [FLEET]: "a" }), select()]],
  [undefined, [select({ [FLEET]: "" })]],
  [undefined, [select({ [FLEET]: "Not_a_fleet" })]],
])("the one fleet named is %s", (fleet, selectors) => expect(onlyFleet(selectors)).toBe(fleet));

test("stops keep the selectors' order, and neighbours share one", () => {
  const [a, b] = [select({ [FLEET]: "a" }), select({ [FLEET]: "b" })];
  expect(stopsOf(b, a, a, b, select({ [FLEET]: "absent" }))).toEqual(["b:0", "a:1,2", "b:3"]);
});

test("likelier pools come first, and unlikely ones are still asked", () => {
  expect(stopsOf(select({ mode: "duel" }))).toEqual(["c:0", "b:0", ":0", "a:0"]);
});

test("only a requirement on the fleet or the set rules a pool out", () => {
  expect(stopsOf(select({ [SET]: "c-1" }))).toEqual(["c:0", ":0"]);
  expect(stopsOf(select({}, { key: FLEET, operator: "DoesNotExist" }))).toEqual([":0"]);
  expect(stopsOf(select({}, { key: FLEET, operator: "NotIn", values: ["a", "b"] }))).toEqual([":0", "c:0"]);
});

test("a search that is too wide is given up", () => {
  expect(planStops([select(), select()], pools, 6)).toBeUndefined();
});

test("no pool with a server that matches is left out, whatever was added to that server's labels", () => {
  const key = fc.constantFrom(FLEET, SET, "mode");
  const value = fc.constantFrom("", "a", "b", "c", "a-1", "c-1", "loose-1", "duel");
  const requirement = fc.record({
    key,
    operator: fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist"),
    values: fc.array(value, { maxLength: 3 }),
  });
  const selector = fc
    .tuple(fc.dictionary(key, value, { maxKeys: 2 }), fc.array(requirement, { maxLength: 2 }))
    .map(([labels, requirements]) => select(labels, ...requirements));
  const property = fc.property(fc.array(selector, { minLength: 1, maxLength: 3 }), value, (selectors, mode) => {
    const stops = planStops(selectors, pools, 100)!;
    const order = stops.flatMap((stop) => stop.selectors);
    expect(order).toEqual(order.toSorted());
    selectors.forEach((each, position) => {
      for (const [name, [set]] of pools) {
        if (!matchesLabels(each, { ...set!.labels, mode })) continue;
        expect(stops.some((stop) => stop.pool === name && stop.selectors.includes(position))).toBe(true);
        expect(onlyFleet(selectors) ?? name).toBe(name);
      }
    });
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
