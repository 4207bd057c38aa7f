import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { packageRoot } from "../../services/lib/system/index.js";
import type { Figures } from "./faults/index.js";

export interface Plan {
  names: string[];
  isLong: boolean;
  isIsolated: boolean;
  dir: string;
}

export interface Result extends Figures {
  name: string;
  seconds: number;
  matches: number;
  failedCalls: number;
  longestWaitMs: number;
  /** Absent if every promise was kept. */
  problem?: string;
}

export const CANNOT_ISOLATE = "it needs Linux namespaces, with unshare, ip and nft";

/** Tries the faults in order, in a process of its own, behind `prefix` if it can be isolated. Gives a result for each. */
export function launch(names: string[], isLong: boolean, prefix: string[] | undefined) {
  const dir = mkdtempSync(path.join(tmpdir(), "stadion-chaos-"));
  const plan: Plan = { names, isLong, isIsolated: prefix !== undefined, dir };
  const runner = [process.execPath, "--import", "tsx", "test/chaos/runner.ts", JSON.stringify(plan)];
  const [program, ...args] = [...(prefix ?? []), ...runner];
  // In a process group of its own, Ctrl-C reaches the launcher alone, which then cleans up.
  const child = spawn(program!, args, { cwd: packageRoot, stdio: ["ignore", "pipe", "inherit"], detached: true });
  const closed = once(child, "close");
  // `unshare` ignores gentler signals, and takes every process inside with it.
  const end = () => child.kill(prefix ? "SIGKILL" : "SIGTERM");
  process.once("exit", end);

  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let hasFailed = false;
  const results = names.map(async (name): Promise<Result> => {
    const { done, value } = await lines.next();
    const problem = "the suite ended before this fault was tried";
    const result = done
      ? { name, seconds: 0, matches: 0, failedCalls: 0, longestWaitMs: 0, problem }
      : JSON.parse(value);
    hasFailed ||= !done && result.problem !== undefined;
    return result;
  });

  /** Keeps the logs if a fault has failed. */
  async function stop(): Promise<void> {
    end();
    await closed;
    if (!hasFailed) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  return { results, stop };
}
