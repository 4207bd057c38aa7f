/** Messages among a pool, its sets and its servers, and from their shard. Nearly all stay inside the shard. */
import type { Asker, Reason, ServerExit } from "../records/index.js";
import type { DefaultedGameServerSpec, MetadataPatch, StatusPort } from "../resources/index.js";
import type { PoolAllocate } from "./allocation.js";
import type { Authored } from "./api.js";
import type { MatchGiveBack } from "./clusters.js";
import type { LastSeen, SdkCall } from "./host-reports.js";
import type { PlannedSet, PoolPlan } from "./pool.js";

/** An SDK call as its server's chart sees it. */
export type SdkStep = {
  [Call in SdkCall as Call["call"]]: Call & { type: `sdk.${Call["call"]}`; step: number; firstUnheard: number };
}[SdkCall["call"]];

/** A server as its host last saw it. An agent of an earlier release gives no `lastSeen`. */
export interface HostsCopy {
  state: string;
  allocations: number;
  lastStep: number;
  lastSeen?: LastSeen;
}

/** What a host's report says that the record does not, and what the shard has seen of the host. */
export type HostEvent =
  | { type: "host.refused"; reason: Reason }
  | { type: "host.accepted"; host: string; address?: string; ports: StatusPort[] }
  | { type: "host.readdressed"; address: string }
  | { type: "host.started" }
  | { type: "host.noted"; note?: string }
  /** After a restore, the host knows more than the record. */
  | ({ type: "host.wasAhead" } & HostsCopy)
  /** The folder that runs it belongs to a host of another name now. */
  | { type: "host.renamed"; host: string }
  | { type: "host.foundFault"; fault: Reason; exit?: ServerExit }
  | { type: "host.sawEnd"; fault?: Reason; exit?: ServerExit }
  | { type: "host.absent"; reason?: Reason }
  | { type: "host.lost" }
  | { type: "host.returned" }
  | { type: "host.draining" }
  | { type: "host.reopened" }
  | { type: "host.setDeadline"; drainDeadline: string | undefined }
  | { type: "host.deleted" };

export interface ServerAllocate extends Pick<PoolAllocate, "request" | "shortLived"> {
  type: "server.allocate";
  askers: Asker[];
  answerName?: string;
}

/** From the shard: a process that has no record. */
export interface ServerAdopt extends HostsCopy {
  type: "server.adopt";
  uid: string;
  host: string;
  address?: string;
  ports: StatusPort[];
  attempt: number;
  spec: DefaultedGameServerSpec;
  lastSeen: LastSeen;
}

/** From a gateway: end this match, and no later one. Answered with a `RecordReply`. */
export interface MatchEndRequest extends Authored {
  type: "match.end";
  matchId: number;
}

export type ServerMessage =
  | MatchEndRequest
  | MatchGiveBack
  | { type: "server.create"; set: string }
  | { type: "server.place"; host: string }
  /** A server without a set keeps its own reason for having no host. */
  | { type: "server.wait"; reason: Reason }
  | ServerAllocate
  | ServerAdopt
  /** Applies only to a server that is not held. */
  | { type: "server.retire"; reason: Reason }
  /** An explicit delete of its set or its Fleet: it ends a match too. */
  | { type: "server.delete"; reason: Reason }
  | { type: "server.mark"; metadata: MetadataPatch }
  | SdkStep
  | HostEvent;

/** How large a set should be, at this instant. */
export interface SetResize {
  type: "set.resize";
  replicas: number;
  free: number;
  createAtMost?: number;
  /** Servers that replace those of a leaving host count towards `createAtMost` too. */
  isStrict?: boolean;
  replaceStale?: number;
  restartBefore?: number;
  reason: Reason;
}

export interface SetServerFailed {
  type: "set.serverFailed";
  server: string;
  createdAt: number;
  reason: Reason;
  exit?: ServerExit;
  /** False for a game that left by itself, which slows a loop down but is no failure. */
  faulty: boolean;
  /** When in its life it failed, if that was so early that the template is in doubt. */
  early?: "beforeReady" | "afterReady";
}

export type SetMessage =
  | { type: "set.assign"; planned: PlannedSet; plan: PoolPlan }
  | SetResize
  | SetServerFailed
  | { type: "set.serverExited"; server: string; exit: ServerExit }
  | { type: "set.count"; waiting?: Reason }
  /** From a gateway: a Secret or ConfigMap that its servers read has new values. */
  | { type: "set.configChanged" }
  | { type: "set.delete" };

/** A review has three turns: `review` sizes the sets, `place` finds hosts, and `report` tells the Fleet. */
export type PoolUpkeep =
  | { type: "pool.open" }
  | { type: "pool.assign" }
  | { type: "pool.review" }
  | { type: "pool.sized" }
  | { type: "pool.place" }
  | { type: "pool.report"; waiting: Record<string, Reason> }
  | { type: "pool.serve" };

export type MemberMessage = ServerMessage | SetMessage | PoolUpkeep;
