/** What Linux tells of other processes. Elsewhere the table is empty, and only signals to groups work. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { errorCode, statOnLinux } from "../../../lib/system/index.js";

export const HAS_PROCESS_TABLE = process.platform === "linux";
/** Servers that end together share one reading of the table. */
const FRESH_MS = 20;

export interface ProcessEntry {
  pid: number;
  group: number;
}

let lastReading: { at: number; entries: ProcessEntry[] } | undefined;

/** Empty for a process that has gone, or is not ours to look at. */
export function readProcessFile(pid: number | string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

export function liveProcesses({ fresh = false } = {}): ProcessEntry[] {
  if (!HAS_PROCESS_TABLE) return [];
  if (!fresh && lastReading && performance.now() - lastReading.at < FRESH_MS) return lastReading.entries;
  const entries = readdirSync("/proc").flatMap((name) => {
    const stat = /^\d+$/.test(name) ? statOnLinux(Number(name)) : undefined;
    return stat ? [{ pid: Number(name), group: stat.group }] : [];
  });
  lastReading = { at: performance.now(), entries };
  return entries;
}

export function hasVariable(pid: number, name: string, value: string): boolean {
  return `\0${readProcessFile(pid, "environ")}`.includes(`\0${name}=${value}\0`);
}

/** False for a process in a container, whose paths may look like ours and are not. */
export function sharesOurProcesses(pid: number): boolean {
  try {
    return readlinkSync(`/proc/${pid}/ns/pid`) === readlinkSync("/proc/self/ns/pid");
  } catch {
    return false;
  }
}

/** Whether the process has this socket open. Undefined if its files are not ours to look at. */
export function holdsSocket(pid: number, inode: number): boolean | undefined {
  let isDenied = false;
  const orNothing = <Value>(read: () => Value): Value | undefined => {
    try {
      return read();
    } catch (error) {
      // Otherwise the process, or its file, has gone since it was listed.
      isDenied ||= errorCode(error) === "EACCES";
      return undefined;
    }
  };
  const descriptors = orNothing(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  const isSocket = (name: string): boolean =>
    orNothing(() => readlinkSync(`/proc/${pid}/fd/${name}`)) === `socket:[${inode}]`;
  return descriptors.some(isSocket) || (isDenied ? undefined : false);
}
