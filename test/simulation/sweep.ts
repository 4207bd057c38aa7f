/** Runs many seeds, and prints each that fails. With one seed it also prints what happened. */
import { parseArgs } from "node:util";
import { CLUSTER_FAULTS } from "./clusters/deliberate-faults.js";
import { simulateClusters } from "./clusters/run.js";
import { DELIBERATE_FAULTS } from "./deliberate-faults.js";
import { NO_SDK_FAULTS } from "./no-sdk-faults.js";
import { RunFailure, simulate, simulateNoSdk, type Tampering } from "./run.js";

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "1000" },
    faults: { type: "string" },
    clusters: { type: "boolean" },
  },
});
const seeds = Array.from({ length: Number(values.seeds) }, (_none, index) => Number(values.from) + index);

function failureOf(seed: number, tampering?: Tampering, play = simulate): Promise<RunFailure | void> {
  return play(seed, tampering).catch((failure: RunFailure) => failure);
}

function describe({ message, story, cause }: RunFailure): string {
  return seeds.length === 1 ? [...story, (cause as Error).stack].join("\n") : message;
}

async function sweep(): Promise<void> {
  let failed = 0;
  for (const [index, seed] of seeds.entries()) {
    let failure: RunFailure | void = undefined;
    for (const play of values.clusters ? [simulateClusters] : [simulate, simulateNoSdk, simulateClusters])
      failure ??= await failureOf(seed, {}, play);
    if (failure) failed++;
    if (failure) console.log(describe(failure));
    if ((index + 1) % 500 === 0) console.log(`${index + 1} seeds so far, ${failed} failed`);
  }
  console.log(`${seeds.length - failed} passed, ${failed} failed`);
  if (failed > 0) process.exitCode = 1;
}

/** Counts the seeds that find each deliberate fault whose name or promise has these words. */
async function countFinds(words: string): Promise<void> {
  for (const [name, { breaks, make }] of Object.entries({
    ...(!values.clusters && { ...DELIBERATE_FAULTS, ...NO_SDK_FAULTS }),
    ...CLUSTER_FAULTS,
  })) {
    if (words !== "all" && !`${breaks} ${name}`.includes(words)) continue;
    const play = name in CLUSTER_FAULTS ? simulateClusters : name in NO_SDK_FAULTS ? simulateNoSdk : simulate;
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
