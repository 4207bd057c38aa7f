/** The files of one control group, in both versions of Linux's interface. */
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { CgroupPlace } from "../../../../protocol/messages/host-keeper.js";
import { cpuQuota, cpuShares, CPU_PERIOD_MICROSECONDS } from "../../../../protocol/resources/pod-requests.js";
import { errorCode } from "../../../lib/system/index.js";

export interface Limits {
  cpuRequestMillis: number;
  cpuLimitMillis?: number;
  memoryLimitBytes?: number;
}

/** All but the memory only ever rise. */
export interface Counters {
  /** When they were read, by `performance.now`. */
  at: number;
  cpuMicroseconds: number;
  memoryBytes: number;
  /** Under a CPU limit: the periods in which it ran, and those in which it was held back. */
  periods?: { all: number; throttled: number };
}

/** By uid, and then by container or process. Each is compared with itself, since they come and go. */
export type ServerCounters = Map<string, Map<string, Counters>>;

/** Empty if the file is not there. */
export function textOf(folder: string, file: string): string {
  try {
    return readFileSync(path.join(folder, file), "utf8");
  } catch (error) {
    if (["ENOENT", "ENODEV"].includes(errorCode(error) ?? "")) return "";
    throw error;
  }
}

const fieldOf = (text: string, name: string): number =>
  Number(new RegExp(`^${name} (\\d+)$`, "m").exec(text)?.[1] ?? 0);

/** Never creates the file, so that a controller which is off gives ENOENT. */
export function write(folder: string, file: string, value: string | number): void {
  writeFileSync(path.join(folder, file), String(value), { flag: "r+" });
}

function writeUnless(code: string, ...what: Parameters<typeof write>): void {
  try {
    write(...what);
  } catch (error) {
    if (errorCode(error) !== code) throw error;
  }
}

/** Kubernetes' map of version 1's shares onto version 2's weights. */
const weightOf = (shares: number): number => 1 + Math.floor(((shares - 2) * 9999) / 262_142);

export class Cgroup {
  constructor(readonly place: CgroupPlace) {}

  private get folders(): string[] {
    const { cpu, cpuacct, memory } = this.place;
    return [...new Set([cpu, cpuacct, memory])];
  }

  /**
   * A process joins by writing 0 to each of these. Version 1 can move one thread without a lock on the whole machine,
   * and the others end when that thread runs a program.
   */
  get entrances(): string[] {
    return this.folders.map((folder) => path.join(folder, this.place.version === 1 ? "tasks" : "cgroup.procs"));
  }

  child(name: string): Cgroup {
    const { version, cpu, cpuacct, memory } = this.place;
    const below = (folder: string): string => path.join(folder, name);
    return new Cgroup({ version, cpu: below(cpu), cpuacct: below(cpuacct), memory: below(memory) });
  }

  exists(): boolean {
    return this.folders.every((folder) => existsSync(folder));
  }

  create(): void {
    for (const folder of this.folders) {
      try {
        mkdirSync(folder, { mode: 0o755 });
      } catch (error) {
        if (errorCode(error) !== "EEXIST") throw error;
      }
    }
  }

  /** False while a process or another cgroup is in it. */
  remove(): boolean {
    const areGone = this.folders.map((folder) => {
      try {
        rmdirSync(folder);
        return true;
      } catch (error) {
        return errorCode(error) === "ENOENT";
      }
    });
    return areGone.every(Boolean);
  }

  /** Lets the cgroups below it have limits. */
  passControllersDown(): void {
    if (this.place.version === 2) write(this.place.cpu, "cgroup.subtree_control", "+cpu +memory");
  }

  limit({ cpuRequestMillis, cpuLimitMillis, memoryLimitBytes }: Limits): void {
    const { version, cpu, memory } = this.place;
    const shares = cpuShares(cpuRequestMillis);
    const bytes = memoryLimitBytes && Math.min(memoryLimitBytes, Number.MAX_SAFE_INTEGER);
    if (version === 1) write(cpu, "cpu.shares", shares);
    else write(cpu, "cpu.weight", weightOf(shares));
    // The kernel refuses a quota only if no machine could use it, or if a cgroup above has a smaller one, which then holds.
    if (cpuLimitMillis && version === 1) writeUnless("EINVAL", cpu, "cpu.cfs_quota_us", cpuQuota(cpuLimitMillis));
    else if (cpuLimitMillis)
      writeUnless("EINVAL", cpu, "cpu.max", `${cpuQuota(cpuLimitMillis)} ${CPU_PERIOD_MICROSECONDS}`);
    if (!bytes) return;
    // No swap, as in Kubernetes. A kernel that does not count swap lacks those files.
    if (version === 1) {
      write(memory, "memory.limit_in_bytes", bytes);
      writeUnless("ENOENT", memory, "memory.memsw.limit_in_bytes", bytes);
    } else {
      write(memory, "memory.max", bytes);
      writeUnless("ENOENT", memory, "memory.swap.max", 0);
      write(memory, "memory.oom.group", 1);
    }
  }

  /** False once version 2's controller has been switched off above it, also if it is on again. */
  hasMemoryLimit(): boolean {
    return this.place.version === 1 || Number(textOf(this.place.memory, "memory.max")) > 0;
  }

  pids(): number[] {
    return textOf(this.place.memory, "cgroup.procs").split("\n").map(Number).filter(Boolean);
  }

  kill(): void {
    // From Linux 5.14 on, this leaves no gap in which a process could fork.
    if (this.place.version === 2) writeUnless("ENOENT", this.place.memory, "cgroup.kill", 1);
    for (const pid of this.pids()) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has gone.
      }
    }
  }

  /** Whether the kernel has killed one of its processes for memory, be it for its own limit or for the host's lack. */
  hasOomKills(): boolean {
    const { version, memory } = this.place;
    return fieldOf(textOf(memory, version === 1 ? "memory.oom_control" : "memory.events"), "oom_kill") > 0;
  }

  hasMetMemoryLimit(): boolean {
    const { version, memory } = this.place;
    if (version === 2) return fieldOf(textOf(memory, "memory.events"), "oom") > 0;
    const [most, limit] = ["max_usage", "limit"].map((name) => Number(textOf(memory, `memory.${name}_in_bytes`)));
    // The kernel charges memory in batches, so the peak may lie a little below.
    return (most ?? 0) >= 0.9 * (limit ?? Infinity);
  }

  /** The memory is Kubernetes' working set: all but the cache of files that are not in use. Undefined if it is gone. */
  counters(): Counters | undefined {
    const { version, cpu, cpuacct, memory } = this.place;
    const isFirst = version === 1;
    const charged = textOf(memory, isFirst ? "memory.usage_in_bytes" : "memory.current");
    const cpuStat = textOf(cpu, "cpu.stat");
    const used = isFirst ? textOf(cpuacct, "cpuacct.usage") : cpuStat;
    if (!charged || !used) return undefined;
    const idle = fieldOf(textOf(memory, "memory.stat"), isFirst ? "total_inactive_file" : "inactive_file");
    const all = fieldOf(cpuStat, "nr_periods");
    return {
      at: performance.now(),
      cpuMicroseconds: isFirst ? Number(used) / 1000 : fieldOf(cpuStat, "usage_usec"),
      memoryBytes: Math.max(0, Number(charged) - idle),
      periods: all > 0 ? { all, throttled: fieldOf(cpuStat, "nr_throttled") } : undefined,
    };
  }
}
