/** Agones' status fields and events. Each event is raised when the status changes, not on every decision. */
import type { FleetAutoscalerData, Reason, ScalingDecision } from "../../protocol/records/index.js";
import type { FleetAutoscalerStatus } from "../../protocol/resources/index.js";
import { announce, explain, warn, type Effects } from "../effects.js";
import type { Env } from "../env.js";

export function unableStatus({ code, message }: Reason, lastScaleTime?: string | null): FleetAutoscalerStatus {
  const nothing = { currentReplicas: 0, desiredReplicas: 0, ableToScale: false, scalingLimited: false };
  return { ...nothing, lastScaleTime: lastScaleTime ?? null, lastAppliedPolicy: "", reason: code, message };
}

export function statusWithoutFleet({ spec, status }: FleetAutoscalerData, env: Env): FleetAutoscalerStatus {
  const message = `Fleet ${spec.fleetName} does not exist in namespace ${env.self.namespace}: apply it, or correct spec.fleetName`;
  return unableStatus({ code: "FleetMissing", message }, status.lastScaleTime);
}

export function* warnFleetMissing(data: FleetAutoscalerData, env: Env): Effects {
  const { message = "" } = statusWithoutFleet(data, env);
  if (data.status.message !== message)
    yield* [warn("FailedGetFleet", `could not fetch fleet: ${data.spec.fleetName}`), explain(message)];
}

export function statusAfter({ fleet, status }: FleetAutoscalerData, decision: ScalingDecision): FleetAutoscalerStatus {
  const { outcome, reason } = decision;
  if (outcome === "failed" || !fleet)
    return unableStatus({ ...reason, message: `the size is left alone: ${reason.message}` }, status.lastScaleTime);
  const size = outcome === "size" ? decision : undefined;
  return {
    currentReplicas: fleet.status.replicas,
    desiredReplicas: size?.replicas ?? fleet.replicas,
    lastScaleTime: status.lastScaleTime,
    ableToScale: outcome === "pending" ? status.ableToScale : true,
    scalingLimited: size?.limit !== undefined,
    lastAppliedPolicy:
      outcome === "pending" ? status.lastAppliedPolicy : outcome === "inactive" ? "" : decision.applied,
    reason: reason.code,
    message: reason.message,
  };
}

export function* warnOfFailure(data: FleetAutoscalerData, decision: ScalingDecision, { self: { name } }: Env): Effects {
  const { message = "" } = statusAfter(data, decision);
  if (data.status.message === message) return;
  const cause = decision.reason.message;
  yield warn("FleetAutoscaler", `Error calculating desired fleet size on FleetAutoscaler ${name}. Error: ${cause}`);
  if (data.spec.policy.type === "Chain")
    yield warn("ChainPolicy", `FleetAutoscaler '${name}' failed to apply ChainPolicy | ID: Unknown | Type: `);
  yield explain(message);
}

export function* announceDecision(data: FleetAutoscalerData, decision: ScalingDecision, { self }: Env): Effects {
  const { spec, status } = data;
  const { lastAppliedPolicy: applied = "", message } = statusAfter(data, decision);
  if (message && message !== status.message) yield explain(message);
  const [, id, type] = /^Chain:(.*):(\w+)$/s.exec(applied) ?? [];
  if (type && applied !== status.lastAppliedPolicy)
    yield announce(
      "ChainPolicy",
      `FleetAutoscaler '${self.name}' successfully applied ChainPolicy | ID: ${id} | Type: ${type}`,
    );
  if (decision.outcome !== "size" || !decision.limit) return;
  if (status.reason !== decision.reason.code || status.desiredReplicas !== decision.replicas)
    yield warn(
      "ScalingLimited",
      `Scaling fleet ${spec.fleetName} was limited to ${decision.limit} size of ${decision.replicas}`,
    );
}
