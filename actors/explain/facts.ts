import type { Address } from "../../protocol/addresses.js";
import type { ClusterHealth } from "../../protocol/cluster-health.js";
import type { Overload } from "../../protocol/messages/index.js";
import type { KeptKind, RecordOf, StoredEvent } from "../../protocol/records/index.js";
import { formatAge } from "../../protocol/resources/index.js";
import type { Explanation } from "../../protocol/explanation.js";

export type ExplainedKind =
  "Fleet" | "GameServerSet" | "GameServer" | "Host" | "HostPool" | "FleetAutoscaler" | "GameServerAllocationPolicy";

/** All that an explanation may look at. */
export interface Facts {
  now: number;
  cluster?: ClusterHealth;
  get<Kind extends KeptKind>(kind: Kind, namespace: string, name: string): RecordOf<Kind> | undefined;
  list<Kind extends ExplainedKind | "Debt">(kind: Kind, namespace?: string): Iterable<RecordOf<Kind>>;
  /** Oldest first. */
  eventsAbout(address: Address): StoredEvent[];
  /** What is wrong with the actor or its shard, as it was seen just now. A record alone says only how things once were. */
  outageOf(actor: Address): Outage | undefined;
  overloadOf?(pool: Address): Overload | undefined;
}

export interface Outage {
  shard: number;
  /** The supervisor that last wrote to the shard. */
  owner?: string;
  problem: string;
  /** The shard answers, and it is this actor alone that does not work. */
  isSetAside?: boolean;
}

export interface Finding extends Pick<Explanation, "summary" | "causes"> {
  /** Other actors whose records it takes to be up to date. */
  restsOn?: Address[];
}

export function ageOf(time: number, { now }: Facts): string {
  return formatAge(now - time);
}

/** A command to copy, in quotes, with the namespace that it needs. */
export function command(words: string, namespace = ""): string {
  return `"stadion ${words}${namespace === "" || namespace === "default" ? "" : ` -n ${namespace}`}"`;
}

/** Reasons are stored as clauses. */
export function sentence(clause: string): string {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}${/[.!?]$/.test(clause) ? "" : "."}`;
}
