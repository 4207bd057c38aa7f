import type { ConnectionOptions } from "nats";
import { StadionError } from "../../../protocol/errors.js";
import { findEngine } from "../keeper/index.js";
import { createLogger } from "../../lib/log/index.js";
import { hostCredentialName, privateInbox } from "../../lib/pki/index.js";
import { lockFolder, packageVersion, machineName } from "../../lib/system/index.js";
import { connectionOptions, natsAccess, openNats } from "../../lib/bus/connection.js";
import { useReserveIfFull } from "./disk-reserve.js";
import { hostSettings, type HostOptions } from "./host-settings.js";
import { hostIdentity, type JoinOptions } from "./join.js";
import { runUntilSignalled } from "../../lib/system/lifetime.js";
import { startAgent } from "./start-agent.js";

export type AgentFlags = HostOptions & JoinOptions;

const REFUSAL = {
  whenRefused: "NATS refused this host's credential: it was revoked, or no `stadion server` is running",
  // While the control plane is away NATS cannot authenticate the host, but its games still need their agent.
  refusalIsFinal: false,
};

async function signIn(options: AgentFlags): Promise<ConnectionOptions & { name: string }> {
  if (options.natsCreds) {
    if (!options.nats) throw new StadionError("Invalid", "--nats-creds needs --nats: give the NATS nodes' addresses");
    return { ...connectionOptions(natsAccess(options), options), name: options.name ?? machineName() };
  }
  const { name, token, access } = await hostIdentity(options);
  return { ...connectionOptions(natsAccess(options, access)), name, token };
}

export function runAgent(options: AgentFlags): Promise<never> {
  return runUntilSignalled(async (lifetime) => {
    const settings = hostSettings(options, "", options.data);
    // Before joining, which would leave a credential for a host that cannot work.
    if (options.runtime === "container") await findEngine();
    useReserveIfFull(options.data);
    const holder = lockFolder(options.data);
    if (holder) {
      const remedy = "stop it, or give another --data";
      throw new StadionError("Conflict", `another agent (pid ${holder.pid}) is using ${options.data}: ${remedy}`);
    }
    const connection = await lifetime.unlessEnded(signIn(options));
    const { name } = connection;
    const log = createLogger(name, { level: options.logLevel });
    const inboxPrefix = privateInbox(hostCredentialName(name));
    const nats = await openNats({ ...connection, inboxPrefix }, REFUSAL, log, lifetime);
    const agent = await startAgent({ ...settings, name, nats, log });
    lifetime.atEnd(() => agent.stop({ endGames: false }));
    log.info({ version: packageVersion, address: settings.address, runtime: settings.runtime }, "the agent is ready");
    lifetime.atEnd(() => log.info("stopping: the games play on, and the next agent adopts them"));
  });
}
