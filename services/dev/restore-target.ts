/** A restore cannot go through a gateway, which has no journal to stand on. It signs in to NATS as a server does. */
import { existsSync } from "node:fs";
import path from "node:path";
import type { ConnectionOptions } from "nats";
import { StadionError } from "../../protocol/errors.js";
import { findNatsServer } from "../lib/nats-server/index.js";
import { NATS_USERS } from "../lib/pki/index.js";
import { lockFolder, readJsonFile } from "../lib/system/index.js";
import { note } from "../lib/terminal/terminal.js";
import { connectionOptions } from "../lib/bus/connection.js";
import { Children, endLeftovers } from "./children.js";
import { identityFile, type DevIdentity } from "./identity.js";
import { planNats } from "./plan.js";
import { SERVER_FILE } from "../server/init.js";
import type { Lifetime } from "../lib/system/lifetime.js";
import { gatherNodes } from "./nats-peers.js";
import { journalAccess } from "../server/run-server.js";
import type { RestoreFlags } from "../cli/backup/commands.js";

export interface Target {
  connection: ConnectionOptions;
  replicas: number;
  nextStep: string;
}

const TAKEN_UP = "Running servers take it up by themselves; start those that are stopped.";

function productionTarget(config: string, flags: RestoreFlags): Target {
  const { access, keys, signIn, journal } = journalAccess({ ...flags, config });
  const asServer = keys ? { user: NATS_USERS.server, pass: keys.serverPassword } : signIn;
  return { connection: { ...connectionOptions(access), ...asServer }, replicas: journal.replicas, nextStep: TAKEN_UP };
}

/** Uses the NATS of a running `dev`, or else runs the folder's own until the end. */
async function devTarget(data: string, lifetime: Lifetime): Promise<Target> {
  const identity = readJsonFile<DevIdentity>(identityFile(data));
  if (!identity) {
    const remedy = `run \`stadion dev --data ${data}\` once, then restore with --replace`;
    throw new StadionError("NotFound", `${data} is not a folder that \`stadion dev\` has used: ${remedy}`);
  }
  const nodes = planNats(data, identity);
  const servers = nodes.map(({ address }) => address);
  const isRunning = lockFolder(data) !== undefined;
  if (!isRunning) {
    const { file } = await findNatsServer(note);
    await endLeftovers(data);
    const children = new Children(data, file, () => {});
    lifetime.atEnd(() => children.stop(nodes));
    const startNodes = (): Promise<unknown> => Promise.all(nodes.map((node) => children.start(node)));
    await startNodes();
    const system = { servers, user: NATS_USERS.system, pass: identity.keys.systemPassword };
    if (nodes.length > 1) await gatherNodes(system, nodes.length, () => children.stop(nodes).then(startNodes));
  }
  return {
    connection: { servers, user: NATS_USERS.server, pass: identity.keys.serverPassword },
    replicas: nodes.length,
    nextStep: isRunning ? "The running dev takes it up by itself." : `Start \`stadion dev\` on ${data} again.`,
  };
}

export async function openTarget(flags: RestoreFlags, lifetime: Lifetime): Promise<Target> {
  const { config, data, kubeconfig = process.env.STADION_KUBECONFIG } = flags;
  if (config && data) throw new StadionError("Invalid", "--config and --data each name a cluster: give one of them");
  if (config) return productionTarget(config, flags);
  if (data) return devTarget(data, lifetime);
  // Both `dev` and `init` write their kubeconfig beside what a restore needs.
  const folder = kubeconfig ? path.dirname(kubeconfig) : ".stadion";
  if (existsSync(identityFile(folder))) return devTarget(folder, lifetime);
  if (existsSync(path.join(folder, "server", SERVER_FILE))) return productionTarget(path.join(folder, "server"), flags);
  const remedy = "give --config the server folder that `stadion init` made, or --data the folder of a `stadion dev`";
  throw new StadionError("NotFound", `${folder} holds no cluster to restore into: ${remedy}`);
}
