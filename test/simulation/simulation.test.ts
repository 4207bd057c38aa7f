import { expect, test } from "vitest";
import { DELIBERATE_FAULTS } from "./deliberate-faults.js";
import { STRATEGIES } from "./fleets.js";
import { NO_SDK_FAULTS } from "./no-sdk-faults.js";
import { PROMISES, RULES } from "./promises.js";
import { RunFailure, simulate, simulateNoSdk } from "./run.js";

const SEEDS_EACH = 4;
const SEEDS_TO_FIND = 12;

test.each(STRATEGIES)("the promises and the release invariants hold under %s", async (strategy) => {
  for (let round = 1; round <= SEEDS_EACH; round++)
    await expect(simulate(round * STRATEGIES.length + STRATEGIES.indexOf(strategy))).resolves.toBeUndefined();
});

test("the promises hold for games with onAllocate and a query", async () => {
  for (let seed = 1; seed <= 3; seed++) await expect(simulateNoSdk(seed)).resolves.toBeUndefined();
});

test("a seed replays the same run", async () => {
  async function journalOf(seed: number): Promise<string> {
    let text = "";
    await simulate(seed, {
      prepare: ({ journal }) => journal.listeners.push((batch) => (text += JSON.stringify(batch))),
    });
    // The nats package makes up the names of inboxes, and nothing depends on them.
    return text.replace(/_INBOX\.[0-9A-Za-z]{22}/g, "_INBOX");
  }
  const first = await journalOf(7);
  expect(first.length).toBeGreaterThan(10_000);
  expect(first === (await journalOf(7))).toBe(true);
});

test("every promise has a deliberate fault", () => {
  const broken = Object.values(DELIBERATE_FAULTS).map(({ breaks }) => breaks);
  expect(broken).toEqual(expect.arrayContaining(Object.keys(PROMISES)));
});

test.each(Object.entries({ ...DELIBERATE_FAULTS, ...NO_SDK_FAULTS }))(
  "the simulation notices when %s",
  async (name, { breaks, says = "", make }) => {
    const play = name in NO_SDK_FAULTS ? simulateNoSdk : simulate;
    const messages: string[] = [];
    for (let seed = 1; seed <= SEEDS_TO_FIND; seed++) {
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
