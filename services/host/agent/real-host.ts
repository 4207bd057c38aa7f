import { availableParallelism } from "node:os";
import { isFailure } from "../../../protocol/errors.js";
import type { HostProfile } from "../../../protocol/messages/host-keeper.js";
import { logRequestSchema, type ArtifactsReply } from "../../../protocol/messages/host-requests.js";
import { usageRequestSchema } from "../../../protocol/messages/host-usage.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { addressesOf } from "../../../protocol/views/game-server.js";
import { answer, ask } from "../../lib/bus/index.js";
import { containerCounters, findEngine, GameCgroups, GameStore, HostLayout, removeLeftovers } from "../keeper/index.js";
import { DiskWatch } from "./disk-watch.js";
import { HostFiles } from "./files/host-files.js";
import { findCgroups } from "./find-cgroups.js";
import { createClaims, findAbilities } from "./host-abilities.js";
import type { HostFile } from "./host-file.js";
import { chooseGameUser } from "./keepers/game-user.js";
import { KeeperRuntime } from "./keepers/keeper-runtime.js";
import { LogStore } from "./log-store.js";
import type { AgentOptions, OpenHost } from "./options.js";
import { BuildCache } from "./inputs/build-cache.js";
import { BuildFetcher } from "./inputs/build-fetcher.js";
import type { Gateways } from "./inputs/build-source.js";
import { imageCommands } from "./inputs/image-commands.js";
import { createInputFetcher } from "./inputs/fetch-inputs.js";
import { processCounters } from "./usage/process-counters.js";
import { UsageMeter } from "./usage/usage-meter.js";

const PRUNE_EVERY_MS = 60_000;
const TEND_BUILDS_EVERY_MS = 2000;
const SHORT_LOGS_DIVISOR = 10;
const STARTS_PER_CORE = 2;

/** A host that runs real games: its keepers, its builds and its logs. */
export async function openRealHost(options: AgentOptions & { version: string }, hostFile: HostFile): Promise<OpenHost> {
  const { nats, name, address, dataDir, log, version } = options;
  const isProcess = options.runtime === "process";
  const engine = options.runtime === "container" ? await findEngine() : undefined;
  const layout = new HostLayout(dataDir);
  const builds: BuildCache = new BuildCache({
    folder: layout.artifacts,
    notesFolder: layout.artifactNotes,
    inUse: () => runtime.placements().flatMap(({ spec }) => spec.artifact?.sha256 ?? []),
  });
  const logs = new LogStore(layout.logs, (uid) =>
    Object.values(new GameStore(layout.server(uid)).read("supplies")?.secrets ?? {}),
  );
  const users = chooseGameUser(options);
  createClaims(options);
  const found = isProcess ? await findCgroups(dataDir) : undefined;
  const cgroups = typeof found === "string" ? undefined : found;
  const abilities = await findAbilities(options, users.user, found);
  const host: HostProfile = {
    name,
    address,
    addresses: addressesOf({ address, host: name }),
    portRanges: Object.values(options.portRanges),
    ...users,
    claims: options.claims,
    claimsFolder: options.claimsFolder,
    relayImage: options.relayImage,
    abilities,
    cgroups,
  };
  const gateways: Gateways = {
    askForSource: (request) =>
      ask(nats, subjects.fromHost(name, hostTopics.secrets), { ...request, readsLarge: true }, "the control plane"),
    askForBuild: (request) => ask(nats, subjects.fromHost(name, hostTopics.builds), request, "the control plane"),
  };
  const fetchInputs = createInputFetcher({
    askForSource: gateways.askForSource,
    commandFor: imageCommands(options.images ?? []),
    builds: isProcess ? new BuildFetcher(builds, gateways) : undefined,
  });
  const files = new HostFiles(options, layout);
  const { recorder } = files;
  const runtime = new KeeperRuntime({
    layout,
    runtime: options.runtime,
    version,
    log,
    host,
    hostFile,
    fetchInputs,
    recorder,
  });
  await builds.open();
  await files.spool.open();
  await runtime.open();
  files.serve((request) => runtime.askKeeper(request));

  async function pruneContainers(): Promise<void> {
    if (cgroups) new GameCgroups(cgroups).sweep(new Set(runtime.placements().map(({ server }) => server.uid)));
    if (!engine) return;
    await removeLeftovers(engine, layout.games).catch((error: unknown) =>
      log.warn({ err: error }, "could not look for containers that ended servers have left"),
    );
  }
  await pruneContainers();

  /** On a disk that is short, ended servers keep fewer logs. */
  async function prune({ isShort = false } = {}): Promise<void> {
    await pruneContainers();
    await files.spool.prune();
    await recorder.settled();
    const live = (): Set<string> => new Set(runtime.placements().map(({ server }) => layout.logsOf(server)));
    await logs.prune(live, Date.now(), logs.endedBytesMax() / (isShort ? SHORT_LOGS_DIVISOR : 1));
    if (builds.digests().length === 0) return;
    const subject = subjects.fromHost(name, hostTopics.artifacts);
    const reply = await ask<ArtifactsReply>(nats, subject, {}, "the control plane");
    if (isFailure(reply)) return;
    await builds.prune(new Set(reply.digests.map((digest) => digest.toLowerCase())));
  }
  async function tendBuilds(): Promise<void> {
    builds.noteUse();
    await builds.makeRoom();
  }
  const tending = setInterval(() => {
    tendBuilds().catch((error: unknown) => log.warn({ err: error }, "could not remove unused builds"));
  }, TEND_BUILDS_EVERY_MS);
  const disk = new DiskWatch({
    layout,
    log,
    placements: () => runtime.placements(),
    makeRoom: () => prune({ isShort: true }),
  });
  const pruning = setInterval(() => {
    prune().catch((error: unknown) => log.warn({ err: error }, "could not remove old logs and builds"));
  }, PRUNE_EVERY_MS);
  const stopAnswering = answer(nats, subjects.toHost(name, hostTopics.logs), (request) =>
    logs.read(logRequestSchema.parse(request)),
  );
  const meter = new UsageMeter(
    () => runtime.running(),
    engine ? () => containerCounters(engine, layout.games) : processCounters(layout),
  );
  const stopMetering = answer(nats, subjects.toHost(name, hostTopics.usage), (request) =>
    meter.read(usageRequestSchema.parse(request)),
  );

  return {
    runtime,
    abilities,
    startingMax: STARTS_PER_CORE * availableParallelism(),
    problem() {
      const shortage = disk.problem();
      return runtime.checkKeepers() ?? shortage;
    },
    hasFilesToStore: () => files.hasFilesToStore(),
    async close(how) {
      clearInterval(pruning);
      clearInterval(tending);
      stopAnswering();
      stopMetering();
      await runtime.close(how).finally(() => files.close());
    },
  };
}
