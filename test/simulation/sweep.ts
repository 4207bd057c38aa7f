/** Runs many seeds, and prints each that fails. With one seed it also prints what happened. */
import { parseArgs } from "node:util";
import type { RunFailure, simulate, Tampering } from "./run.js";
import { FAULTS, STORIES } from "./stories.js";

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "1000" },
    faults: { type: "string" },
    story: { type: "string" },
  },
});
const seeds = Array.from({ length: Number(values.seeds) }, (_none, index) => Number(values.from) + index);

const isChosen = (story: string): boolean => (values.story ?? story) === story;
const stories = Object.entries(STORIES).flatMap(([name, story]) => (isChosen(name) ? story : []));
if (stories.length === 0) throw new Error(`--story ${values.story}: choose from ${Object.keys(STORIES).join(", ")}`);

function failureOf(seed: number, tampering: Tampering, play: typeof simulate): Promise<RunFailure | void> {
  return play(seed, tampering).catch((failure: RunFailure) => failure);
}

function describe({ message, story, cause }: RunFailure): string {
  return seeds.length === 1 ? [...story, (cause as Error).stack].join("\n") : message;
}

async function sweep(): Promise<void> {
  let failed = 0;
  for (const [index, seed] of seeds.entries()) {
    let failure: RunFailure | void = undefined;
    for (const { play } of stories) failure ??= await failureOf(seed, {}, play);
    if (failure) failed++;
    if (failure) console.log(describe(failure));
    if ((index + 1) % 500 === 0) console.log(`${index + 1} seeds so far, ${failed} failed`);
  }
  console.log(`${seeds.length - failed} passed, ${failed} failed`);
  if (failed > 0) process.exitCode = 1;
}

/** Counts the seeds that find each deliberate fault whose name or promise has these words. */
async function countFinds(words: string): Promise<void> {
  for (const { name, breaks, make, play } of FAULTS.filter(({ story }) => isChosen(story))) {
    if (words !== "all" && !`${breaks} ${name}`.includes(words)) continue;

    const counts: Record<string, number> = {};
    for (const seed of seeds) {
      const failure = await failureOf(seed, make(), play);
      if (failure && seeds.length === 1) console.log(describe(failure));
      const outcome = failure ? (failure.rule ?? "an error") : "nothing";
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
    const found = Object.entries(counts).map(([outcome, count]) => `${outcome} in ${count}`);
    console.log(`${name} (${breaks}): found ${found.join(", ")}`);
    if (!counts[breaks]) process.exitCode = 1;
  }
}

await (values.faults === undefined ? sweep() : countFinds(values.faults));
