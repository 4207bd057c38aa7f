import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../protocol/errors.js";
import { formatConfiguration, nodeConfiguration } from "../lib/nats-server/index.js";
import {
  accountsConfiguration,
  createAuthority,
  formatKubeconfig,
  hashToken,
  newClusterKeys,
  tlsFilesIn,
  writeTlsFiles,
  type ClusterKeys,
  type KeyPair,
  type ServerKeys,
} from "../lib/pki/index.js";
import {
  localUser,
  LOOPBACK,
  makeSecretFolder,
  readJsonFile,
  writeJsonFile,
  writePrivateFile,
  hostAndPort,
  DEFAULT_PORTS,
} from "../lib/system/index.js";

export interface NodeAddress {
  host: string;
  port: number;
  clusterPort: number;
}

export interface InitOptions {
  out: string;
  nats?: NodeAddress[];
  gateway?: string[];
  apiPort?: number;
  shards: number;
  storeDir: string;
  renew?: boolean;
  rotate?: boolean;
}

export const SERVER_FILE = "server.json";
export const CLUSTER_FILE = "cluster.json";

/** `init` reaches no cluster, so its audit entries travel in the servers' file. */
export interface KeyChange {
  id: string;
  at: number;
  by: string;
  verb: "renew" | "rotate";
  summary: string;
}

/** More than one, since files may be made again before they are copied. */
const CHANGES_KEPT = 10;

/** What every server is given. It holds neither the authority's key nor the admin's token. */
export interface ServerFile {
  nats: string[];
  keys: ServerKeys;
  adminTokenSha256: string;
  shards: number;
  replicas: number;
  changes?: KeyChange[];
}

/** Only the admin keeps this file. Every other file derives from it. */
interface Cluster {
  authority: KeyPair;
  keys: ClusterKeys;
  nodes: NodeAddress[];
  gateways: string[];
  apiPort: number;
  shards: number;
  storeDir: string;
  changes?: KeyChange[];
}

function checkNodes(nodes: NodeAddress[]): void {
  if (nodes.length === 0) {
    throw new StadionError("Invalid", "name the NATS nodes, such as --nats 10.0.0.1,10.0.0.2,10.0.0.3");
  }
  if (nodes.length === 2) {
    throw new StadionError("Invalid", "--nats names two nodes, which stop when either fails: give three, or one");
  }
  const addresses = nodes.flatMap(({ host, port, clusterPort }) =>
    [port, clusterPort].map((each) => hostAndPort(host, each)),
  );
  const repeated = addresses.find((address, index) => addresses.indexOf(address) !== index);
  if (repeated) {
    const remedy = "give nodes on one machine their own ports, as HOST:PORT:CLUSTER_PORT";
    throw new StadionError("Invalid", `--nats uses ${repeated} twice: ${remedy}`);
  }
}

async function newCluster(options: InitOptions): Promise<Cluster> {
  const { out, nats: nodes = [], gateway, apiPort, shards, storeDir } = options;
  checkNodes(nodes);
  if (existsSync(out) && readdirSync(out).length > 0) {
    const remedy = "give another --out, or --renew to issue new certificates for the cluster in it";
    throw new StadionError("AlreadyExists", `${out} is not empty: ${remedy}`);
  }
  const gateways = gateway?.length ? gateway : nodes.map(({ host }) => host);
  const [authority, keys] = [await createAuthority(), newClusterKeys()];
  return { authority, keys, nodes, gateways, apiPort: apiPort ?? DEFAULT_PORTS.api, shards, storeDir };
}

function keptCluster({ out, nats, gateway, apiPort }: InitOptions): Cluster {
  const kept = readJsonFile<Cluster>(path.join(out, CLUSTER_FILE));
  if (!kept)
    throw new StadionError("NotFound", `there is no ${CLUSTER_FILE} in ${out}: give --out the cluster's folder`);
  if (nats) checkNodes(nats);
  const gateways = gateway?.length ? gateway : kept.gateways;
  return { ...kept, nodes: nats ?? kept.nodes, gateways, apiPort: apiPort ?? kept.apiPort };
}

/** Keeps the accounts' names, under which NATS has stored the journal, and nothing that a leak could have exposed. */
async function rotatedCluster(options: InitOptions): Promise<Cluster> {
  return { ...keptCluster(options), authority: await createAuthority(), keys: newClusterKeys() };
}

/** Call before the servers' file is written again: it shows whether somebody has edited the admin's token. */
function keyChange({ out, rotate }: InitOptions, { keys }: Cluster): KeyChange {
  const change = { id: randomUUID(), at: Date.now(), by: localUser() };
  if (rotate) return { ...change, verb: "rotate", summary: "a new authority, new certificates and new secrets" };
  const before = readJsonFile<ServerFile>(path.join(out, "server", SERVER_FILE))?.adminTokenSha256;
  const token = before && before !== hashToken(keys.adminToken) ? ", and a new token for the first admin" : "";
  return { ...change, verb: "renew", summary: `new certificates${token}` };
}

/** A machine may not have the address that others reach it by, so only a loopback address is bound by name. */
function listenHost(host: string): string {
  if (host === "localhost" || host === "::1" || host.startsWith("127.")) return host;
  return host.includes(":") ? "::" : "0.0.0.0";
}

async function writeNodes(out: string, { authority, keys, nodes, storeDir }: Cluster): Promise<void> {
  const accounts = formatConfiguration(accountsConfiguration(keys));
  const routes = nodes.map(({ host, clusterPort }) => hostAndPort(host, clusterPort));
  // A node checks a peer that it has heard of from a third against that third's name. And a matchmaker that
  // uses the `nats` package by itself, given an IP address, checks the certificate against "localhost".
  const names = [...nodes.map(({ host }) => host), "localhost"];
  for (const [index, { host, port, clusterPort }] of nodes.entries()) {
    const name = `nats-${index}`;
    const cluster = { listen: hostAndPort(listenHost(host), clusterPort), routes, password: keys.routePassword };
    const node = nodeConfiguration({
      name,
      listen: hostAndPort(listenHost(host), port),
      storeDir: path.join(storeDir, name),
      // Relative, so that the folder works wherever it is put.
      tls: tlsFilesIn("."),
      cluster: nodes.length > 1 ? cluster : undefined,
    });
    await writeTlsFiles(path.join(out, name), authority, name, names);
    writePrivateFile(path.join(out, name, "accounts.conf"), accounts);
    writePrivateFile(path.join(out, name, "nats.conf"), `${formatConfiguration(node)}include "accounts.conf"\n`);
  }
}

async function writeServer(
  folder: string,
  { authority, keys, nodes, gateways, shards, changes }: Cluster,
): Promise<void> {
  await writeTlsFiles(folder, authority, "gateway", [...gateways, "localhost", LOOPBACK]);
  const { serverPassword, systemPassword, issuerSeed, adminToken } = keys;
  writeJsonFile(path.join(folder, SERVER_FILE), {
    nats: nodes.map(({ host, port }) => hostAndPort(host, port)),
    keys: { serverPassword, systemPassword, issuerSeed },
    adminTokenSha256: hashToken(adminToken),
    shards,
    replicas: Math.min(nodes.length, 3),
    changes,
  } satisfies ServerFile);
}

/** Writes every file of a new cluster, or renews or replaces those of an existing one. Returns its NATS nodes. */
export async function initCluster(options: InitOptions): Promise<NodeAddress[]> {
  const { out, renew, rotate } = options;
  const cluster = rotate ? await rotatedCluster(options) : renew ? keptCluster(options) : await newCluster(options);
  if (renew || rotate) cluster.changes = [...(cluster.changes ?? []), keyChange(options, cluster)].slice(-CHANGES_KEPT);
  const { authority, keys, gateways, apiPort } = cluster;
  makeSecretFolder(out);
  writeJsonFile(path.join(out, CLUSTER_FILE), cluster);
  await writeNodes(out, cluster);
  await writeServer(path.join(out, "server"), cluster);
  const servers = [...new Set(gateways)].map((host) => `https://${hostAndPort(host, apiPort)}`);
  const kubeconfig = formatKubeconfig({ servers, ca: authority.cert, user: "admin", token: keys.adminToken });
  writePrivateFile(path.join(out, "kubeconfig"), kubeconfig);
  return cluster.nodes;
}
