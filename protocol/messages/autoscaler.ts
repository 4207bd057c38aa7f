import type { FleetStatus, GameServerTemplate, Labels } from "../resources/index.js";
import type { ClosedRoom } from "./pool.js";

/** From an autoscaler, now and then: asks for `autoscaler.fleetSeen` at once, and on each change for `leaseMs`. */
export interface FleetFollow {
  type: "fleet.follow";
  leaseMs: number;
  /** In answer to a repeat: the number that it has now. Nothing is sent in return. */
  seen?: number;
}

/** From a Fleet, to each autoscaler that follows it. */
export interface FleetSeen {
  type: "autoscaler.fleetSeen";
  /** Never restarts. An autoscaler ignores a lower one. */
  number: number;
  /** Nothing has changed for a second, so no later message makes up for a lost one: sent until it is confirmed. */
  repeated?: boolean;
  fleetUid: string;
  replicas: number;
  status: FleetStatus;
  /** Requests that wait for a server. */
  waiting: number;
  /** The status counts it as room. */
  closedRoom?: ClosedRoom;
  /** What one new server brings. */
  perServer: Pick<GameServerTemplate["spec"], "counters" | "lists">;
  labels?: Labels;
  annotations?: Labels;
}

/** From an autoscaler, again until the Fleet shows it. Answered with `autoscaler.fleetSeen`. */
export interface FleetScale {
  type: "fleet.scale";
  /** Never restarts. A Fleet ignores a lower one from the same autoscaler. */
  number: number;
  fleetUid: string;
  replicas: number;
  /**
   * From policies that react at once: the Allocated count that this decision rests on. When matches have ended since,
   * the pool holds their replacements back for a moment, because the next decision may not want them.
   */
  allocatedSeen?: number;
}

export type AutoscalerMessage = FleetFollow | FleetSeen | FleetScale;
