import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { failure } from "../../../protocol/errors.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { natsBus, systemClock, answer } from "../../lib/bus/index.js";
import { HostLayout } from "../keeper/index.js";
import { silentLogger } from "../../lib/log/index.js";
import { packageVersion } from "../../lib/system/index.js";
import { startAgentCore } from "./core/agent-core.js";
import { useReserveIfFull } from "./disk-reserve.js";
import { HostFile } from "./host-file.js";
import { hostLabels } from "./host-labels.js";
import { liveKeepers } from "./keepers/keeper-link.js";
import { KeeperPool } from "./keepers/keeper-pool.js";
import type { Agent, AgentOptions, OpenHost } from "./options.js";
import { openRealHost } from "./real-host.js";
import { simulatedServersFile, StoredSimulatedRuntime } from "./simulated/stored-runtime.js";

function openSimulatedHost({ nats, name, dataDir, log }: AgentOptions, hostFile: HostFile): OpenHost {
  const runtime = new StoredSimulatedRuntime(systemClock, dataDir, hostFile, log);
  const stopAnswering = answer(nats, subjects.toHost(name, hostTopics.logs), () =>
    failure("NotApplicable", "a simulated server has no process, and so no log"),
  );
  return {
    runtime,
    close(how) {
      stopAnswering();
      return runtime.close(how);
    },
  };
}

/** Resolves once the games that an earlier agent left in the folder have been found. */
export async function startAgent(given: AgentOptions): Promise<Agent> {
  const options = { ...given, dataDir: path.resolve(given.dataDir), version: given.version ?? packageVersion };
  mkdirSync(options.dataDir, { recursive: true, mode: 0o700 });
  useReserveIfFull(options.dataDir);
  const hostFile = new HostFile(options.dataDir, options.log);
  const session = hostFile.nextSession();
  const host =
    options.runtime === "simulated" ? openSimulatedHost(options, hostFile) : await openRealHost(options, hostFile);
  const core = startAgentCore({
    ...options,
    session,
    labels: hostLabels(options.name, options.labels),
    bus: natsBus(options.nats, options.log),
    clock: systemClock,
    runtime: host.runtime,
    startingMax: host.startingMax,
    problem: host.problem,
  });
  return {
    stop(how) {
      core.stop();
      hostFile.close();
      return host.close(how);
    },
  };
}

/** Ends every game and keeper of a host's folder, with no agent running and no connection. */
export async function endGames(dataDir: string): Promise<void> {
  const layout = new HostLayout(path.resolve(dataDir));
  rmSync(simulatedServersFile(dataDir), { force: true });
  if (!existsSync(layout.keepers)) return;
  const [keeper] = liveKeepers(layout);
  if (!keeper && readdirSync(layout.servers).length === 0) return;
  // Any keeper will do, since each server's own record names its runtime.
  const { runtime, version } = keeper ?? { runtime: "process", version: packageVersion };
  await new KeeperPool({ layout, runtime, version, log: silentLogger }).quit();
}
