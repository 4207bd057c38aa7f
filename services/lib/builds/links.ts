import { readlink } from "node:fs/promises";
import path from "node:path";

const LINK_HOPS_MAX = 40;

/** Follows a path as the system would, but one step at a time, so that it cannot leave the folder and come back. */
export async function staysInside(folder: string, start: string): Promise<boolean> {
  const reached: string[] = [];
  const ahead = path.relative(folder, start).split("/");
  for (let hops = 0, step = ahead.shift(); step !== undefined; step = ahead.shift()) {
    if (step === "" || step === ".") continue;
    if (step === "..") {
      if (reached.pop() === undefined) return false;
      continue;
    }
    const target = await readlink(path.join(folder, ...reached, step)).catch(() => undefined);
    if (target === undefined) reached.push(step);
    else if (path.isAbsolute(target) || ++hops > LINK_HOPS_MAX) return false;
    else ahead.unshift(...target.split("/"));
  }
  return true;
}
