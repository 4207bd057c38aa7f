import { expect, test } from "vitest";
import { PROMISES, RULES } from "./promises.js";
import type { RunFailure } from "./run.js";
import { FAULTS } from "./stories.js";

const SEEDS_TO_FIND = 12;

test("every promise has a deliberate fault", () => {
  expect(FAULTS.map(({ breaks }) => breaks)).toEqual(expect.arrayContaining(Object.keys(PROMISES)));
});

test.each(FAULTS.map((fault) => [fault.name, fault] as const))(
  "the simulation notices when %s",
  async (_name, { breaks, says = "", firstSeed = 1, make, play }) => {
    const messages: string[] = [];
    for (let seed = firstSeed; seed < firstSeed + SEEDS_TO_FIND; seed++) {
      const failure = await play(seed, make()).catch((error: RunFailure) => error);
      messages.push(failure?.message ?? `Seed ${seed} passed`);
      if (failure?.rule !== breaks || !failure.message.includes(says)) continue;

      expect(failure.message).toContain(`${breaks} is broken. "${RULES[breaks]}" But `);
      expect(failure.message).toContain(`npm run simulate -- --from ${seed} --seeds 1`);
      return;
    }
    expect.fail(`no seed found ${breaks} broken:\n${messages.join("\n")}`);
  },
);
