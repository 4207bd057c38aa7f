import path from "node:path";
import { StadionError } from "../../../protocol/errors.js";
import type { OfferedClaim } from "../../../protocol/messages/host-keeper.js";
import { REGION_LABEL, type Labels } from "../../../protocol/resources/index.js";
import { packageRoot, DEFAULT_GAME_PORTS, type PortRange } from "../../lib/system/index.js";
import { machineCapacity } from "./machine-capacity.js";
import type { AgentOptions, RuntimeName } from "./options.js";
import type { ImageCommand } from "./inputs/image-commands.js";

/** The flags that `stadion agent` and `stadion dev` share. */
export interface HostOptions {
  runtime: RuntimeName;
  portRange?: [string, PortRange][];
  image?: ImageCommand[];
  label?: [string, string][];
  region?: string;
  pingPort?: number;
  spotNoticeUrl?: string;
  cpu?: number;
  memory?: number;
  gameUser?: string;
  claim?: OfferedClaim[];
  relayImage?: string;
  publicAddress: string;
  logLevel: string;
}

export type HostSettings = Omit<AgentOptions, "nats" | "log">;

/** Every host can run the example game, so that a new one can be tried before any game is installed on it. */
const EXAMPLE_GAME: ImageCommand = {
  pattern: "stadion/example-game*",
  command: [process.execPath, path.join(packageRoot, "deploy/example-game/server.js")],
};

function portRangesOf(given: [string, PortRange][] = []): Record<string, PortRange> {
  const ranges = given.some(([name]) => name === "default")
    ? given
    : [["default", DEFAULT_GAME_PORTS] as const, ...given];
  // Of two with one name, the later counts.
  const distinct = [...new Map<string, PortRange>(ranges)].sort(([, a], [, b]) => a[0] - b[0]);
  for (const [index, [name, range]] of distinct.entries()) {
    const [nextName, next] = distinct[index + 1] ?? [];
    if (!next || next[0] > range[1]) continue;
    const both = `${name}=${range.join("-")} and ${nextName}=${next.join("-")}`;
    throw new StadionError("Invalid", `the port ranges ${both} overlap: give --port-range ranges that do not`);
  }
  return Object.fromEntries(distinct);
}

function labelsOf({ label = [], region }: HostOptions): Labels {
  const labels = Object.fromEntries(label);
  if (region === undefined) return labels;
  if ((labels[REGION_LABEL] ?? region) === region) return { ...labels, [REGION_LABEL]: region };
  const both = `the region is ${region}, but --label has ${REGION_LABEL}=${labels[REGION_LABEL]}`;
  throw new StadionError("Invalid", `${both}: leave that label out`);
}

/** Games that cannot be told another port reach the SDK on these. */
export const SDK_PORTS: PortRange = [9357, 9358];

function checkPingPort(port: number | undefined, ranges: Record<string, PortRange>): void {
  if (port === undefined) return;
  if (port > 65_535) throw new StadionError("Invalid", `--ping-port comes to ${port}: give a lower one`);
  const taken = [...Object.values(ranges), SDK_PORTS].find(([from, to]) => port >= from && port <= to);
  if (!taken) return;
  const whose = `${taken === SDK_PORTS ? "the SDK's" : "the games'"} ports ${taken.join("-")}`;
  throw new StadionError("Invalid", `--ping-port ${port} is among ${whose}: give a port outside them`);
}

/** They travel in every heartbeat. */
const CLAIMS_MAX = 100;

function claimsOf(given: OfferedClaim[] = []): OfferedClaim[] {
  // Of two with one name, the later counts.
  const claims = [...new Map(given.map((claim) => [`${claim.namespace}/${claim.name}`, claim])).values()];
  if (claims.length <= CLAIMS_MAX) return claims;
  const remedy = `give at most ${CLAIMS_MAX}, and divide one among servers with subPathExpr`;
  throw new StadionError("Invalid", `--claim is given ${claims.length} times: ${remedy}`);
}

export function hostSettings(options: HostOptions, name: string, dataDir: string, dev = false): HostSettings {
  const { cpu, memory } = options;
  // Dev's hosts share one machine, and simulated servers take none of it.
  const whole = dev || options.runtime === "simulated" ? undefined : machineCapacity();
  const portRanges = portRangesOf(options.portRange);
  checkPingPort(options.pingPort, portRanges);
  return {
    name,
    dataDir: path.resolve(dataDir),
    runtime: options.runtime,
    address: options.publicAddress,
    portRanges,
    pingPort: options.pingPort,
    spotNoticeUrl: options.spotNoticeUrl,
    labels: labelsOf(options),
    images: [...(options.image ?? []), EXAMPLE_GAME],
    capacity: {
      cpuMillis: cpu === undefined ? whole?.cpuMillis : Math.round(cpu * 1000),
      memoryBytes: memory === undefined ? whole?.memoryBytes : Math.round(memory),
    },
    gameUser: options.gameUser,
    claims: claimsOf(options.claim),
    relayImage: options.relayImage,
    dev,
  };
}
