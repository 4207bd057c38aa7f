import type { HostHeartbeat } from "./host-reports.js";

/** Silent takes no allocations; Absent has its free servers replaced; Lost has its held ones no longer counted. */
export type Liveness = "Ready" | "Silent" | "Absent" | "Lost";

export interface SilenceLimits {
  silentMs: number;
  absentMs: number;
  lostMs: number;
}

export interface Silence {
  /** Counted only while the supervisor was running and connected. */
  silentMs: number;
  /** So many hosts fell silent together that the fault may be ours. */
  inDoubt: boolean;
  limits: SilenceLimits;
  /** If the agent still reports, and the host is silent only because its keeper is. */
  problem?: HostHeartbeat["problem"];
}

/** What a supervisor has heard of a host's admitted agent, while another claims its name. */
export type Incumbent = "running" | "quiet" | "undecided";

/** Does what `spec.retire` does, and is harmless to repeat. Send it until the Host is absent. */
export interface HostRetire {
  type: "host.retire";
  /** Without it, any Host of that name. */
  uid?: string;
  /** The sender knows that the machine no longer exists, so a silent host is not waited for. */
  isGone?: boolean;
}

export type HostMessage =
  | HostRetire
  /** A heartbeat of an agent that has not been admitted. */
  | { type: "host.claimed"; heartbeat: HostHeartbeat; incumbent: Incumbent }
  /** From the Host's own shard, about once a second: one or the other. */
  | { type: "host.heard"; heartbeat: HostHeartbeat }
  | ({ type: "host.unheard" } & Silence)
  /** From a Host that is being deleted, to every shard, until each has answered. */
  | { type: "shard.forgetHost"; host: string }
  | { type: "host.forgotten"; shard: number };
