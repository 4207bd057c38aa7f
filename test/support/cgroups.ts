import { randomUUID } from "node:crypto";
import { findCgroups } from "../../services/host/agent/find-cgroups.js";
import { GameCgroups, GameStore, HostLayout, type Cgroup } from "../../services/host/keeper/index.js";
import type { LoneHost, LoneServer } from "./lone-host.js";

/** Whether an agent that this process starts gives its games cgroups. */
export const hasCgroups = async (): Promise<boolean> => typeof (await findCgroups(randomUUID())) !== "string";

/** Once the server runs. */
export async function cgroupOfGame(host: LoneHost, game: LoneServer, container = "game"): Promise<Cgroup> {
  await game.running();
  const origin = new GameStore(new HostLayout(host.dataDir).server(game.uid)).read("origin")!;
  return new GameCgroups(origin.host.cgroups!).of(game.uid, container);
}
