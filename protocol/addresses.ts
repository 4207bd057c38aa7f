/** Kinds that have a statechart. */
export type ActorKind =
  | "Fleet"
  | "Pool"
  | "GameServerSet"
  | "GameServer"
  | "Host"
  | "HostPool"
  | "Ticket"
  | "FleetAutoscaler"
  | "AnalysisRun";

/** Kinds that users write and that have no statechart. */
export const DOCUMENT_KINDS = [
  "Namespace",
  "Secret",
  "ConfigMap",
  "AnalysisTemplate",
  "Credential",
  "GameServerAllocationPolicy",
] as const;
export type DocumentKind = (typeof DOCUMENT_KINDS)[number];

/** A `Waiter` is an allocation that waits for a server, and a `Route` the pools that a Ticket asks. */
export type RequestKind = "Waiter" | "Route";

/**
 * Records that an actor writes beside its own. A `ConfigSnapshot` holds a ConfigMap's values for a Fleet's revisions,
 * and a `Debt` what a Ticket may have taken in another cluster.
 */
export type SideKind = RequestKind | "Debt" | "ConfigSnapshot" | "MatchCounts";

/** Entries that wait in their shard until the history has them. */
export type PendingKind = "PendingMatch" | "PendingAudit";

/** An `Answer` is a segment of remembered answers, which the shard itself writes. */
export type RecordKind = ActorKind | DocumentKind | "Answer" | SideKind | PendingKind;

export interface Address<Kind extends string = RecordKind | "Shard"> {
  kind: Kind;
  /** Empty for cluster-wide kinds. */
  namespace: string;
  name: string;
  /** The pool that a set, a server or a waiter lives in. Absent or empty for those without a fleet. */
  pool?: string;
}

/** The name of each namespace's pool for the sets and servers that have no fleet. */
export const LOOSE_POOL = "";

export function poolAddress(namespace: string, pool: string | undefined): Address<"Pool"> {
  return { kind: "Pool", namespace, name: pool ?? LOOSE_POOL };
}

/** A shard's own lifecycle, and the target of messages for a whole shard. */
export function shardAddress(shard: number): Address<"Shard"> {
  return { kind: "Shard", namespace: "", name: String(shard) };
}

/** Unique in a shard. Kinds and namespaces hold no slash, so no two addresses share a key. */
export function keyOf({ kind, namespace, name }: Address): string {
  return `${kind}/${namespace}/${name}`;
}

/** FNV-1a with a final mix. Part of the stored format: changing it would move actors away from their records. */
export function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** How the name of a Ticket's remembered answer begins, and the `pool` of a segment that starts with one. The Ticket's name follows. */
export const ACROSS_FLEETS = "*/";

/** A request id holds no control character, so neither of these can be mistaken for a part of one. */
export const BEFORE_CLAIM = "\n";
const ACROSS_CLUSTERS = "clusters\t";

/** It is apart from the Ticket that searches this cluster's fleets for the same id, which it may ask. */
export function clusterTicketAddress(namespace: string, requestId: string): Address<"Ticket"> {
  return { kind: "Ticket", namespace, name: ACROSS_CLUSTERS + requestId };
}

export function isClusterTicket({ kind, name }: Address): boolean {
  return kind === "Ticket" && name.startsWith(ACROSS_CLUSTERS);
}

/** Sets and servers are placed with their pool, which is what makes allocation and scale-down atomic. */
function placedWith(address: Address): Address {
  const { kind, namespace, name, pool } = address;
  if (kind === "ConfigSnapshot") return { kind: "Fleet", namespace, name: pool ?? "" };
  if (kind === "MatchCounts") return poolAddress(namespace, name);
  if (kind === "Route") return { kind: "Ticket", namespace, name };
  if (kind === "Debt") return { kind: "Ticket", namespace, name: pool ?? "" };
  if (kind === "Answer" && pool?.startsWith(ACROSS_FLEETS))
    return { kind: "Ticket", namespace, name: pool.slice(ACROSS_FLEETS.length).split(BEFORE_CLAIM)[0] ?? "" };
  const livesInPool = kind === "GameServer" || kind === "GameServerSet" || kind === "Waiter" || kind === "Answer";
  return livesInPool ? poolAddress(namespace, pool) : address;
}

export function shardOf(address: Address, shardCount: number): number {
  if (address.kind === "Shard") return Number(address.name);
  return hashText(keyOf(placedWith(address))) % shardCount;
}
