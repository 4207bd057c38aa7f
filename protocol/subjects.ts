import { shardOf, type Address } from "./addresses.js";
import { FORMAT_VERSION } from "./format.js";

const ROOT = "stadion.v1";

/** Any text as one subject token, so that a dot, a wildcard or a space in a name reaches no other subject. */
export function toToken(text: string): string {
  if (text === "") return "_";
  return text.replace(/[^A-Za-z0-9-]/g, (character) => `_${character.charCodeAt(0).toString(16)}_`);
}

export function fromToken(token: string): string {
  if (token === "_") return "";
  return token.replace(/_([0-9a-f]{1,4})_/g, (_escape, code: string) => String.fromCharCode(parseInt(code, 16)));
}

/** NATS closes the connection of a client that sends a line of 4 KiB. No valid name's token is this long. */
const NAME_TOKEN_LENGTH_MAX = 1536;
const nameToken = (name: string): string => toToken(name).slice(0, NAME_TOKEN_LENGTH_MAX);

/** Each credential may subscribe only to its own inboxes under this. */
export const PRIVATE_INBOXES = "_INBOX_PRIVATE";

/** The private inbox that a client can work out from its token alone. No name's token has this form. */
export function tokenInbox(tokenSha256: string): string {
  return `${PRIVATE_INBOXES}.key_${tokenSha256.slice(0, 24).toLowerCase()}`;
}

export const LIMITED_CLIENTS = `${ROOT}.limited`;

export const subjects = {
  /** Public. Both names must have been validated; a fleet's dots stay dots, as a user would type them. */
  allocateFromFleet: (namespace: string, fleet: string): string => `${ROOT}.allocate.${namespace}.${fleet}`,
  /** Public. Gateways share it as a queue group. */
  allocateInNamespace: (namespace: string): string => `${ROOT}.allocate.${namespace}`,
  allocateInAnyNamespace: `${ROOT}.allocate.*`,
  /** Public. Gateways share it as a queue group. */
  matches: (namespace: string, verb: string): string => `${ROOT}.matches.${namespace}.${verb}`,
  /** Where the servers hear what a credential that is limited to namespaces has published to a public subject. */
  fromLimitedClient: (subject: string): string => `${LIMITED_CLIENTS}.${subject}`,

  /** An actor's own subject. The shard follows from the address, whichever process owns it. */
  actor: (address: Address, shardCount: number): string =>
    `${ROOT}.actor.${shardOf(address, shardCount)}.${address.kind}.${nameToken(address.namespace)}.${nameToken(address.name)}`,
  actorsOfShard: (shard: number): string => `${ROOT}.actor.${shard}.>`,

  /** Supervisors' heartbeats. Each format has its own, by which a later release finds the servers of this one. */
  members: `${ROOT}.members.${FORMAT_VERSION}`,
  /** What servers have seen of the journal and its disks. */
  observations: `${ROOT}.observations`,
  /** A Ticket asks any gateway to put its request to a cluster. */
  askCluster: `${ROOT}.ask-cluster`,
  /** Only a wildcard subscription hears it. */
  unused: `${ROOT}.unused`,
  /** Heard by the one gateway that reports the cluster's metrics. */
  metricsReporter: `${ROOT}.metrics-reporter`,
  /** A supervisor asks, and any gateway answers, whose metrics the holder of a token may read. */
  metricsAccess: `${ROOT}.metrics-access`,
  /** HostPools ask, and one gateway at a time calls their providers. */
  poolErrands: `${ROOT}.pool-errands`,
  /** What a tap sees; `id` is made by whoever asked for the tap. */
  trace: (id: string): string => `${ROOT}.trace.${toToken(id)}`,

  /** An agent may subscribe only under `toHost` and publish only under `fromHost`, each with its own name. */
  toHost: (host: string, topic: string): string => `${ROOT}.to-host.${toToken(host)}.${topic}`,
  fromHost: (host: string, topic: string): string => `${ROOT}.from-host.${toToken(host)}.${topic}`,
  fromAnyHost: (topic: string): string => `${ROOT}.from-host.*.${topic}`,
  toAnyHost: (topic: string): string => `${ROOT}.to-host.*.${topic}`,
  /** Where the holder of a join token asks for a host's own credential. */
  join: `${ROOT}.join`,

  journal: `${ROOT}.journal.>`,
  journalShard: (shard: number): string => `${ROOT}.journal.${shard}`,
  journalMarker: `${ROOT}.journal.marker`,
};

/** The topics under `toHost` and `fromHost`. */
export const hostTopics = {
  commands: "commands",
  heartbeat: "heartbeat",
  verdict: "verdict",
  /** An agent asks, and any gateway answers. */
  secrets: "secrets",
  artifacts: "artifacts",
  builds: "builds",
  /** A gateway asks, and the agent answers. */
  logs: "logs",
  usage: "usage",
  /** Either asks the other. */
  files: "files",
  reports: (shard: number): string => `reports.${shard}`,
};

/** The sender of a `fromHost` message. NATS permissions vouch for the subject, and for nothing in the payload. */
export function hostOfSubject(subject: string): string {
  return fromToken(subject.split(".")[3] ?? "");
}
