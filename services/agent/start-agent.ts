import { mkdirSync } from "node:fs";
import type { NatsConnection } from "nats";
import { StadionError } from "../../protocol/errors.js";
import type { Labels } from "../../protocol/resources/index.js";
import { natsBus, systemClock } from "../bus/index.js";
import type { Logger } from "../log/index.js";
import { startAgentCore } from "./core/agent-core.js";
import type { Capacity } from "./core/host-room.js";
import type { PortRanges } from "./core/port-book.js";
import { SimulatedRuntime } from "./simulated/simulated-runtime.js";

export type RuntimeName = "process" | "container" | "simulated";

export interface AgentOptions {
  nats: NatsConnection;
  name: string;
  /** This host's own folder. */
  dataDir: string;
  runtime: RuntimeName;
  /** What players connect to. */
  address: string;
  portRanges: PortRanges;
  labels?: Labels;
  /** Process runtime: what to run for an image. In a pattern, `*` matches any text; the first match wins. */
  images?: { pattern: string; command: string | string[] }[];
  /** What servers' requests may add up to. An absent amount is unlimited. */
  capacity?: Capacity;
  version?: string;
  log: Logger;
}

export interface Agent {
  /** Without `endGames` the games play on, and the next agent on the same folder adopts them. */
  stop(options: { endGames: boolean }): Promise<void>;
}

export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { nats, log, dataDir } = options;
  if (options.runtime !== "simulated") throw new StadionError("Invalid", `unknown runtime "${options.runtime}"`);
  mkdirSync(dataDir, { recursive: true });
  const runtime = new SimulatedRuntime(systemClock);
  const bus = natsBus(nats, log);
  const core = startAgentCore({ ...options, runtime, bus, clock: systemClock, session: Date.now() });
  return { stop: async () => core.stop() };
}
