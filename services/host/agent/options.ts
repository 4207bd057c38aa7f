import type { NatsConnection } from "nats";
import type { OfferedClaim } from "../../../protocol/messages/host-keeper.js";
import type { Labels } from "../../../protocol/resources/index.js";
import type { HostAbilities } from "../../../protocol/resources/pod-support.js";
import type { Logger } from "../../lib/log/index.js";
import type { Capacity } from "./core/host-resources.js";
import type { PortRanges } from "./core/port-table.js";
import type { Runtime } from "./core/runtime.js";
import type { ServerTableOptions } from "./core/server-table.js";
import type { ImageCommand } from "./inputs/image-commands.js";

export type RuntimeName = "process" | "container" | "simulated";

export interface AgentOptions {
  nats: NatsConnection;
  name: string;
  /** This host's own folder. Only one agent at a time may use it. */
  dataDir: string;
  runtime: RuntimeName;
  /** What players connect to. */
  address: string;
  portRanges: PortRanges;
  labels?: Labels;
  /** Where players' pings are answered. It lies in no port range. */
  pingPort?: number;
  /** The cloud's metadata service. Without it, no address is asked. */
  spotNoticeUrl?: string;
  /** Process runtime: what to run for an image. */
  images?: ImageCommand[];
  /** What servers' requests may add up to. An absent amount is unlimited. */
  capacity?: Capacity;
  /** Games run as the agent's own user. */
  dev?: boolean;
  /** Process runtime: whom games run as. Default: a user for each server, which only root can give. */
  gameUser?: string;
  claims?: OfferedClaim[];
  /** Where any other claim is made. */
  claimsFolder?: string;
  /** Container runtime: an image with Node.js, for the SDK relay. */
  relayImage?: string;
  /** Default: the package's. A keeper of another version is given no new servers. */
  version?: string;
  log: Logger;
}

export interface Agent {
  /** Resolves when the cluster has decided whether this agent is the host of its name. */
  isAdmitted: Promise<boolean>;
  /** Resolves if another agent has the name. This one then hears and says nothing more. */
  refusal: Promise<Error>;
  /** Resolves once the host has been retired, and its keeper has stopped. */
  retirement: Promise<void>;
  /** Sends a heartbeat without waiting for its turn. */
  announce(): void;
  /** Without `endGames` the games play on, and the next agent on the same folder adopts them. */
  stop(how: { endGames: boolean }): Promise<void>;
}

/** A runtime, and how many of its games may be starting at once. */
export interface OpenHost {
  runtime: Runtime;
  abilities?: HostAbilities;
  startingMax?: number;
  problem?: ServerTableOptions["problem"];
  hasFilesToStore?: () => boolean;
  close: Agent["stop"];
}
