/** The games of a host's folder, for when no agent runs on it. */
import { existsSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import type { KeptServer } from "../../../protocol/messages/host-runtime.js";
import { systemClock } from "../../lib/bus/index.js";
import { silentLogger } from "../../lib/log/index.js";
import { packageVersion } from "../../lib/system/index.js";
import { HostLayout, killProcessesOf, serversWithProcesses } from "../keeper/index.js";
import { HostFile } from "./host-file.js";
import { liveKeepers } from "./keepers/keeper-link.js";
import { KeeperPool, type PoolListener } from "./keepers/keeper-pool.js";
import { reclaimKeepers } from "./keepers/lost-keepers.js";
import { simulatedServersFile, StoredSimulatedRuntime } from "./simulated/stored-runtime.js";

/** Undefined for a folder that has neither a keeper nor a real server. */
async function keepersOf(layout: HostLayout, listener?: PoolListener): Promise<KeeperPool | undefined> {
  if (!existsSync(layout.keepers) && existsSync(simulatedServersFile(layout.dataDir))) return undefined;
  await reclaimKeepers(layout);
  if (!existsSync(layout.keepers)) return undefined;
  const [keeper] = liveKeepers(layout);
  if (!keeper && (!existsSync(layout.servers) || readdirSync(layout.servers).length === 0)) return undefined;
  // Any keeper will do, since each server's own record names its runtime.
  const { runtime, version } = keeper ?? { runtime: "process", version: packageVersion };
  return new KeeperPool({ layout, runtime, version, log: silentLogger }, listener);
}

/** Ends every game and keeper of a host's folder, with no agent running and no connection. */
export async function endGames(dataDir: string): Promise<void> {
  const layout = new HostLayout(path.resolve(dataDir));
  await (await keepersOf(layout))?.quit();
  const simulated = simulatedServersFile(dataDir);
  if (existsSync(simulated)) rmSync(simulated);
  else killProcessesOf(layout, serversWithProcesses(layout));
}

/** The servers of a host's folder that have not ended, by uid, with no agent running. Not all are known beyond that. */
export async function runningGames(dataDir: string): Promise<Map<string, KeptServer | undefined>> {
  const layout = new HostLayout(path.resolve(dataDir));
  const games = new Map<string, KeptServer | undefined>();
  if (existsSync(simulatedServersFile(dataDir))) {
    const runtime = new StoredSimulatedRuntime(systemClock, dataDir, new HostFile(dataDir, silentLogger), silentLogger);
    for (const { placement } of runtime.attach({ changed() {}, portsBusy() {}, refused() {} }).servers)
      games.set(placement.server.uid, undefined);
  } else for (const uid of serversWithProcesses(layout)) games.set(uid, undefined);
  const keepers = await keepersOf(layout, {
    connected() {},
    receive(_link, event) {
      for (const kept of event.type === "servers" ? event.servers : []) {
        // One whose game is gone has its exit, and ends in a moment.
        if (kept.facts.phase !== "ended" && !kept.facts.exit) games.set(kept.placement.server.uid, kept);
      }
    },
  });
  await keepers?.open();
  await keepers?.close();
  return games;
}
