/** Finds where this host may make its games' cgroups: below the agent's own, and only if that is the agent's to divide. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../protocol/errors.js";
import type { CgroupPlace, HostCgroups } from "../../../protocol/messages/host-keeper.js";
import { comesTrue, errorCode } from "../../lib/system/index.js";
import { Cgroup, GameCgroups, textOf, tryConfining, write } from "../keeper/index.js";
import { ownCgroup, ownCgroupPaths } from "./own-cgroup.js";

/** Version 2 gives limits only below a cgroup that holds no process. The unit's `DelegateSubgroup=` names this one. */
const GIVEN_SUBGROUP = "stadion-agent";
/** Where the agent, its keepers and whatever else is in its cgroup are moved if systemd has not done that. */
const OWN_SUBGROUP = "stadion-own";
const SYSTEMD_WAIT_MS = 20_000;
const MOVE_WAIT_MS = 2000;

/** systemd undoes what others do in the cgroup of a unit that it has not delegated. */
async function checkUnit({ version }: CgroupPlace, root: string): Promise<void> {
  if (!existsSync(path.join(root, "run/systemd/system"))) return;
  const paths = ownCgroupPaths(root);
  const steps = (paths.get("name=systemd") ?? paths.get("") ?? "").split("/");
  const [unit, outer] = steps.filter((step) => /\.(service|scope)$/.test(step)).reverse();
  if (!unit || steps.at(-1) === GIVEN_SUBGROUP) return;
  const manager = outer?.startsWith("user@") ? "--user" : "--system";
  const question = [manager, "show", "--property=Delegate,KillMode,ExecStopPost", "--", unit];
  const { stdout } = await promisify(execFile)("systemctl", question, { timeout: SYSTEMD_WAIT_MS });
  if (!/^Delegate=yes$/m.test(stdout)) throw new Error(`its systemd unit, ${unit}, does not have Delegate=yes`);
  // Games that outlive the agent would keep systemd from ever starting it again.
  if (version === 2 && /^KillMode=(process|none)$/m.test(stdout) && !stdout.includes(OWN_SUBGROUP))
    throw new Error(`its systemd unit, ${unit}, lacks the DelegateSubgroup= and ExecStopPost= lines of Stadion's own`);
}

/** Everything stays below the cgroup that it was in, and so under the limits that it had. */
async function vacate(base: Cgroup, own: Cgroup): Promise<void> {
  own.create();
  await comesTrue(() => {
    const pids = base.pids();
    for (const pid of pids) {
      try {
        write(own.place.cpu, "cgroup.procs", pid);
      } catch (error) {
        if (errorCode(error) !== "ESRCH") throw error;
      }
    }
    return pids.length === 0;
  }, MOVE_WAIT_MS);
}

async function divide(own: CgroupPlace): Promise<Pick<HostCgroups, "base" | "mayLapse">> {
  if (own.version === 1) return { base: own };
  const name = path.basename(own.cpu);
  const isInSubgroup = name === GIVEN_SUBGROUP || name === OWN_SUBGROUP;
  const base = new Cgroup(own).child(isInSubgroup ? ".." : ".");
  const offered = textOf(base.place.cpu, "cgroup.controllers").split(/\s/);
  const missing = ["cpu", "memory"].filter((controller) => !offered.includes(controller));
  if (missing.length > 0) throw new Error(`its cgroup is given no controller for ${missing.join(" or ")}`);
  // Only the machine's topmost cgroup lacks this file, and may hold processes too.
  const isTop = !existsSync(path.join(base.place.cpu, "cgroup.type"));
  if (!isTop) await vacate(base, base.child(isInSubgroup ? name : OWN_SUBGROUP));
  base.passControllersDown();
  // The unit's ExecStopPost= goes by this too.
  return { base: base.place, mayLapse: base.child(OWN_SUBGROUP).exists() };
}

/** Throws why there is no such place. `root` is "/" except in tests. */
export async function prepareCgroups(dataDir: string, root = "/"): Promise<HostCgroups> {
  const own = ownCgroup(root);
  if (!own) throw new Error("it has no cgroup with the controllers for CPU and memory");
  await checkUnit(own, root);
  const name = `stadion-${createHash("sha256").update(dataDir).digest("hex").slice(0, 8)}`;
  return { ...(await divide(own)), name, cpuMillis: 1000 * availableParallelism() };
}

/** Tries it all once. Text says why the host has none. */
export async function findCgroups(dataDir: string): Promise<HostCgroups | string> {
  if (process.platform !== "linux") return "this is not Linux";
  try {
    const found = await prepareCgroups(dataDir);
    const games = new GameCgroups(found);
    const trial = games.of("trial", String(process.pid));
    try {
      games.create(trial, { cpuRequestMillis: 1000, cpuLimitMillis: 1000, memoryLimitBytes: 2 ** 30 });
      return (await tryConfining({ cgroups: trial.entrances })) ?? found;
    } finally {
      await comesTrue(() => games.remove(trial), MOVE_WAIT_MS);
    }
  } catch (error) {
    const isDenied = ["EACCES", "EPERM", "EROFS"].includes(errorCode(error) ?? "");
    return isDenied ? `its agent may not write to its own cgroup (${errorCode(error)})` : messageOf(error).trim();
  }
}
