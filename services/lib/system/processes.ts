import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { errorCode } from "./files.js";
import { comesTrue } from "./waiting.js";

/** Pids are reused, so the start time is needed to identify a process. */
export interface ProcessIdentity {
  pid: number;
  startedAt: string;
}

let bootId: string | undefined;

/** Such an error says nothing about the process that was asked for. */
function isOutOfResources(error: unknown): boolean {
  return ["EMFILE", "ENFILE", "ENOMEM", "EAGAIN"].includes(errorCode(error) ?? "");
}

/** Undefined for a process that has gone, and for a zombie: where nothing reaps orphans, those stay for ever. */
export function statOnLinux(pid: number): { group: number; ticksSinceBoot: string } | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  } catch (error) {
    if (isOutOfResources(error)) throw error;
    return undefined;
  }
  // The program's name comes in parentheses, and may itself hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, group, threads, ticksSinceBoot] = [fields[0], fields[2], fields[17], fields[19]];
  // A zombie's other threads keep its sockets open until they too have gone.
  const isZombie = (state === "Z" || state === "X") && Number(threads) <= 1;
  return isZombie || !ticksSinceBoot ? undefined : { group: Number(group), ticksSinceBoot };
}

function startOnLinux(pid: number): string | undefined {
  const stat = statOnLinux(pid);
  bootId ??= readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  return stat && `${bootId}/${stat.ticksSinceBoot}`;
}

function startElsewhere(pid: number): string | undefined {
  const env = { PATH: process.env.PATH, LC_ALL: "C", TZ: "UTC" };
  const line = execFileSync("ps", ["-o", "state=,lstart=", "-p", String(pid)], { encoding: "utf8", env }).trim();
  return line.startsWith("Z") ? undefined : line.replace(/^\S+\s+/, "");
}

/** Undefined if no such process runs. Throws if this process lacks the descriptors or the memory to look. */
export function identify(pid: number): ProcessIdentity | undefined {
  try {
    const startedAt = process.platform === "linux" ? startOnLinux(pid) : startElsewhere(pid);
    return startedAt ? { pid, startedAt } : undefined;
  } catch (error) {
    if (isOutOfResources(error)) throw error;
    return undefined;
  }
}

/** A process that cannot be looked at is not taken for dead. */
export function isRunning({ pid, startedAt }: ProcessIdentity): boolean {
  try {
    return identify(pid)?.startedAt === startedAt;
  } catch {
    return true;
  }
}

export function signalProcess(identity: ProcessIdentity, signal: NodeJS.Signals): void {
  try {
    if (identify(identity.pid)?.startedAt === identity.startedAt) process.kill(identity.pid, signal);
  } catch (error) {
    if (errorCode(error) !== "ESRCH") throw error;
  }
}

/** When the host runs out of memory, the system ends the processes with the highest adjustment first. At most 1000. */
export function preferForOomKill(pid: number, adjustment: number): void {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, String(adjustment));
  } catch {
    // The process has gone already, or the system has no such setting.
  }
}

const KILL_MS_MAX = 10_000;

/** Asks the process to stop, kills it after the grace period, and resolves when it has gone. */
export async function endProcess(
  identity: ProcessIdentity,
  graceMs: number,
  signal: NodeJS.Signals = "SIGTERM",
): Promise<void> {
  const hasGone = (): boolean => !isRunning(identity);
  signalProcess(identity, signal);
  // A frozen process handles no signal until it is woken.
  signalProcess(identity, "SIGCONT");
  if (await comesTrue(hasGone, graceMs)) return;
  signalProcess(identity, "SIGKILL");
  await comesTrue(hasGone, KILL_MS_MAX);
}
