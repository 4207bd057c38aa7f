import { writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { client, cluster, hosts, latency, nats, rest } from "./cases/allocation.js";
import { noisy, restart } from "./cases/disturbance.js";
import { costs, idle, keeper } from "./cases/footprint.js";
import { history } from "./cases/history.js";
import { ratings, remembered, steady } from "./cases/joins.js";
import { overload } from "./cases/overload.js";
import { probes } from "./cases/probes.js";
import { restOverload } from "./cases/rest-overload.js";
import { fleets, large, memory, spread } from "./cases/scale.js";
import { startFloors } from "./floors.js";
import { Report, type Figure } from "./report.js";
import type { Bench, Settings } from "./stage.js";

const CASES: Record<string, [run: (bench: Bench) => Promise<void>, about: string]> = {
  nats: [nats, "one fleet brought to Ready, then allocated over NATS"],
  latency: [latency, "one caller over NATS"],
  rest: [rest, "allocation over REST"],
  client: [client, "allocation through the typed client"],
  large: [large, "the same rates with --large servers, and with selectors"],
  ratings: [ratings, "joins, each caller with a counter range of its own"],
  steady: [steady, "one caller's longest wait through --seconds of the journal's purges"],
  ids: [remembered, "--ids request ids granted by one fleet, and a failover with them"],
  noisy: [noisy, "p99 while another fleet is replaced and watches run"],
  overload: [overload, "goodput at 5 and 10 times capacity, and another fleet meanwhile"],
  "rest-overload": [restOverload, "the first allocations over REST after a start, and /healthz at twice capacity"],
  memory: [memory, "resident memory with --large servers"],
  spread: [spread, "CPU for each allocation over 64 fleets, 4 supervisors against 1"],
  restart: [restart, "restart with --large servers, before and after --churn matches"],
  cluster: [cluster, "three servers on three NATS nodes, against the one-node floors"],
  fleets: [fleets, "--many fleets"],
  hosts: [hosts, "--many hosts"],
  costs: [costs, "CPU for each match and memory for each server, by kind of process"],
  history: [history, "reading the history with --records matches, and what recording one costs"],
  idle: [idle, "start-up time and idle CPU"],
  keeper: [keeper, "the keeper's memory with --games real games"],
  probes: [probes, "an SDK call's time beside --many probed servers on one host"],
};
const DEFAULT_CASES = ["nats", "latency", "rest"];

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

const list = Object.entries(CASES).map(([name, [, about]]) => `  ${name.padEnd(15)}${about}`);
const program = new Command("npm run bench --")
  .description("Drives `stadion dev` from outside, and compares it with floors that are measured in the same run.")
  .addArgument(new Argument("[cases...]").choices([...Object.keys(CASES), "all"]).default(DEFAULT_CASES))
  .option("--repeats <n>", "times to measure each figure", count, 3)
  .option("--servers <n>", "servers in a fleet, and allocations in each measurement", count, 10_000)
  .option("--large <n>", "servers in a large fleet", count, 100_000)
  .option("--callers <n>", "requests in flight", count, 200)
  .option("--hosts <n>", "simulated hosts", count, 100)
  .option("--rate <n>", "requests a second, in the open loop", count, 500)
  .option("--flood <seconds>", "length of each flood, and of each measurement of probes", count, 10)
  .option("--many <n>", "fleets, hosts or probes, in those cases", count, 1000)
  .option("--churn <n>", "matches that come and go before the second restart", count, 1_000_000)
  .option("--settle <seconds>", "time for request ids to expire and the journal to be purged", count, 150)
  .option("--games <n>", "real game processes", count, 20)
  .option("--seconds <n>", "how long the steady case runs", count, 1800)
  .option("--ids <n>", "request ids to remember", count, 1_200_000)
  .option("--records <n>", "matches in the large history", count, 1_000_000)
  .option("--json <file>", "also write every sample there")
  .addHelpText("after", `\nCases:\n${list.join("\n")}`)
  .parse();

const { json, ...settings } = program.opts<Settings & { json?: string }>();
const asked: string[] = program.processedArgs[0];
const machine =
  `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
  `Node ${process.versions.node}, load ${loadavg()[0]!.toFixed(1)} at the start`;
console.log(`${machine}\nMedians of ${settings.repeats}, with the least and the most; ${settings.callers} callers.`);
// Leaving by `exit` runs the handlers that stop what was started.
process.on("SIGINT", () => process.exit(130));

const floors = await startFloors(Math.ceil(settings.servers / 2));
const results: Record<string, Figure[]> = {};
let hasFailed = false;

async function repeat(once: () => Promise<void>): Promise<void> {
  for (let done = 0; done < settings.repeats; done++) {
    if (process.stderr.isTTY) process.stderr.write(`  repeat ${done + 1} of ${settings.repeats}\r`);
    await once();
  }
}

for (const name of asked.includes("all") ? Object.keys(CASES) : asked) {
  const [run, about] = CASES[name]!;
  const report = new Report();
  console.log(`\n${name}: ${about}`);
  try {
    await run({ ...settings, floors, report, repeat });
  } catch (error) {
    hasFailed = true;
    console.error(`  ${name} failed:`, error);
  }
  console.log(report.toString());
  results[name] = report.figures;
  if (json) writeFileSync(json, JSON.stringify({ machine, settings, results }, undefined, 2));
}
await floors.stop();
// A missed target is a finding, not a failure: these figures depend on the machine.
process.exit(hasFailed ? 1 : 0);
