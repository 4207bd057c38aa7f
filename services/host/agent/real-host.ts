import { availableParallelism } from "node:os";
import { isFailure } from "../../../protocol/errors.js";
import type { HostProfile } from "../../../protocol/messages/host-keeper.js";
import { logRequestSchema, type ArtifactsReply } from "../../../protocol/messages/host-requests.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { addressesOf } from "../../../protocol/views/game-server.js";
import { answer, ask } from "../../lib/bus/index.js";
import { findEngine, HostLayout, removeLeftovers } from "../keeper/index.js";
import type { HostFile } from "./host-file.js";
import { chooseGameUser } from "./keepers/game-user.js";
import { KeeperRuntime } from "./keepers/keeper-runtime.js";
import { LogShelf } from "./log-store.js";
import type { AgentOptions, OpenHost } from "./options.js";
import { ArtifactStore } from "./inputs/artifact-store.js";
import { imageCommands } from "./inputs/image-commands.js";
import { createSupplier } from "./inputs/fetch-inputs.js";

const TIDY_EVERY_MS = 60_000;
const STARTS_PER_CORE = 2;

/** A host that runs real games: its keepers, its builds and its logs. */
export async function openRealHost(options: AgentOptions & { version: string }, hostFile: HostFile): Promise<OpenHost> {
  const { nats, name, address, dataDir, dev, log, version } = options;
  const isProcess = options.runtime === "process";
  const engine = options.runtime === "container" ? await findEngine() : undefined;
  const layout = new HostLayout(dataDir);
  const artifacts = new ArtifactStore(layout.artifacts);
  const shelf = new LogShelf(layout.logs);
  const host: HostProfile = {
    name,
    address,
    addresses: addressesOf({ address, host: name }),
    portRanges: Object.values(options.portRanges),
    user: isProcess && !dev ? chooseGameUser(options.gameUser, dataDir, log) : undefined,
    relayImage: options.relayImage,
  };
  const supply = createSupplier({
    askForSource: (request) => ask(nats, subjects.fromHost(name, hostTopics.secrets), request, "the control plane"),
    commandFor: imageCommands(options.images ?? []),
    artifacts: isProcess ? artifacts : undefined,
  });
  const runtime = new KeeperRuntime({ layout, runtime: options.runtime, version, log, host, hostFile, supply });
  await artifacts.open();
  await runtime.open();

  async function sweep(): Promise<void> {
    if (!engine) return;
    await removeLeftovers(engine, layout.games).catch((error: unknown) =>
      log.warn({ err: error }, "could not look for containers that ended servers have left"),
    );
  }
  await sweep();

  async function tidy(): Promise<void> {
    await sweep();
    await shelf.prune(() => new Set(runtime.placements().map(({ server }) => layout.logsOf(server))));
    if (artifacts.digests().length === 0) return;
    const reply = await ask<ArtifactsReply>(
      nats,
      subjects.fromHost(name, hostTopics.artifacts),
      {},
      "the control plane",
    );
    if (isFailure(reply)) return;
    const inUse = runtime.placements().flatMap(({ spec }) => spec.artifact?.sha256 ?? []);
    await artifacts.prune(new Set([...reply.digests, ...inUse].map((digest) => digest.toLowerCase())));
  }
  const tidying = setInterval(() => {
    tidy().catch((error: unknown) => log.warn({ err: error }, "could not remove old logs and builds"));
  }, TIDY_EVERY_MS);
  const stopAnswering = answer(nats, subjects.toHost(name, hostTopics.logs), (request) =>
    shelf.read(logRequestSchema.parse(request)),
  );

  return {
    runtime,
    startingMax: STARTS_PER_CORE * availableParallelism(),
    close(how) {
      clearInterval(tidying);
      stopAnswering();
      return runtime.close(how);
    },
  };
}
