import { expect, test } from "vitest";
import { compareCrashes } from "../../../actors/analysis-run/crash-share.js";
import { seededRandom } from "../../support/world/clock.js";

/** Twenty matches at a time on each revision. A crash comes in the first fifth of a match. */
function release(crashes: number, stableCrashes: number, minMatches: number, random: () => number): string {
  const sides = [crashes, stableCrashes].map((share) => ({
    share,
    ends: [] as { at: number; outcome: "Crashed" | "Finished" }[],
    outcomes: { Crashed: 0, Finished: 0 },
  }));
  for (let now = 0; now < 5000; now++) {
    const [current, stable] = sides.map(({ share, ends, outcomes }) => {
      for (let slot = 0; slot < 20; slot++) {
        const end = ends[slot];
        if (end && end.at > now) continue;
        if (end) outcomes[end.outcome]++;
        const outcome = random() < share ? "Crashed" : "Finished";
        ends[slot] = { outcome, at: now + (outcome === "Crashed" ? 2 * random() : 8 + 4 * random()) };
      }
      return { running: 20, outcomes };
    });
    const { phase } = compareCrashes({ minMatches }, { current: current!, stable: stable! }, {});
    if (phase !== "Running") return phase;
  }
  return "Running";
}

/** The table in docs/analysis.md. */
test.each([
  [0.01, 0.01, 50, 0],
  [0.1, 0.1, 50, 10],
  [0.05, 0.01, 50, 327],
  [0.05, 0.01, 300, 452],
  [0.1, 0.01, 50, 483],
  [0.2, 0.01, 50, 500],
])("a build that crashes %d of matches, against %d, with minMatches %i", (crashes, stable, minMatches, aborted) => {
  const random = seededRandom(1);
  const verdicts = Array.from({ length: 500 }, () => release(crashes, stable, minMatches, random));
  const count = (phase: string) => verdicts.filter((each) => each === phase).length;
  expect([count("Failed"), count("Successful")]).toEqual([aborted, 500 - aborted]);
});
