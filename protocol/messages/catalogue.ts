import type { AllocationMessage } from "./allocation.js";
import type { AnalysisMessage } from "./analysis.js";
import type { ApiMessage } from "./api.js";
import type { AutoscalerMessage } from "./autoscaler.js";
import type { ClusterMessage } from "./clusters.js";
import type { FleetCheckConfig, FleetVerb } from "./fleet.js";
import type { HistoryAdd, HistoryStored } from "./history.js";
import type { HostMessage } from "./host.js";
import type { HostPoolMessage } from "./host-pool.js";
import type { InspectionMessage } from "./inspection.js";
import type { MemberMessage } from "./members.js";
import type { PoolMessage } from "./pool.js";

/** Every message that an actor's subject takes. Commands are verbs; reports say what has happened. */
export type Message =
  | AllocationMessage
  | AnalysisMessage
  | ApiMessage
  | AutoscalerMessage
  | ClusterMessage
  | FleetCheckConfig
  | FleetVerb
  | HistoryAdd
  | HistoryStored
  | HostMessage
  | HostPoolMessage
  | InspectionMessage
  | MemberMessage
  | PoolMessage;
