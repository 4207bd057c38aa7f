import { readFileSync } from "node:fs";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { decodeBackup, restoreBackup, type Backup } from "../../lib/backup/index.js";
import { connectNats } from "../../lib/bus/index.js";
import { requireSupportedVersion } from "../../lib/nats-server/index.js";
import { print } from "../../lib/terminal/terminal.js";
import { isRefusal } from "../../lib/bus/connection.js";
import { Lifetime } from "../../lib/system/lifetime.js";
import type { RestoreFlags } from "./commands.js";
import { summaryOf } from "./summary.js";
import { openTarget } from "../../dev/restore-target.js";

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
    const { connection, replicas, nextStep } = await openTarget(flags, lifetime);
    const nats = await connectNats({ ...connection, name: "restore", timeout: 20_000 }).catch((error: unknown) => {
      const remedy = isRefusal(error) ? "use the folder of the cluster that it belongs to" : "start its nodes first";
      const where = `NATS at ${[connection.servers].flat().join(", ")}`;
      throw new StadionError("Unavailable", `cannot connect to ${where} (${messageOf(error)}): ${remedy}`);
    });
    lifetime.atEnd(() => nats.close());
    requireSupportedVersion(nats.info?.version ?? "0", `the node at ${nats.getServer()}`, "upgrade every NATS node");
    await restoreBackup(nats, backup, { replicas, replace: flags.replace ?? false });
    print(`Restored ${summaryOf(backup)}.\n${nextStep}`);
  } finally {
    await lifetime.stopAll();
  }
}
