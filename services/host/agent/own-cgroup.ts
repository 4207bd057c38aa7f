/** Finds the folders of the cgroup that this process is in. `root` is "/" except in tests. */
import path from "node:path";
import type { CgroupPlace } from "../../../protocol/messages/host-keeper.js";
import { textOf } from "../keeper/index.js";

/** Version 2 has one hierarchy, with no name. */
const UNIFIED = "";

/** By controller: the path in its hierarchy. */
export function ownCgroupPaths(root: string): Map<string, string> {
  const lines = textOf(root, "proc/self/cgroup").matchAll(/^\d+:([^:\n]*):(.*)$/gm);
  return new Map(
    [...lines].flatMap(([, names = "", own = ""]) => names.split(",").map((name) => [name, own] as const)),
  );
}

/** Version 2 where it has the controllers for CPU and memory, and else version 1. Undefined if neither has. */
export function ownCgroup(root: string): CgroupPlace | undefined {
  const paths = ownCgroupPaths(root);
  const mounts = [
    ...textOf(root, "proc/self/mountinfo").matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S+ (\S+)$/gm),
  ];
  function folderOf(controller: string): string | undefined {
    const own = paths.get(controller);
    if (own === undefined || own.startsWith("/..")) return undefined;
    for (const [, top = "", point = "", isUnified, options = ""] of mounts) {
      if (isUnified ? controller !== UNIFIED : !options.split(",").includes(controller)) continue;
      // In a container, only a part of the hierarchy may be mounted.
      const below = path.relative(top, own);
      if (!below.startsWith("..")) return path.join(root, point, below);
    }
    return undefined;
  }
  const [unified, cpu, cpuacct, memory] = [UNIFIED, "cpu", "cpuacct", "memory"].map(folderOf);
  if (cpu && cpuacct && memory) return { version: 1, cpu, cpuacct, memory };
  // A controller belongs to one version at a time.
  if (!unified || paths.has("cpu") || paths.has("memory")) return undefined;
  return { version: 2, cpu: unified, cpuacct: unified, memory: unified };
}
