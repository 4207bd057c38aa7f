import { afterAll, beforeAll, expect, test } from "vitest";
import { FAULTS } from "./faults/index.js";
import { CANNOT_ISOLATE, launch } from "./launch.js";
import { isolation } from "./site.js";

const prefix = isolation();
const faults = FAULTS.filter(({ isLong }) => !isLong);
const names = faults.filter(({ needs }) => prefix || !needs).map(({ name }) => name);
let suite: ReturnType<typeof launch>;

beforeAll(() => void (suite = launch(names, false, prefix)));
afterAll(() => suite.stop());

for (const { name } of faults) {
  const isSkipped = !names.includes(name);
  const title = `every promise holds through ${name}${isSkipped ? ` (skipped: ${CANNOT_ISOLATE})` : ""}`;
  test.skipIf(isSkipped)(title, { timeout: 600_000 }, async () => {
    const { problem, matches } = await suite.results[names.indexOf(name)]!;
    expect(problem).toBeUndefined();
    expect(matches).toBeGreaterThan(0);
  });
}
