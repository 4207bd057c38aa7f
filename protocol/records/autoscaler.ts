import type { FleetScale, FleetSeen } from "../messages/autoscaler.js";
import type { FleetAutoscalerSpec, FleetAutoscalerStatus } from "../resources/index.js";
import type { Reason, StoredMeta } from "./meta.js";

/** The Fleet as it last showed itself. Labels and annotations are kept only for a webhook. */
export type FleetView = Omit<FleetSeen, "type" | "number" | "repeated">;

/** What a policy makes of a fleet. Only `size` changes anything. */
export type ScalingDecision = { reason: Reason; applied?: string } & (
  | { outcome: "size"; replicas: number; limit?: "minimum" | "maximum"; reactsAtOnce?: boolean }
  /** `keep`: a webhook wants no change. `pending`: a webhook has yet to give its first answer. */
  | { outcome: "keep" | "pending" | "inactive" | "failed" }
);

export interface WebhookMemo {
  /** The last answer, which stands while the next is awaited. */
  answer?: ScalingDecision;
  answeredAt?: number;
  failuresInARow: number;
  /** When to ask; or, while `callId` is out, when to take that call as lost. */
  askAt: number;
  callId?: string;
  /** Whether requests were waiting when it was last asked. */
  sawWaiting?: boolean;
}

/** A schedule's state, and when to work it out again. */
export interface ScheduleWindow {
  active: boolean;
  until?: number;
}

/** What is remembered of one entry of a chain, or of a lone policy. */
export interface PolicyMemo {
  window?: ScheduleWindow;
  webhook?: WebhookMemo;
}

/** For the scale-down delay: the size last wanted, and larger ones that still count, largest first. */
export interface RecentSizes {
  wanted: number;
  peaks: { replicas: number; until: number }[];
}

/** The last `fleet.scale` sent, and how often it has been sent again. */
export interface ScaleOrder extends Pick<FleetScale, "replicas" | "allocatedSeen"> {
  sentAt: number;
  repeats: number;
}

export interface FleetAutoscalerData {
  meta: StoredMeta;
  spec: FleetAutoscalerSpec;
  status: FleetAutoscalerStatus;
  /** When to send the next `fleet.follow`, and since when the Fleet has not been found. */
  followAt: number;
  soughtSince?: number;
  /** The numbers of the last `autoscaler.fleetSeen` taken, and of the last `fleet.scale` sent. */
  seenNumber: number;
  scaleNumber: number;
  fleet?: FleetView;
  /** One for each entry that the last decision reached. */
  memos: PolicyMemo[];
  recent?: RecentSizes;
  order?: ScaleOrder;
}
