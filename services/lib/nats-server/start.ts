import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { StadionError } from "../../../protocol/errors.js";
import { comesTrue } from "../system/index.js";

const START_MS_MAX = 120_000;

export interface NatsProcess {
  child: ChildProcess;
  /** Resolves once it takes clients. Rejects with NATS' own reason if it exits first. */
  ready: Promise<void>;
}

/** Its output replaces `logFile`: a pipe would break, and end it, when the process that started it dies. */
export function startNatsServer(binary: string, configurationFile: string, logFile: string): NatsProcess {
  const log = openSync(logFile, "w", 0o600);
  // In a process group of its own, Ctrl-C at a terminal does not stop it before its clients.
  const child = spawn(binary, ["--config", configurationFile], { stdio: ["ignore", log, log], detached: true });
  closeSync(log);
  let hasEnded = false;
  for (const event of ["exit", "error"]) child.once(event, () => (hasEnded = true));

  async function becomeReady(): Promise<void> {
    const output = (): string => readFileSync(logFile, "utf8");
    const settled = await comesTrue(() => hasEnded || output().includes("Server is ready"), START_MS_MAX);
    if (settled && !hasEnded) return;
    const reason = /\[FTL\] (.*)/.exec(output())?.[1] ?? output().trim().split("\n").at(-1);
    throw new StadionError("Unavailable", `nats-server did not start (${reason}): see ${logFile}`);
  }
  return { child, ready: becomeReady() };
}
