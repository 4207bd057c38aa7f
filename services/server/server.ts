import type { NatsConnection } from "nats";
import { messageOf } from "../../protocol/errors.js";
import { startGateway, natsAccessModule, type GatewayOptions, type StartModule } from "../gateway/index.js";
import { NatsHealth, Witness, type JournalGuards, type JournalInfo } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { requireSupportedVersion } from "../lib/nats-server/index.js";
import { askEveryNode, isLimitedClientSubscribed, NATS_USERS } from "../lib/pki/index.js";
import { startSupervisor } from "../supervisor/index.js";
import { PublicSubjects } from "../lib/bus/index.js";
import { connectionOptions, keepTrying, openNats } from "../lib/bus/connection.js";
import { auditKeyChanges } from "./audit-key-changes.js";
import { durabilityWarnings, type NodeReport } from "./durability.js";
import { followAccounts } from "./follow-accounts.js";
import { followJournal } from "./follow-journal.js";
import { keepHistory } from "./keep-history.js";
import type { Lifetime } from "../lib/system/lifetime.js";
import { serveProbes } from "./probes.js";
import type { ServerSettings } from "./settings.js";
import { Standby } from "./standby.js";
import { watchNats } from "./watch-nats.js";

export type * from "./settings.js";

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
  Pick<GatewayOptions, "nats" | "journal" | "log" | "publicSubjects"> &
  JournalGuards;

async function startRoles(settings: RoleSettings, modules: StartModule[], lifetime: Lifetime): Promise<void> {
  const { roles, log } = settings;
  const supervisor = roles.includes("supervisor") ? startSupervisor({ ...settings, guards: settings }) : undefined;
  // Stopped after the gateway, whose last requests it may have to answer.
  if (supervisor) lifetime.atEnd(() => supervisor.stop());

  function untilReady(
    part: { isReady(): boolean; whyNotReady?(): string | undefined },
    waitingFor: string,
  ): Promise<void> {
    const check = async (): Promise<void> => {
      const advice = "if this lasts, check NATS' health and the other servers' logs";
      if (!part.isReady()) throw new Error([part.whyNotReady?.() ?? [], advice].flat().join("; "));
    };
    return keepTrying(check, waitingFor, log, lifetime, READY_POLL);
  }

  if (roles.includes("gateway")) {
    const joining = settings.keys && { seed: settings.keys.issuerSeed, access: settings.access };
    const gateway = await startGateway({ ...settings, supervisor, joining }, modules);
    lifetime.atEnd(() => gateway.stop());
    await untilReady(gateway, "the gateway to read the journal, and its supervisor if it has one");
  } else if (supervisor) {
    await serveProbes(settings, supervisor, lifetime);
    await untilReady(supervisor, "every shard to be served");
  }
}

/** Without its folder it still remembers while it runs, and hears from the other servers. */
function openWitness({ witnessFolder, name, dev }: ServerSettings, log: Logger, lifetime: Lifetime): Witness {
  const failed = (file: string, error: unknown): void => {
    const risk = "so a journal that is damaged or lost while every server is stopped may go unnoticed";
    const remedy = dev ? "make room on its disk" : "give --state-dir a lasting folder that this server can write to";
    log.warn(`cannot write ${file} (${messageOf(error)}), ${risk}: ${remedy}`);
  };
  const witness = new Witness(failed);
  lifetime.atEnd(() => witness.close());
  try {
    witness.keepIn(witnessFolder, name);
  } catch (error) {
    failed(witnessFolder, error);
  }
  return witness;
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
  const guards: JournalGuards = { witness: openWitness(settings, log, lifetime), health: new NatsHealth() };
  await watchNats(guards.health, system, settings, log, lifetime);
  const standby = new Standby(settings, guards.health, log);
  lifetime.atEnd(() => standby.close());

  // Matchmakers have a connection of their own, so that the journal, hosts and operators never wait behind a flood.
  const publicLog = log.child({ connection: "matchmakers" });
  const matchmakers = await openNats({ ...options, ...signIn }, REFUSAL, publicLog, lifetime);
  const modules =
    keys && system
      ? [
          natsAccessModule({
            issuerSeed: keys.issuerSeed,
            system,
            access,
            accountOf: followAccounts(matchmakers, system, log),
          }),
        ]
      : [];
  if (settings.serverFile) modules.push(auditKeyChanges(settings.serverFile, settings.keepAuditDays));
  const publicSubjects = new PublicSubjects(
    matchmakers,
    system && ((inbox) => isLimitedClientSubscribed(system, inbox)),
  );
  const serve = (journal: JournalInfo, serving: Lifetime): Promise<void> => {
    if (!settings.dev) void warnOfDurability(journal, system, log);
    void keepHistory({ nats, journal, health: guards.health, settings, log }, serving.signal);
    return startRoles({ ...settings, ...guards, nats, journal, log, publicSubjects }, modules, serving);
  };
  await followJournal({ ...guards, nats, system, settings, standby, serve, log }, lifetime);
}
