/** Holds a container to its memory limit: by its cgroup, or else by looking at its processes. */
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Container } from "../../../../protocol/resources/index.js";
import { memoryLimitBytes } from "../../../../protocol/resources/pod-requests.js";
import type { ServerCgroups } from "../cgroups/server-cgroups.js";
import type { Exit } from "../launcher.js";
import { liveProcesses, readProcessFile } from "./process-table.js";

/** Memory that the system cannot take back: not the program's files, which servers of one build share. */
const RESIDENT = /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB/gm;
/** The same, with each page divided among the processes that share it. */
const PROPORTIONAL = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+) kB/gm;
const CONFIRM_AFTER_MS = 100;
/** How a shell reports that its child was killed. */
const KILLED_CODE = 137;

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

function bytesIn(text: string, fields: RegExp): number {
  return sum([...text.matchAll(fields)].map(([, kibibytes]) => Number(kibibytes) * 1024));
}

async function proportionalBytes(pids: number[]): Promise<number> {
  const texts = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/smaps_rollup`, "utf8").catch(() => "")));
  return sum(texts.map((text) => bytesIn(text, PROPORTIONAL)));
}

export const residentBytes = (pid: number): number => bytesIn(readProcessFile(pid, "status"), RESIDENT);

/** Whether the processes use more than the limit, counting once each page that they share. */
async function exceedsMemory(pids: number[], limitBytes: number): Promise<boolean> {
  // The system walks a process's page tables for the exact figure, so the cheap one settles what it can.
  const resident = pids.map(residentBytes);
  if (sum(resident) <= limitBytes) return false;
  if (resident.some((bytes) => bytes > limitBytes)) return true;
  if ((await proportionalBytes(pids)) <= limitBytes) return false;
  // A child that exits between two readings, or has not yet left its parent's memory for exec, is counted twice.
  await sleep(CONFIRM_AFTER_MS);
  return (await proportionalBytes(pids)) > limitBytes;
}

export interface MemoryWatch {
  /** Absent without a limit. Whether the container, which this process leads, must be ended now. */
  isOver?: (leader: number) => Promise<boolean>;
  /** The container's exit, with what the kernel says of it. */
  explain(exit: Exit): Exit;
}

export function memoryWatchOf(container: Container, cgroups: ServerCgroups | undefined): MemoryWatch {
  const [limit, cgroup] = [memoryLimitBytes(container), cgroups?.of(container)];
  const hasPassedLimit = (): boolean => Boolean(limit && cgroup?.hasOomKills() && cgroup.hasMetMemoryLimit());
  async function isOver(leader: number): Promise<boolean> {
    // Version 1 kills only the largest process, and a game that has lost one must not limp on.
    if (cgroups?.holdsMemoryLimit(container)) return hasPassedLimit();
    const pids = cgroup?.pids() ?? liveProcesses().flatMap(({ pid, group }) => (group === leader ? pid : []));
    return exceedsMemory(pids, limit ?? Infinity);
  }
  return {
    isOver: limit ? isOver : undefined,
    explain(exit) {
      if (hasPassedLimit()) return { ...exit, outOfMemory: true };
      const wasKilled =
        exit.code === KILLED_CODE || (exit.code === undefined && (exit.signal ?? "SIGKILL") === "SIGKILL");
      return wasKilled && cgroup?.hasOomKills() ? { ...exit, outOfMemory: true, isHostOutOfMemory: true } : exit;
    },
  };
}
