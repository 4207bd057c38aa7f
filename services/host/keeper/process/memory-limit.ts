import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { liveProcesses, readProcessFile } from "./process-table.js";

/** Memory that the system cannot take back: not the program's files, which servers of one build share. */
const RESIDENT = /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB/gm;
/** The same, with each page divided among the processes that share it. */
const PROPORTIONAL = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+) kB/gm;
const CONFIRM_AFTER_MS = 100;

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

function bytesIn(text: string, fields: RegExp): number {
  return sum([...text.matchAll(fields)].map(([, kibibytes]) => Number(kibibytes) * 1024));
}

async function proportionalBytes(pids: number[]): Promise<number> {
  const texts = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/smaps_rollup`, "utf8").catch(() => "")));
  return sum(texts.map((text) => bytesIn(text, PROPORTIONAL)));
}

/** Whether a process group uses more than the limit, counting once each page that its members share. */
export async function exceedsMemory(groupId: number, limitBytes: number): Promise<boolean> {
  const pids = liveProcesses().flatMap(({ pid, group }) => (group === groupId ? pid : []));
  // The system walks a process's page tables for the exact figure, so the cheap one settles what it can.
  const resident = pids.map((pid) => bytesIn(readProcessFile(pid, "status"), RESIDENT));
  if (sum(resident) <= limitBytes) return false;
  if (resident.some((bytes) => bytes > limitBytes)) return true;
  if ((await proportionalBytes(pids)) <= limitBytes) return false;
  // A child that exits between two readings, or has not yet left its parent's memory for exec, is counted twice.
  await sleep(CONFIRM_AFTER_MS);
  return (await proportionalBytes(pids)) > limitBytes;
}
