export type ConfigurationValue = string | number | boolean | undefined | ConfigurationValue[] | Configuration;
export interface Configuration {
  [key: string]: ConfigurationValue;
}

export interface NodeSettings {
  name: string;
  /** Where clients connect, as HOST:PORT. */
  listen: string;
  storeDir: string;
  storeBytesMax?: number;
  tls?: { certFile: string; keyFile: string; caFile: string };
  /** `routes` are every node's cluster address, as HOST:PORT. */
  cluster?: { listen: string; routes: string[]; password: string };
}

/** What one node needs, apart from its accounts. */
export function nodeConfiguration({
  name,
  listen,
  storeDir,
  storeBytesMax,
  tls,
  cluster,
}: NodeSettings): Configuration {
  const identity = tls && { cert_file: tls.certFile, key_file: tls.keyFile };
  return {
    server_name: name,
    listen,
    // By default NATS acknowledges a write and syncs it up to two minutes later.
    jetstream: { store_dir: storeDir, max_file_store: storeBytesMax, sync_interval: "always" },
    // Until NATS notices that a client has gone, it keeps giving it a share of the requests.
    ping_interval: "10s",
    tls: identity && { ...identity, timeout: 5 },
    cluster: cluster && {
      name: "stadion",
      listen: cluster.listen,
      // Clients are given every node's address; one that a node guesses for itself may not be in its certificate.
      no_advertise: true,
      // The same goes for the clients of a peer that is cut off. At this pace NATS forgets them as they move.
      ping_interval: "2s",
      authorization: { user: "route", password: cluster.password, timeout: 5 },
      routes: cluster.routes.map((address) => `nats://route:${cluster.password}@${address}`),
      tls: identity && { ...identity, ca_file: tls.caFile, timeout: 5 },
    },
  };
}

/** Words that NATS reads the same with no quotes, and that its manual writes so. */
const KEYWORDS = new Set(["always"]);

function formatValue(value: ConfigurationValue, indent: string): string {
  if (typeof value === "string" && KEYWORDS.has(value)) return value;
  if (typeof value !== "object") return JSON.stringify(value);
  const inner = `${indent}  `;
  if (!Array.isArray(value)) return `{\n${formatConfiguration(value, inner)}${indent}}`;
  if (value.every((item) => typeof item !== "object"))
    return `[${value.map((item) => formatValue(item, "")).join(", ")}]`;
  return `[\n${value.map((item) => `${inner}${formatValue(item, inner)}\n`).join("")}${indent}]`;
}

/** In nats-server's own file format. */
export function formatConfiguration(configuration: Configuration, indent = ""): string {
  return Object.entries(configuration)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${indent}${key}: ${formatValue(value, indent)}\n`)
    .join("");
}
