import { describe, expect, test } from "vitest";
import { STRATEGIES } from "./fleets.js";
import { simulate } from "./run.js";

const SEEDS_EACH = 10;

test.each(STRATEGIES)("the promises and the release invariants hold under %s", async (strategy) => {
  for (let round = 1; round <= SEEDS_EACH; round++) {
    await expect(simulate(round * STRATEGIES.length + STRATEGIES.indexOf(strategy))).resolves.toBeUndefined();
  }
});

test("a seed replays the same run", async () => {
  const journals: string[] = [];
  for (const run of [0, 1]) {
    journals[run] = "";
    await simulate(7, (world) =>
      world.journal.listeners.push((batch) => void (journals[run] += JSON.stringify(batch))),
    );
  }
  expect(journals[0]!.length).toBeGreaterThan(10_000);
  expect(journals[0] === journals[1]).toBe(true);
});

describe("the simulation can fail", () => {
  async function firstFailure(sabotage: Parameters<typeof simulate>[1]): Promise<string> {
    for (let seed = 1; seed <= 60; seed++) {
      const failure = await simulate(seed, sabotage).catch((error) => error.message);
      if (failure) return failure;
    }
    return "nothing was noticed";
  }

  test("without the journal's fence", async () => {
    expect(await firstFailure((world) => (world.journal.ignoresFence = true))).toMatch(/replay with: .*--from \d+/);
  });

  test("when a game's Ready() may free a match that it has not heard of", async () => {
    const failure = await firstFailure((world) => {
      for (const { runtime } of world.hosts.values()) {
        const call = runtime.call.bind(runtime);
        runtime.call = (uid, sdk) => {
          const game = runtime.find(uid)!;
          const { view } = game;
          game.view = { ...view, allocations: view.allocations + 1000 };
          const step = call(uid, sdk);
          game.view = view;
          return step;
        };
      }
    });
    expect(failure).toMatch(/^match-is-safe/);
  });
});
