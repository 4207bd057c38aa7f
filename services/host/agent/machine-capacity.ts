import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import path from "node:path";
import type { ResourceRequests } from "../../../protocol/resources/index.js";

function textOf(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

/** This process's cgroup and all above it, in both versions of the hierarchy. Node.js 20 reads neither's CPU quota. */
function cgroupFolders(controller: string, root: string): string[] {
  return textOf(path.join(root, "proc/self/cgroup"))
    .split("\n")
    .flatMap((line) => {
      const [, controllers, own = ""] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
      if (controllers === undefined || (controllers && !controllers.split(",").includes(controller))) return [];
      const top = path.join(root, "sys/fs/cgroup", controllers && controller);
      const steps = own.split("/");
      return steps.map((_step, index) => path.join(top, ...steps.slice(0, index + 1)));
    });
}

/** "max", -1 and a missing file all mean no limit. */
const limitIn = (text = ""): number => (Number(text) > 0 ? Number(text) : Infinity);

/** The CPU and memory of this machine, within the limits of this process's cgroup. */
export function machineCapacity(root = "/"): ResourceRequests {
  const cores = cgroupFolders("cpu", root).map((folder) => {
    const read = (name: string): string => textOf(path.join(folder, name));
    const [quota, period] = (read("cpu.max") || `${read("cpu.cfs_quota_us")} ${read("cpu.cfs_period_us")}`).split(" ");
    return limitIn(quota) / (Number(period) || 1);
  });
  const bytes = cgroupFolders("memory", root).flatMap((folder) =>
    ["memory.max", "memory.limit_in_bytes"].map((name) => limitIn(textOf(path.join(folder, name)))),
  );
  return {
    cpuMillis: Math.round(1000 * Math.min(availableParallelism(), ...cores)),
    memoryBytes: Math.min(totalmem(), ...bytes),
  };
}
