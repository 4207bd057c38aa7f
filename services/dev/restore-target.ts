import { StadionError } from "../../protocol/errors.js";
import { findNatsServer } from "../lib/nats-server/index.js";
import { NATS_USERS } from "../lib/pki/index.js";
import { lockFolder, readJsonFile, type Lifetime } from "../lib/system/index.js";
import { note } from "../lib/terminal/terminal.js";
import type { RestoreTarget } from "../server/restore.js";
import { Children, endLeftovers } from "./children.js";
import { identityFile, type DevIdentity } from "./identity.js";
import { planNats, SHARDS, stateFolder } from "./plan.js";
import { waitForNatsCluster } from "./nats-peers.js";

/** Uses the NATS of a running `dev`, or else runs the folder's own until the end. */
export async function devTarget(data: string, lifetime: Lifetime): Promise<RestoreTarget> {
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
    if (nodes.length > 1) await waitForNatsCluster(system, nodes.length, () => children.stop(nodes).then(startNodes));
  }
  return {
    connection: { servers, user: NATS_USERS.server, pass: identity.keys.serverPassword },
    replicas: nodes.length,
    shardCount: SHARDS,
    stateFolder: stateFolder(data),
    nextStep: isRunning ? "The running dev takes it up by itself." : `Start \`stadion dev\` on ${data} again.`,
  };
}
