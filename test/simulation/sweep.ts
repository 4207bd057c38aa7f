/** Runs many seeds, and prints each that fails. With one seed it also prints what happened. */
import { parseArgs } from "node:util";
import { simulate } from "./run.js";

const { values } = parseArgs({
  options: { from: { type: "string", default: "1" }, seeds: { type: "string", default: "1000" } },
});
const [from, seeds] = [Number(values.from), Number(values.seeds)];
let failed = 0;
for (let seed = from; seed < from + seeds; seed++) {
  try {
    await simulate(seed);
  } catch (error: any) {
    failed++;
    console.log(
      seeds === 1 ? `${error.story.join("\n")}\n${error.cause.stack}` : `seed ${seed}: ${error.message.split("\n")[0]}`,
    );
  }
  if ((seed - from + 1) % 500 === 0) console.log(`${seed - from + 1} seeds so far, ${failed} failed`);
}
console.log(`${seeds - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
