import { readFileSync, existsSync } from "node:fs";
import path from "node:path";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { identityFile } from "../../dev/identity.js";
import { devTarget } from "../../dev/restore-target.js";
import { decodeBackup, type Backup } from "../../lib/backup/index.js";
import { print } from "../../lib/terminal/terminal.js";
import { Lifetime } from "../../lib/system/lifetime.js";
import { SERVER_FILE } from "../../server/init.js";
import { productionTarget, restoreInto, type RestoreTarget } from "../../server/restore.js";
import type { AccessOptions } from "../../server/run-server.js";
import { describeCredentials, describeReplacement } from "./restore-plan.js";
import { summaryOf } from "./summary.js";

export interface RestoreFlags extends Partial<AccessOptions> {
  kubeconfig?: string;
  data?: string;
  replace?: boolean;
  dryRun?: boolean;
}

export async function openTarget(flags: RestoreFlags, lifetime: Lifetime): Promise<RestoreTarget> {
  const { config, data, kubeconfig = process.env.STADION_KUBECONFIG } = flags;
  if (config && data) throw new StadionError("Invalid", "--config and --data each name a cluster: give one of them");
  if (config) return productionTarget({ ...flags, config });
  if (data) return devTarget(data, lifetime);
  // Both `dev` and `init` write their kubeconfig beside what a restore needs.
  const folder = kubeconfig ? path.dirname(kubeconfig) : ".stadion";
  if (existsSync(identityFile(folder))) return devTarget(folder, lifetime);
  const server = path.join(folder, "server");
  if (existsSync(path.join(server, SERVER_FILE))) return productionTarget({ ...flags, config: server });
  const remedy = "give --config the server folder that `stadion init` made, or --data the folder of a `stadion dev`";
  throw new StadionError("NotFound", `${folder} holds no cluster to restore into: ${remedy}`);
}

function readBackup(file: string): Backup {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new StadionError("Invalid", `cannot read ${file}: ${messageOf(error)}`);
  }
  return decodeBackup(bytes, file);
}

export async function restore(file: string, flags: RestoreFlags): Promise<void> {
  // The whole file is checked before anything is touched.
  const backup = readBackup(file);
  const lifetime = new Lifetime();
  try {
    const target = await openTarget(flags, lifetime);
    const plan = await restoreInto(target, backup, flags);
    const lines = flags.dryRun
      ? [
          `Would restore ${summaryOf(backup)}.`,
          ...describeReplacement(backup, plan, flags.replace),
          ...describeCredentials(plan),
          "Nothing was changed.",
        ]
      : [`Restored ${summaryOf(backup)}.`, ...describeCredentials(plan), target.nextStep];
    print(lines.join("\n"));
  } finally {
    await lifetime.stopAll();
  }
}
