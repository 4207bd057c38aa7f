import type { HostHeartbeat } from "./host-reports.js";

/** Silent takes no allocations; Absent has its free servers replaced; Lost has its held ones no longer counted. */
export type Liveness = "Ready" | "Silent" | "Absent" | "Lost";

/** From the Host's own shard, when what it hears of the host has changed. */
export interface HostObserved {
  type: "host.observed";
  liveness: Liveness;
  /** So many hosts fell silent together that the fault may be ours, and none is given up. */
  inDoubt: boolean;
  heartbeat?: HostHeartbeat;
}

export type HostMessage =
  | HostObserved
  /** From a Host to itself, after a write. */
  | { type: "host.edited" }
  /** From a Host that is being deleted, to every shard, until each has answered. */
  | { type: "shard.forgetHost"; host: string }
  | { type: "host.forgotten"; shard: number };
