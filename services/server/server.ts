import type { ConnectionOptions, NatsConnection } from "nats";
import { startGateway, natsAccessModule, type GatewayOptions, type StartModule } from "../gateway/index.js";
import { ensureJournal, type JournalInfo, type JournalSettings } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { requireSupportedVersion } from "../lib/nats-server/index.js";
import {
  askEveryNode,
  isLimitedClientSubscribed,
  NATS_USERS,
  type ClusterAccess,
  type ServerKeys,
} from "../lib/pki/index.js";
import { startSupervisor } from "../supervisor/index.js";
import { PublicSubjects } from "../lib/bus/index.js";
import { connectionOptions, keepTrying, openNats } from "../lib/bus/connection.js";
import { durabilityWarnings, type NodeReport } from "./durability.js";
import { followJournal } from "./follow-journal.js";
import type { Lifetime } from "../lib/system/lifetime.js";
import { serveProbes } from "./probes.js";

export type Role = "supervisor" | "gateway";

export interface RetentionOptions {
  rememberSeconds: number;
  purgeSeconds?: number;
}

export interface ServerSettings
  extends RetentionOptions, Pick<GatewayOptions, "tls" | "listen" | "dev" | "adminTokenSha256"> {
  name: string;
  roles: Role[];
  access: ClusterAccess;
  /** For Stadion's own NATS accounts. */
  keys?: ServerKeys;
  /** For a NATS whose accounts are somebody else's. */
  signIn?: ConnectionOptions;
  journal: JournalSettings;
  /** The only server that there will be, so it need not wait for peers. */
  alone: boolean;
}

const READY_POLL = { firstMs: 25, maxMs: 25 };

const REFUSAL = {
  whenRefused:
    "NATS refused this server's credentials: its configuration and the server's must come from one `stadion init`",
  refusalIsFinal: true,
};

async function warnOfDurability(journal: JournalInfo, system: NatsConnection | undefined, log: Logger): Promise<void> {
  const nodes = system ? await askEveryNode<NodeReport["data"]>(system, "VARZ").catch(() => []) : [];
  for (const warning of durabilityWarnings(journal.stream.config, nodes)) log.warn(warning);
}

type RoleSettings = Omit<ServerSettings, "journal"> &
  Pick<GatewayOptions, "nats" | "journal" | "log" | "publicSubjects">;

async function startRoles(settings: RoleSettings, modules: StartModule[], lifetime: Lifetime): Promise<void> {
  const { roles, log } = settings;
  const supervisor = roles.includes("supervisor") ? startSupervisor(settings) : undefined;
  // Stopped after the gateway, whose last requests it may have to answer.
  if (supervisor) lifetime.atEnd(() => supervisor.stop());

  function untilReady(part: { isReady(): boolean }, waitingFor: string): Promise<void> {
    const check = async (): Promise<void> => {
      if (!part.isReady()) throw new Error("if this lasts, check NATS' health and the other servers' logs");
    };
    return keepTrying(check, waitingFor, log, lifetime, READY_POLL);
  }

  if (roles.includes("gateway")) {
    const gateway = await startGateway({ ...settings, supervisor }, modules);
    lifetime.atEnd(() => gateway.stop());
    await untilReady(gateway, "the gateway to read the journal, and its supervisor if it has one");
  } else if (supervisor) {
    await serveProbes(settings, supervisor, lifetime);
    await untilReady(supervisor, "every shard to be served");
  }
}

/** A supervisor, a gateway or both. Resolves once they are ready. */
export async function startServer(settings: ServerSettings, log: Logger, lifetime: Lifetime): Promise<void> {
  const { name, access, keys } = settings;
  const options = { ...connectionOptions(access), name };
  const signIn = keys ? { user: NATS_USERS.server, pass: keys.serverPassword } : settings.signIn;
  const nats = await openNats({ ...options, ...signIn }, REFUSAL, log, lifetime);
  requireSupportedVersion(nats.info?.version ?? "0", `the node at ${nats.getServer()}`, "upgrade every NATS node");

  const systemOptions = keys && { ...options, user: NATS_USERS.system, pass: keys.systemPassword };
  // Both connections fail together, so only the other logs it.
  const system = systemOptions && (await openNats(systemOptions, REFUSAL, log.child({}, { level: "error" }), lifetime));
  const needed = `JetStream to have a leader and ${settings.journal.replicas} nodes; if all are running and this lasts, restart them`;
  const journal = await keepTrying(() => ensureJournal(nats, settings.journal), needed, log, lifetime);
  if (!settings.dev) void warnOfDurability(journal, system, log);

  const modules = keys && system ? [natsAccessModule({ issuerSeed: keys.issuerSeed, system, access })] : [];
  const publicSubjects = new PublicSubjects(nats, system && ((inbox) => isLimitedClientSubscribed(system, inbox)));
  const serve = (current: JournalInfo, serving: Lifetime): Promise<void> =>
    startRoles({ ...settings, nats, journal: current, log, publicSubjects }, modules, serving);
  await followJournal(nats, journal, serve, log, lifetime);
}
