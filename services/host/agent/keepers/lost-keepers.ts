/** Keepers whose folder was emptied, replaced, moved or copied while they ran. Only Linux shows enough of them for this. */
import { existsSync, readdirSync, statSync, type Stats } from "node:fs";
import path from "node:path";
import { z } from "zod";
import { StadionError } from "../../../../protocol/errors.js";
import { REWRITE_FOLDER_SIGNAL, type KeeperSettings } from "../../../../protocol/messages/host-keeper.js";
import { JOIN_ANEW } from "../../../../protocol/words.js";
import {
  comesTrue,
  endProcess,
  identify,
  isRunning,
  readJsonFile,
  signalProcess,
  writeJsonFile,
} from "../../../lib/system/index.js";
import { liveProcesses, readProcessFile, sharesOurProcesses, socketName, type HostLayout } from "../../keeper/index.js";
import { keeperFile, type KeeperRecord } from "./keeper-link.js";

const REWRITE_WAIT_MS = 10_000;
/** Releases differ in the folders above these. */
const KEEPER_SCRIPT = "/keeper/main.js";

const settingsSchema: z.ZodType<KeeperSettings> = z.object({
  id: z.string().regex(/^[0-9a-f]+$/),
  dataDir: z.string(),
  runtime: z.string(),
  version: z.string().optional(),
  protocol: z.number().optional(),
});

function statOf(file: string): Stats | undefined {
  try {
    return statSync(file);
  } catch {
    return undefined;
  }
}

/** Undefined unless the process is a keeper, and this user's own: a game can give itself any arguments. */
function settingsOf(pid: number): KeeperSettings | undefined {
  const [, script, settings = ""] = readProcessFile(pid, "cmdline").split("\0");
  if (!script?.endsWith(KEEPER_SCRIPT) || statOf(`/proc/${pid}`)?.uid !== process.geteuid?.()) return undefined;
  try {
    return sharesOurProcesses(pid) ? settingsSchema.parse(JSON.parse(settings)) : undefined;
  } catch {
    return undefined;
  }
}

function isSameFile(left: string, right: string): boolean {
  const [one, other] = [statOf(left), statOf(right)];
  return one !== undefined && one.ino === other?.ino && one.dev === other.dev;
}

/** A keeper's working folder is the one that has its socket. */
function worksIn(pid: number, { keepers }: HostLayout): boolean {
  return isSameFile(`/proc/${pid}/cwd`, keepers);
}

/** Makes every keeper that was started on this folder reachable through it again, with its servers' files. */
export async function reclaimKeepers(layout: HostLayout): Promise<void> {
  for (const { pid } of liveProcesses({ fresh: true })) {
    const settings = settingsOf(pid);
    const process = settings?.dataDir === layout.dataDir ? identify(pid) : undefined;
    if (!settings || !process) continue;
    const { id, runtime, version = "", protocol } = settings;
    const listens = (): boolean => worksIn(pid, layout) && existsSync(path.join(layout.keepers, socketName(id)));
    if (listens() && existsSync(keeperFile(layout, id))) continue;
    layout.create();
    writeJsonFile(keeperFile(layout, id), { id, process, version, runtime, protocol } satisfies KeeperRecord);
    if (protocol !== undefined) {
      signalProcess(process, REWRITE_FOLDER_SIGNAL);
      await comesTrue(() => listens() || !isRunning(process), REWRITE_WAIT_MS);
    } else if (!listens()) {
      // It can never be reached again, and holds its games' SDK ports. They outlive it, and a new keeper finds them.
      await endProcess(process, 0, "SIGKILL");
    }
  }
}

/** `dev` has no --name or --join, and ends its games when it is stopped. */
const REMEDIES = {
  agent: { moved: "move it back, and drain the host before you move it again", copied: JOIN_ANEW },
  dev: {
    moved: "move it back, start `stadion dev` on it, and stop that with Ctrl-C before you move it again",
    copied: "start `stadion dev` on the original, and stop that with Ctrl-C before you use a copy",
  },
};

/** An agent on a copy would take over, or end, the games of the original. A keeper cannot follow a move. */
export function refuseDisplacedFolder(layout: HostLayout, { dev }: { dev?: boolean }): void {
  const remedies = dev ? REMEDIES.dev : REMEDIES.agent;
  for (const name of existsSync(layout.keepers) ? readdirSync(layout.keepers) : []) {
    const record = name.endsWith(".json") ? readJsonFile<KeeperRecord>(path.join(layout.keepers, name)) : undefined;
    if (!record || !isRunning(record.process)) continue;
    const { pid } = record.process;
    const original = settingsOf(pid)?.dataDir;
    if (original === undefined || original === layout.dataDir || isSameFile(original, layout.dataDir)) continue;
    const from = `${original}, whose keeper (pid ${pid}) still runs`;
    const problem =
      worksIn(pid, layout) || !existsSync(original)
        ? `was moved from ${from}: ${remedies.moved}`
        : `is a copy of ${from}: ${remedies.copied}`;
    throw new StadionError("Conflict", `${layout.dataDir} ${problem}`);
  }
}
