/** A restore cannot go through a gateway, which needs a journal to run. It signs in to NATS as a server does. */
import { existsSync } from "node:fs";
import type { ConnectionOptions, NatsConnection } from "nats";
import { messageOf, StadionError } from "../../protocol/errors.js";
import { planRestore, restoreBackup, salvageJournal, type Backup, type RestorePlan } from "../lib/backup/index.js";
import { connectionOptions, isRefusal } from "../lib/bus/connection.js";
import { explainExpiry } from "../lib/bus/node-certificates.js";
import { connectNats } from "../lib/bus/index.js";
import { Witness, type Progress } from "../lib/journal/index.js";
import { requireSupportedVersion } from "../lib/nats-server/index.js";
import { NATS_USERS } from "../lib/pki/index.js";
import { localUser } from "../lib/system/index.js";
import { askServers } from "./peers.js";
import { journalAccess, stateFolder, type AccessOptions } from "./run-server.js";

export interface RestoreTarget {
  connection: ConnectionOptions;
  replicas: number;
  shardCount: number;
  stateFolder: string;
  nextStep: string;
}

export function productionTarget(options: AccessOptions): RestoreTarget {
  const { access, keys, signIn, journal } = journalAccess(options);
  const asServer = keys ? { user: NATS_USERS.server, pass: keys.serverPassword } : signIn;
  const nextStep = "Running servers take it up by themselves; start those that are stopped.";
  return {
    connection: { ...connectionOptions(access), ...asServer },
    replicas: journal.replicas,
    shardCount: journal.shardCount,
    stateFolder: stateFolder(options),
    nextStep,
  };
}

async function withNats<Value>(
  connection: ConnectionOptions,
  use: (nats: NatsConnection) => Promise<Value>,
): Promise<Value> {
  const nats = await connectNats({ ...connection, name: "restore", timeout: 20_000 }).catch(async (error: unknown) => {
    const expired = await explainExpiry(connection, error);
    if (expired) throw new StadionError("Unavailable", expired);
    const remedy = isRefusal(error) ? "use the folder of the cluster that it belongs to" : "start its nodes first";
    const where = `NATS at ${[connection.servers].flat().join(", ")}`;
    throw new StadionError("Unavailable", `cannot connect to ${where} (${messageOf(error)}): ${remedy}`);
  });
  try {
    requireSupportedVersion(nats.info?.version ?? "0", `the node at ${nats.getServer()}`, "upgrade every NATS node");
    return await use(nats);
  } finally {
    await nats.close();
  }
}

/** How far the journal had got, by a state folder on this machine and by the servers that run. */
async function findProgress(nats: NatsConnection, folder: string): Promise<Progress | undefined> {
  const witness = new Witness(() => {});
  const { progress } = await askServers(nats);
  if (progress) witness.learn(progress);
  if (existsSync(folder)) witness.readFrom(folder);
  return witness.progress;
}

export async function restoreInto(
  { connection, replicas, stateFolder: folder }: RestoreTarget,
  backup: Backup,
  { replace = false, dryRun = false }: { replace?: boolean; dryRun?: boolean },
): Promise<RestorePlan> {
  return withNats(connection, async (nats) => {
    const options = { replicas, replace, by: localUser(), witnessed: await findProgress(nats, folder) };
    return dryRun ? planRestore(nats, backup, options) : (await restoreBackup(nats, backup, options)).plan;
  });
}

export function salvageFrom({ connection, shardCount }: RestoreTarget): Promise<Backup> {
  return withNats(connection, (nats) => salvageJournal(nats, shardCount));
}
