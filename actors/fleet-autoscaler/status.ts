/** Agones' status fields and events. Each event is raised when the status changes, not on every decision. */
import type { FleetAutoscalerData, Reason, ScalingDecision } from "../../protocol/records/index.js";
import type { FleetAutoscalerStatus } from "../../protocol/resources/index.js";
import { keepIfSame } from "../metadata.js";
import type { Turn } from "../turn.js";
import type { Change, InTurn } from "./following.js";

export function unableStatus({ code, message }: Reason, lastScaleTime?: string | null): FleetAutoscalerStatus {
  const nothing = { currentReplicas: 0, desiredReplicas: 0, ableToScale: false, scalingLimited: false };
  return { ...nothing, lastScaleTime: lastScaleTime ?? null, lastAppliedPolicy: "", reason: code, message };
}

function withStatus(data: FleetAutoscalerData, status: FleetAutoscalerStatus, turn: Turn): Change {
  if (status.message && status.message !== data.status.message) turn.explain(status.message);
  return { status: keepIfSame(data.status, status) };
}

export function showFleetMissing(data: FleetAutoscalerData, { turn }: InTurn): Change {
  const { fleetName } = data.spec;
  const message = `Fleet ${fleetName} does not exist in namespace ${turn.self.namespace}: apply it, or correct spec.fleetName`;
  if (data.status.message !== message) turn.warn("FailedGetFleet", `could not fetch fleet: ${fleetName}`);
  return withStatus(data, unableStatus({ code: "FleetMissing", message }, data.status.lastScaleTime), turn);
}

export function showFailure(data: FleetAutoscalerData, { turn }: InTurn): Change {
  if (!data.decision) return {};
  const { code, message: cause } = data.decision.reason;
  const message = `the size is left alone: ${cause}`;
  if (data.status.message !== message) {
    const { name } = turn.self;
    turn.warn("FleetAutoscaler", `Error calculating desired fleet size on FleetAutoscaler ${name}. Error: ${cause}`);
    if (data.spec.policy.type === "Chain") {
      turn.warn("ChainPolicy", `FleetAutoscaler '${name}' failed to apply ChainPolicy | ID: Unknown | Type: `);
    }
  }
  return withStatus(data, unableStatus({ code, message }, data.status.lastScaleTime), turn);
}

function raiseEvents(
  { spec, status }: FleetAutoscalerData,
  decision: ScalingDecision,
  applied: string,
  turn: Turn,
): void {
  const [, id, type] = /^Chain:(.*):(\w+)$/s.exec(applied) ?? [];
  if (type && applied !== status.lastAppliedPolicy) {
    turn.event(
      "ChainPolicy",
      `FleetAutoscaler '${turn.self.name}' successfully applied ChainPolicy | ID: ${id} | Type: ${type}`,
    );
  }
  if (decision.outcome !== "size" || !decision.limit) return;
  if (status.reason === decision.reason.code && status.desiredReplicas === decision.replicas) return;
  turn.warn(
    "ScalingLimited",
    `Scaling fleet ${spec.fleetName} was limited to ${decision.limit} size of ${decision.replicas}`,
  );
}

export function showDecision(data: FleetAutoscalerData, { turn }: InTurn): Change {
  const { decision, fleet } = data;
  if (!decision || !fleet) return {};
  const size = decision.outcome === "size" ? decision : undefined;
  const isPending = decision.outcome === "pending";
  const applied = isPending ? data.status.lastAppliedPolicy : decision.outcome === "inactive" ? "" : decision.applied;
  raiseEvents(data, decision, applied ?? "", turn);
  const status = {
    currentReplicas: fleet.status.replicas,
    desiredReplicas: size?.replicas ?? fleet.replicas,
    lastScaleTime: data.status.lastScaleTime,
    ableToScale: isPending ? data.status.ableToScale : true,
    scalingLimited: size?.limit !== undefined,
    lastAppliedPolicy: applied,
    reason: decision.reason.code,
    message: decision.reason.message,
  };
  return withStatus(data, status, turn);
}
