/** `npm run chaos -- [--repeat N] [--short] [--loopback] [WORDS…]` tries the faults whose names hold any of the words. */
import { availableParallelism, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { FAULTS } from "./faults/index.js";
import { CANNOT_ISOLATE, launch, type Result } from "./launch.js";
import { isolation } from "./site.js";

const { values, positionals: words } = parseArgs({
  allowPositionals: true,
  options: { repeat: { type: "string", default: "1" }, short: { type: "boolean" }, loopback: { type: "boolean" } },
});
const isName = (word: string) => FAULTS.some(({ name }) => name === word);
const chosen = FAULTS.filter(({ name, isLong }) =>
  words.length > 0
    ? words.some((word) => (isName(word) ? name === word : name.includes(word)))
    : !(isLong && values.short),
);
if (chosen.length === 0)
  throw new Error(`no fault is called so. They are:\n${FAULTS.map(({ name }) => name).join("\n")}`);
if (!/^[1-9]\d*$/.test(values.repeat)) throw new Error(`--repeat is ${values.repeat}: give a whole number above 0`);

const ms = (value: number) => `${Math.round(value).toLocaleString("en-US")} ms`;

function describe({ name, seconds, matches, failedCalls, longestWaitMs, electionMs, note, problem }: Result): string {
  if (problem) return `FAILED  ${name}\n${problem}`;
  const { aimMs } = FAULTS.find((fault) => fault.name === name)!;
  const verdict = aimMs && longestWaitMs - (electionMs ?? 0) <= aimMs ? "met" : "MISSED";
  const figures = [
    `longest wait ${ms(longestWaitMs)}`,
    electionMs && `NATS' own election ${ms(electionMs)}`,
    aimMs && `aim ${ms(aimMs)}${electionMs ? " beyond that" : ""}: ${verdict}`,
    `${matches} matches, ${failedCalls} calls made again`,
    `${Math.round(seconds)} s at load ${loadavg()[0]!.toFixed(1)}`,
  ];
  return [`passed  ${name}`, figures.filter(Boolean).join("; "), note].filter(Boolean).join("\n        ");
}

const prefix = values.loopback ? undefined : isolation();
const possible = chosen.filter(({ needs }) => prefix || !needs);
for (const { name } of chosen.filter((fault) => !possible.includes(fault))) {
  console.log(`skipped ${name}: ${CANNOT_ISOLATE}`);
}
console.log(`${availableParallelism()} cores; ${prefix ? "each process in its own network namespace" : "on loopback"}`);
const names = possible.flatMap(({ name }) => Array<string>(Number(values.repeat)).fill(name));
const suite = launch(names, !values.short, prefix);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void suite.stop().then(() => process.exit(1)));
for (const pending of suite.results) {
  const result = await pending;
  console.log(describe(result));
  if (result.problem) process.exitCode = 1;
}
await suite.stop();
