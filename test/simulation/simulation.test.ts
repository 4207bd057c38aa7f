import { expect, test } from "vitest";
import { STRATEGIES } from "./fleets.js";
import { simulate } from "./run.js";
import { STORIES } from "./stories.js";

const SEEDS_EACH = 4;

test.each(STRATEGIES)("the promises and the release invariants hold under %s", async (strategy) => {
  for (let round = 1; round <= SEEDS_EACH; round++)
    await expect(simulate(round * STRATEGIES.length + STRATEGIES.indexOf(strategy))).resolves.toBeUndefined();
});

test.each(["no-sdk", "pool", "clusters"] as const)("the promises hold in the story %s", async (story) => {
  for (let seed = 1; seed <= SEEDS_EACH; seed++) await expect(STORIES[story].play(seed)).resolves.toBeUndefined();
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
