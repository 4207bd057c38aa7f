import fc from "fast-check";
import { expect, test } from "vitest";
import { shareEqualParts, weightOf } from "../../../../services/lib/system/index.js";

const { data } = fc.letrec((tie) => ({
  data: fc.dictionary(fc.constantFrom("a", "b"), tie("value"), { noNullPrototype: true }),
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom<unknown>(undefined, null, 1, "short", "x".repeat(100), "y".repeat(100), [1], [2], Uint8Array.of(1)),
    tie("data"),
  ),
}));

test("sharing changes neither value, and frees at most the old one", () => {
  const property = fc.property(data, data, (...values) => {
    const [old, next] = values.map((value) => structuredClone(value)) as [object, object];
    expect(shareEqualParts(old, next)).toBeLessThanOrEqual(weightOf(old));
    expect([old, next]).toStrictEqual(values);
    expect(shareEqualParts(old, structuredClone(old))).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
