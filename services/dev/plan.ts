import { existsSync } from "node:fs";
import path from "node:path";
import type { ConnectionOptions } from "nats";
import { StadionError } from "../../protocol/errors.js";
import { formatConfiguration, nodeConfiguration } from "../lib/nats-server/index.js";
import { accountsConfiguration, everyHostGrant, hashToken, matchmakerGrant, tlsFilesIn } from "../lib/pki/index.js";
import { LOOPBACK, type PortRange } from "../lib/system/index.js";
import { hostSettings, type HostSettings } from "../host/agent/host-settings.js";
import type { ServerSettings } from "../server/server.js";
import { storeSettings } from "../server/store-settings.js";
import type { DevIdentity, Listener } from "./identity.js";
import type { DevOptions } from "./options.js";

export const SHARDS = 16;
export const MATCHMAKER = "matchmaker";
const AGENTS = "agents";
/** The server watches the disk itself. NATS' default limit would stay as low as the room that it found at its start. */
const STORE_BYTES_MAX = 2 ** 50;

export interface NatsPlan {
  role: "nats";
  name: string;
  address: string;
  configuration: string;
}
export interface ServerPlan {
  role: "server";
  name: string;
  logLevel: string;
  settings: ServerSettings;
}
export interface AgentPlan {
  role: "agent";
  name: string;
  logLevel: string;
  nats: ConnectionOptions;
  hosts: HostSettings[];
}
export type ProcessPlan = NatsPlan | ServerPlan | AgentPlan;

export const hostsFolder = (data: string): string => path.resolve(data, "hosts");
export const stateFolder = (data: string): string => path.resolve(data, "state");
export const tlsFolder = (data: string): string => path.resolve(data, "tls");

/** The part of a range that one of `count` hosts gets. The parts differ in size by one port at most. */
export function shareOf([from, to]: PortRange, index: number, count: number): PortRange {
  const size = to - from + 1;
  if (size < count) {
    const remedy = "widen --port-range, or lower --hosts";
    throw new StadionError("Invalid", `the ports ${from}-${to} cannot be split among ${count} hosts: ${remedy}`);
  }
  const startOf = (part: number): number => from + Math.floor((size * part) / count);
  return [startOf(index), startOf(index + 1) - 1];
}

export function planHosts(options: DevOptions): HostSettings[] {
  const { regions = [], pingPort } = options;
  if (regions.length > options.hosts) {
    const what = `--regions names ${regions.length} regions, but --hosts is ${options.hosts}`;
    throw new StadionError("Invalid", `${what}: give at least one host for each, or leave --hosts out`);
  }
  return Array.from({ length: options.hosts }, (_, index) => {
    const own = { ...options, region: regions[index % regions.length], pingPort: pingPort && pingPort + index };
    const host = {
      ...hostSettings(own, `host-${index}`, path.join(hostsFolder(options.data), `host-${index}`), true),
      claimsFolder: path.resolve(options.data, "claims"),
    };
    if (options.runtime === "simulated") return host;
    const shares = Object.entries(host.portRanges).map(
      ([name, range]) => [name, shareOf(range, index, options.hosts)] as const,
    );
    return { ...host, portRanges: Object.fromEntries(shares) };
  });
}

export function planNats(data: string, identity: DevIdentity): NatsPlan[] {
  const { keys, natsNodes } = identity;
  const addressesOf = (listener: Listener): string[] =>
    Array.from({ length: natsNodes }, (_, index) => `${LOOPBACK}:${identity.ports[`${listener}-${index}`]}`);
  const [addresses, routes] = [addressesOf("nats"), addressesOf("cluster")];
  const accounts = accountsConfiguration(keys, [
    {
      user: MATCHMAKER,
      password: identity.matchmakerPassword,
      grant: matchmakerGrant(MATCHMAKER, hashToken(identity.matchmakerPassword)),
    },
    { user: AGENTS, password: identity.agentPassword, grant: everyHostGrant },
  ]);

  return addresses.map((address, index): NatsPlan => {
    const name = `nats-${index}`;
    const cluster = natsNodes > 1 ? { listen: routes[index] ?? "", routes, password: keys.routePassword } : undefined;
    const storeDir = path.resolve(data, "nats", name);
    const node = nodeConfiguration({ name, listen: address, storeDir, storeBytesMax: STORE_BYTES_MAX, cluster });
    return { role: "nats", name, address, configuration: formatConfiguration({ ...node, ...accounts }) };
  });
}

function rolesOf(index: number, { servers, gateways }: DevOptions): ServerSettings["roles"] {
  if (gateways === undefined) return ["supervisor", "gateway"];
  if (gateways < servers) return [index < gateways ? "gateway" : "supervisor"];
  throw new StadionError(
    "Invalid",
    `--gateways ${gateways} leaves no supervisor: give --servers ${gateways + 1} or more`,
  );
}

export function planAgent(
  name: string,
  hosts: HostSettings[],
  { data, logLevel }: DevOptions,
  identity: DevIdentity,
): AgentPlan {
  const servers = planNats(data, identity).map(({ address }) => address);
  return { role: "agent", name, logLevel, nats: { servers, user: AGENTS, pass: identity.agentPassword }, hosts };
}

export function planProcesses(
  options: DevOptions,
  identity: DevIdentity,
  hosts: HostSettings[],
  localProvider: ServerSettings["localProvider"],
): { nats: NatsPlan[]; servers: ServerPlan[]; agents: AgentPlan[] } {
  const { data, logLevel } = options;
  const { keys, natsNodes } = identity;
  const portOf = (listener: Listener, index: number): number => identity.ports[`${listener}-${index}`] ?? 0;
  const nats = planNats(data, identity);
  const addresses = nats.map(({ address }) => address);

  const servers = Array.from({ length: options.servers }, (_, index): ServerPlan => {
    const settings: ServerSettings = {
      name: `server-${index}`,
      roles: rolesOf(index, options),
      access: { servers: addresses },
      keys,
      journal: { shardCount: SHARDS, replicas: natsNodes },
      tls: tlsFilesIn(tlsFolder(data)),
      listen: { host: LOOPBACK, api: portOf("api", index), http: portOf("http", index), grpc: portOf("grpc", index) },
      adminTokenSha256: hashToken(keys.adminToken),
      rememberSeconds: options.rememberSeconds,
      purgeSeconds: options.purgeSeconds,
      keepDays: options.keepDays,
      keepAuditDays: options.keepAuditDays,
      historySize: options.historySize,
      witnessFolder: stateFolder(data),
      // It is written once a server has been ready.
      expectsJournal: existsSync(path.join(data, "kubeconfig")),
      targetFlag: `--data ${data}`,
      store: storeSettings(options) ?? { folder: path.resolve(data, "store") },
      localProvider,
      dev: true,
      alone: options.servers === 1,
    };
    return { role: "server", name: settings.name, logLevel, settings };
  });

  const groups = options.runtime === "simulated" ? [hosts] : hosts.map((host) => [host]);
  const agents = groups.map((group, index) => planAgent(`agent-${index}`, group, options, identity));
  return { nats, servers, agents };
}
