import path from "node:path";
import { StadionError } from "../../protocol/errors.js";
import { createAuthority, newClusterKeys, newSecret, type ClusterKeys, type KeyPair } from "../lib/pki/index.js";
import { canListen, freePort, LOOPBACK, readJsonFile, writeJsonFile, DEFAULT_PORTS } from "../lib/system/index.js";
import type { DevOptions } from "./options.js";

export type Listener = keyof typeof DEFAULT_PORTS;

/** What stays the same each time `dev` starts on a folder. */
export interface DevIdentity {
  authority: KeyPair;
  keys: ClusterKeys;
  matchmakerPassword: string;
  agentPassword: string;
  natsNodes: number;
  usesFreePorts: boolean;
  /** By listener and number, such as "http-0". */
  ports: Record<string, number>;
}

export const identityFile = (data: string): string => path.join(data, "dev.json");

interface NeededPort {
  key: string;
  listener: Listener;
  standard: number;
}

function needsOf(servers: number, natsNodes: number): NeededPort[] {
  const need = (listener: Listener, count: number, step = 1): NeededPort[] =>
    Array.from({ length: count }, (_, index) => {
      return { key: `${listener}-${index}`, listener, standard: DEFAULT_PORTS[listener] + index * step };
    });
  const nats = [...need("nats", natsNodes), ...need("cluster", natsNodes > 1 ? natsNodes : 0)];
  // The defaults for http and grpc are neighbours.
  return [...need("http", servers, 2), ...need("grpc", servers, 2), ...need("api", servers), ...nats];
}

async function firstInUse(needs: NeededPort[], portOf: (need: NeededPort) => number): Promise<NeededPort | undefined> {
  for (const need of needs) if (!(await canListen(portOf(need)))) return need;
  return undefined;
}

async function newIdentity(options: DevOptions, natsNodes: number, needs: NeededPort[]): Promise<DevIdentity> {
  // The example is somebody's first try, and should work beside whatever they already run.
  const avoidsDefaults = options.example && (await firstInUse(needs, ({ standard }) => standard));
  return {
    authority: await createAuthority(),
    keys: newClusterKeys(),
    matchmakerPassword: newSecret(),
    agentPassword: newSecret(),
    natsNodes,
    usesFreePorts: Boolean(options.freePorts || avoidsDefaults),
    ports: {},
  };
}

/** Reads the folder's identity or makes one. Nothing is kept unless every port is free. */
export async function loadIdentity(options: DevOptions, gamePorts: [number, number][]): Promise<DevIdentity> {
  const file = identityFile(options.data);
  const natsNodes = options.servers > 1 ? 3 : 1;
  const needs = needsOf(options.servers, natsNodes);
  const kept = readJsonFile<DevIdentity>(file);
  if (kept && kept.natsNodes !== natsNodes) {
    const [made, flag] = kept.natsNodes > 1 ? ["a cluster", "--servers 3"] : ["a single server", "--servers 1"];
    throw new StadionError("Invalid", `${options.data} holds the journal of ${made}: give ${flag}, or another --data`);
  }
  const identity = kept ?? (await newIdentity(options, natsNodes, needs));
  const { ports } = identity;
  const isTaken = (port: number): boolean => Object.values(ports).includes(port);
  const isForGames = (port: number): boolean => gamePorts.some(([from, to]) => port >= from && port <= to);
  const pick = (): Promise<number> =>
    freePort((port) => isTaken(port) || isForGames(port)).catch(() => freePort(isTaken));
  for (const { key, standard } of needs) ports[key] ??= identity.usesFreePorts ? await pick() : standard;

  const busy = await firstInUse(needs, ({ key }) => ports[key] ?? 0);
  if (busy) {
    const alternative = kept ? `change "${busy.key}" in ${file}` : "give --free-ports";
    const what = `port ${ports[busy.key]} on ${LOOPBACK}, which dev needs for ${busy.listener}, is in use`;
    throw new StadionError("Conflict", `${what}: stop what listens there, or ${alternative}`);
  }
  writeJsonFile(file, identity);
  return identity;
}
