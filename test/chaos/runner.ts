/** Tries faults on a cluster, and prints each result as a line of JSON. `launch` starts it. */
import path from "node:path";
import { inspect } from "node:util";
import { startCluster } from "./cluster.js";
import { FAULTS } from "./faults/index.js";
import type { Plan, Result } from "./launch.js";
import { Site } from "./site.js";
import { Stage, type Form } from "./stage.js";

const SHORT: Form = {
  replicas: 240,
  everyMs: 150,
  briskMatches: 40,
  timeoutMs: 60_000,
  floodRequests: 20_000,
  floodOutstanding: 20_000,
};
const LONG: Form = {
  replicas: 1200,
  everyMs: 40,
  briskMatches: 400,
  timeoutMs: 15_000,
  floodRequests: 500_000,
  floodOutstanding: 80_000,
};

const { names, isLong, isIsolated, dir } = JSON.parse(process.argv[2]!) as Plan;
const site = new Site(isIsolated);
let stage: Stage | undefined;
let clusters = 0;

async function stopCluster(): Promise<void> {
  await stage?.cluster.stop();
  stage = undefined;
}

async function stageFor(needsSmallDisks: boolean): Promise<Stage> {
  // A small disk is in memory and syncs at no cost, which would flatter the long form's figures.
  const hasSmallDisks = isIsolated && (needsSmallDisks || !isLong);
  if (stage?.cluster.hasSmallDisks === hasSmallDisks) return stage;
  await stopCluster();
  const cluster = await startCluster(site, path.join(dir, `cluster-${++clusters}`), hasSmallDisks);
  stage = new Stage(cluster, isLong ? LONG : SHORT);
  await stage.setUp();
  return stage;
}

async function attempt(name: string): Promise<Result> {
  const fault = FAULTS.find((each) => each.name === name)!;
  const result: Result = { name, seconds: 0, matches: 0, failedCalls: 0, longestWaitMs: 0 };
  const startedAt = performance.now();
  try {
    const current = await stageFor(fault.needs === "small disks");
    await current.play(async () => void Object.assign(result, await fault.run(current)));
    const { matches, failures, longestWaitMs } = current.traffic;
    Object.assign(result, { matches: matches.length, failedCalls: failures.length, longestWaitMs });
  } catch (error) {
    result.problem = `${inspect(error, { depth: 3 })}\nThe processes' logs are in ${dir}/cluster-${clusters}.`;
    // The next fault gets a cluster that this one has not spoilt.
    await stopCluster();
  }
  return { ...result, seconds: (performance.now() - startedAt) / 1000 };
}

const quit = () => void stopCluster().then(() => process.exit());
process.once("SIGTERM", quit).once("SIGINT", quit).stdout.once("error", quit);
for (const name of names) console.log(JSON.stringify(await attempt(name)));
quit();
