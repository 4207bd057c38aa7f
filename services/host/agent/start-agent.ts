import { mkdirSync } from "node:fs";
import path from "node:path";
import { failure } from "../../../protocol/errors.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { natsBus, systemClock, answer } from "../../lib/bus/index.js";
import { HostLayout } from "../keeper/index.js";
import { diskSpace, packageVersion } from "../../lib/system/index.js";
import { startAgentCore } from "./core/agent-core.js";
import { useReserveIfFull } from "./disk-reserve.js";
import { claimName, placeOf, takeName } from "./host-claim.js";
import { HostFile } from "./host-file.js";
import { hostLabels } from "./host-labels.js";
import { refuseDisplacedFolder } from "./keepers/lost-keepers.js";
import { machineCapacity } from "./machine-capacity.js";
import type { Agent, AgentOptions, OpenHost } from "./options.js";
import { PingService } from "./ping/ping-service.js";
import { openRealHost } from "./real-host.js";
import { SpotNotices } from "./spot-notices.js";
import { StoredSimulatedRuntime } from "./simulated/stored-runtime.js";

function openSimulatedHost({ nats, name, dataDir, log }: AgentOptions, hostFile: HostFile): OpenHost {
  const runtime = new StoredSimulatedRuntime(systemClock, dataDir, hostFile, log);
  const stopAnswering = answer(nats, subjects.toHost(name, hostTopics.logs), () =>
    failure("NotApplicable", "a simulated server has no process, and so no log"),
  );
  const stopRefusing = answer(nats, subjects.toHost(name, hostTopics.files), () =>
    failure("NotApplicable", "a simulated server has no process, and no files"),
  );
  return {
    runtime,
    close(how) {
      stopAnswering();
      stopRefusing();
      return runtime.close(how);
    },
  };
}

/** Resolves once the games that an earlier agent left in the folder have been found. */
export async function startAgent(given: AgentOptions): Promise<Agent> {
  const options = { ...given, dataDir: path.resolve(given.dataDir), version: given.version ?? packageVersion };
  mkdirSync(options.dataDir, { recursive: true, mode: 0o700 });
  useReserveIfFull(options.dataDir);
  refuseDisplacedFolder(new HostLayout(options.dataDir), options);
  const hostFile = new HostFile(options.dataDir, options.log);
  const { core: claim, ...outcome } = options.dev
    ? takeName(hostFile)
    : claimName(options.name, placeOf(options.dataDir), hostFile);
  const host =
    options.runtime === "simulated" ? openSimulatedHost(options, hostFile) : await openRealHost(options, hostFile);
  const isShared = options.dev || options.runtime === "simulated";
  const storageBytes = isShared ? undefined : diskSpace(options.dataDir)?.totalBytes;
  const ping = options.pingPort ? new PingService(options.address, options.pingPort, options.log) : undefined;
  await ping?.listen();
  const spot = new SpotNotices(options.spotNoticeUrl, options.log);
  let retired = (): void => {};
  const dismissal = new Promise<void>((resolve) => (retired = resolve));
  const isUnlimited = options.capacity?.cpuMillis === undefined || options.capacity.memoryBytes === undefined;
  const core = startAgentCore({
    ...options,
    ...claim,
    labels: hostLabels(options.name, options.labels),
    capacity: { storageBytes, ...options.capacity },
    machine: isUnlimited ? machineCapacity() : undefined,
    bus: natsBus(options.nats, options.log),
    clock: systemClock,
    runtime: host.runtime,
    abilities: host.abilities,
    startingMax: host.startingMax,
    problem: host.problem,
    ping: () => ping?.status(),
    spotProblem: () => spot.problem,
    hasFilesToStore: host.hasFilesToStore,
    retired,
  });
  void spot.watch(core);

  let stopped: Promise<void> | undefined;
  function stop(how: { endGames: boolean }): Promise<void> {
    core.stop();
    spot.stop();
    ping?.close();
    hostFile.close();
    return (stopped ??= host.close(how));
  }
  const retirement = dismissal.then(async () => {
    hostFile.update({ isRetired: true });
    // There are no games, so this ends the keepers alone.
    await stop({ endGames: true }).catch((err: unknown) => options.log.warn({ err }, "could not stop the keeper"));
  });
  return { ...outcome, retirement, announce: () => core.announce(), stop };
}
