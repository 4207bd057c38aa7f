/** The thread that matches `logLine`. RE2 takes linear time, and admission bounds the pattern's size. */
import { parentPort } from "node:worker_threads";
import { RE2JS } from "re2js";

export interface LinesQuestion {
  pattern: string;
  lines: string[];
}

parentPort?.on("message", ({ pattern, lines }: LinesQuestion) => {
  const compiled = RE2JS.compile(pattern);
  parentPort?.postMessage(lines.some((line) => compiled.test(line)));
});
