/** How an autoscaler hears of its Fleet, and how it tells the Fleet a size. */
import type { Address } from "../../protocol/addresses.js";
import { backOffMs } from "../../protocol/back-off.js";
import type { FleetAutoscalerData, ScaleOrder, ScalingDecision } from "../../protocol/records/index.js";
import { announce, send, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { keepIfSame } from "../metadata.js";
import { webhooksOf } from "./policy.js";

export const FOLLOW_RENEWAL_MS = 30_000;
/** Outlasts one lost renewal, so renewals need no acknowledgement. */
const FOLLOW_LEASE_MS = 70_000;
const SEEK_MS_MIN = 250;
/** Two autoscalers on one Fleet undo each other twice a minute, and not without pause. */
const ORDER_BACK_OFF = { firstMs: 1000, maxMs: 30_000 };

export type Change = Partial<FleetAutoscalerData>;
type Seen = Got<"autoscaler.fleetSeen">;

function fleetAddress({ spec }: FleetAutoscalerData, env: Env): Address<"Fleet"> {
  return { kind: "Fleet", namespace: env.self.namespace, name: spec.fleetName };
}

export function follow(data: FleetAutoscalerData, env: Env, seen?: number): Effect {
  return send(fleetAddress(data, env), { type: "fleet.follow", leaseMs: FOLLOW_LEASE_MS, seen });
}

export function stopFollowing(data: FleetAutoscalerData, env: Env): Effect {
  return send(fleetAddress(data, env), { type: "fleet.follow", leaseMs: 0 });
}

/** Often at first, because a Fleet is usually applied a moment after its autoscaler; then ever more rarely. */
export function scheduleSearch(data: FleetAutoscalerData, { now }: Env): Change {
  const soughtSince = data.soughtSince ?? now;
  const longestMs = Math.min(FOLLOW_RENEWAL_MS, data.spec.sync.fixedInterval.seconds * 1000);
  const waitMs = Math.min(Math.max(SEEK_MS_MIN, Math.ceil((now - soughtSince) / 10)), longestMs);
  return { fleet: undefined, soughtSince, followAt: now + waitMs };
}

/** The Fleet that it followed before an edit may still be sending. */
export function isLatestOfFleet(data: FleetAutoscalerData, { number, env: { sender } }: Seen): boolean {
  return typeof sender === "object" && sender.name === data.spec.fleetName && number >= data.seenNumber;
}

export function noteFleet(data: FleetAutoscalerData, seen: Seen): Change {
  const { type: _, env, number, repeated, labels, annotations, ...counts } = seen;
  const view = webhooksOf(data.spec.policy).some(Boolean) ? { ...counts, labels, annotations } : counts;
  const isAnotherFleet = data.fleet !== undefined && data.fleet.fleetUid !== view.fleetUid;
  return {
    fleet: keepIfSame(data.fleet, view),
    seenNumber: number,
    ...(isAnotherFleet && forgetDecisions()),
    ...(data.soughtSince !== undefined && { soughtSince: undefined, followAt: env.now + FOLLOW_RENEWAL_MS }),
  };
}

export function forgetDecisions(): Change {
  return { memos: [], recent: undefined, order: undefined };
}

export function repeatAt({ sentAt, repeats }: ScaleOrder): number {
  return sentAt + backOffMs(ORDER_BACK_OFF, repeats);
}

/** The order to send now, if the size is new, or if the Fleet does not show it: it was lost, or someone changed it. */
export function dueOrder(data: FleetAutoscalerData, decision: ScalingDecision, now: number): ScaleOrder | undefined {
  const { fleet, order } = data;
  if (decision.outcome !== "size" || !fleet) return undefined;
  const { replicas } = decision;
  const allocatedSeen = decision.reactsAtOnce ? fleet.status.allocatedReplicas : undefined;
  const isRepeat = order?.replicas === replicas && order.allocatedSeen === allocatedSeen;
  if (isRepeat && (fleet.replicas === replicas || now < repeatAt(order))) return undefined;
  const repeats = isRepeat && now - order.sentAt < 2 * ORDER_BACK_OFF.maxMs ? order.repeats + 1 : 0;
  return { replicas, allocatedSeen, sentAt: now, repeats };
}

export function noteOrder(data: FleetAutoscalerData, decision: ScalingDecision, env: Env): Change {
  const order = dueOrder(data, decision, env.now);
  const isShown = order?.replicas === data.fleet?.replicas;
  const status = isShown ? data.status : { ...data.status, lastScaleTime: new Date(env.now).toISOString() };
  return { scaleNumber: env.nextNumber(data.scaleNumber), order, status };
}

export function* sendOrder(data: FleetAutoscalerData, env: Env): Effects {
  const { order, fleet, spec, scaleNumber: number } = data;
  if (!order || !fleet) return;
  const [{ replicas, allocatedSeen }, { fleetUid }] = [order, fleet];
  yield send(fleetAddress(data, env), { type: "fleet.scale", number, fleetUid, replicas, allocatedSeen });
  if (replicas !== fleet.replicas)
    yield announce("AutoScalingFleet", `Scaling fleet ${spec.fleetName} from ${fleet.replicas} to ${replicas}`);
}
