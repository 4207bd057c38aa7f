import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Events, type ConnectionOptions, type NatsConnection } from "nats";
import { StadionError } from "../../../protocol/errors.js";
import { hostCredentialName } from "../../../protocol/resources/index.js";
import { JOIN_ANEW } from "../../../protocol/words.js";
import { findEngine } from "../keeper/index.js";
import { createLogger } from "../../lib/log/index.js";
import { privateInbox } from "../../lib/pki/index.js";
import { holdsFolder, lockFolder, packageVersion, machineName } from "../../lib/system/index.js";
import { connectionOptions, natsAccess, openNats } from "../../lib/bus/connection.js";
import { watchForStalls } from "../../lib/bus/stall-watch.js";
import { useReserveIfFull } from "./disk-reserve.js";
import { endGames } from "./folder-games.js";
import { wasRetired } from "./host-file.js";
import { hostSettings, type HostOptions } from "./host-settings.js";
import { hostIdentity, type JoinOptions } from "./join.js";
import { checkGameUser } from "./keepers/game-user.js";
import { RETIRED_EXIT_CODE, runUntilSignalled, type Lifetime } from "../../lib/system/lifetime.js";
import type { Agent } from "./options.js";
import { startAgent } from "./start-agent.js";

export type AgentFlags = HostOptions & JoinOptions;

const LOCK_CHECK_MS = 1000;
const ADMISSION_QUIET_MS = 3000;

const REFUSAL = {
  whenRefused:
    "NATS refused this host's credential: it was revoked, as when a host is retired, or no `stadion server` is running",
  // While the control plane is away NATS cannot authenticate the host, but its games still need their agent.
  refusalIsFinal: false,
};

async function signIn(options: AgentFlags): Promise<ConnectionOptions & { name: string }> {
  if (options.natsCreds) {
    if (!options.nats) throw new StadionError("Invalid", "--nats-creds needs --nats: give the NATS nodes' addresses");
    return { ...connectionOptions(natsAccess(options), options), name: options.name ?? machineName() };
  }
  const { name, token, access } = await hostIdentity(options, (message) =>
    createLogger("join", { level: options.logLevel }).warn(message),
  );
  return { ...connectionOptions(natsAccess(options, access)), name, token };
}

function takeFolder(data: string): void {
  const holder = lockFolder(data);
  if (!holder) return;
  const what = `another agent (pid ${holder.pid}) is using ${data}, or the folder that it was copied from`;
  throw new StadionError("Conflict", `${what}: stop that agent, or, ${JOIN_ANEW}`);
}

/** Takes the folder again whenever it has been emptied, lock and all. Rejects if another agent has it by then. */
async function keepFolder(data: string): Promise<never> {
  for (;;) {
    await sleep(LOCK_CHECK_MS);
    if (existsSync(data) && !holdsFolder(data)) takeFolder(data);
  }
}

async function announceReturns(nats: NatsConnection, agent: Agent): Promise<void> {
  for await (const { type } of nats.status()) if (type === Events.Reconnect) agent.announce();
}

function leave({ data, logLevel }: AgentFlags, lifetime: Lifetime): void {
  const next = `to make this machine a host again, empty ${data} and give a join token`;
  createLogger("agent", { level: logLevel }).warn(`this host has been retired: ${next}`);
  lifetime.end(RETIRED_EXIT_CODE);
}

export function runAgent(options: AgentFlags): Promise<never> {
  return runUntilSignalled(async (lifetime) => {
    const settings = hostSettings(options, "", options.data);
    // Before joining, which would leave a credential for a host that cannot work.
    checkGameUser(options);
    if (options.runtime === "container") await findEngine();
    useReserveIfFull(options.data);
    takeFolder(options.data);
    if (wasRetired(options.data)) {
      // The last agent may have been killed before it had stopped its keeper.
      await endGames(options.data);
      return leave(options, lifetime);
    }
    const connection = await lifetime.unlessEnded(signIn(options));
    const { name } = connection;
    const log = createLogger(name, { level: options.logLevel });
    const inboxPrefix = privateInbox(hostCredentialName(name));
    const nats = await openNats({ ...connection, inboxPrefix }, REFUSAL, log, lifetime);
    lifetime.atEnd(watchForStalls(nats));
    const agent = await startAgent({ ...settings, name, nats, log });
    lifetime.atEnd(() => agent.stop({ endGames: false }));
    void announceReturns(nats, agent);
    void agent.retirement.then(() => leave(options, lifetime));
    const waiting = setTimeout(
      () => log.warn("waiting for a supervisor to confirm that no other agent has this host's name"),
      ADMISSION_QUIET_MS,
    );
    if (await lifetime.unlessEnded(agent.isAdmitted.finally(() => clearTimeout(waiting)))) {
      log.info({ version: packageVersion, address: settings.address, runtime: settings.runtime }, "the agent is ready");
      lifetime.atEnd(
        () => lifetime.exitCode === 0 && log.info("stopping: the games play on, and the next agent adopts them"),
      );
    }
    throw await lifetime.unlessEnded(Promise.race([agent.refusal, keepFolder(options.data)]));
  });
}
