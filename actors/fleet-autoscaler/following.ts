/** How an autoscaler hears of its Fleet, and how it tells the Fleet a size. */
import type { Address } from "../../protocol/addresses.js";
import type { FleetSeen } from "../../protocol/messages/index.js";
import type { FleetAutoscalerData, ScaleOrder } from "../../protocol/records/index.js";
import { keepIfSame } from "../metadata.js";
import type { Delivered, Turn } from "../turn.js";
import { webhooksOf } from "./policy.js";

const FOLLOW_RENEWAL_MS = 30_000;
/** Outlasts one lost renewal, so renewals need no acknowledgement. */
const FOLLOW_LEASE_MS = 70_000;
const SEEK_MS_MIN = 250;
const ORDER_REPEAT_MS_MIN = 1000;
const ORDER_REPEAT_MS_MAX = 30_000;

export type Change = Partial<FleetAutoscalerData>;
export type InTurn = { turn: Turn };

function fleetAddress({ spec }: FleetAutoscalerData, turn: Turn): Address<"Fleet"> {
  return { kind: "Fleet", namespace: turn.self.namespace, name: spec.fleetName };
}

function follow(data: FleetAutoscalerData, turn: Turn, seen?: number): void {
  turn.send(fleetAddress(data, turn), { type: "fleet.follow", until: turn.now + FOLLOW_LEASE_MS, seen });
}

/** Often at first, because a Fleet is usually applied a moment after its autoscaler; then ever more rarely. */
export function seekFleet(data: FleetAutoscalerData, { turn }: InTurn): Change {
  follow(data, turn);
  const soughtSince = data.soughtSince ?? turn.now;
  const longestMs = Math.min(FOLLOW_RENEWAL_MS, data.spec.sync.fixedInterval.seconds * 1000);
  const waitMs = Math.min(Math.max(SEEK_MS_MIN, Math.ceil((turn.now - soughtSince) / 10)), longestMs);
  return { fleet: undefined, soughtSince, followAt: turn.now + waitMs };
}

export function renewIfDue(data: FleetAutoscalerData, { turn }: InTurn): Change {
  if (turn.now < data.followAt) return {};
  follow(data, turn);
  return { followAt: turn.now + FOLLOW_RENEWAL_MS };
}

export function stopFollowing(data: FleetAutoscalerData, { turn }: InTurn): void {
  turn.send(fleetAddress(data, turn), { type: "fleet.follow", until: 0 });
}

/** The Fleet that it followed before an edit may still be speaking. */
export function isNewsOfFleet(data: FleetAutoscalerData, { number, turn: { sender } }: Delivered<FleetSeen>): boolean {
  return typeof sender === "object" && sender.name === data.spec.fleetName && number >= data.seenNumber;
}

export function noteFleet(data: FleetAutoscalerData, seen: Delivered<FleetSeen>): Change {
  const { type: _, turn, number, repeated, labels, annotations, ...counts } = seen;
  if (repeated) follow(data, turn, number);
  const view = webhooksOf(data.spec.policy).some(Boolean) ? { ...counts, labels, annotations } : counts;
  const isAnotherFleet = data.fleet !== undefined && data.fleet.fleetUid !== view.fleetUid;
  return {
    fleet: keepIfSame(data.fleet, view),
    seenNumber: number,
    ...(isAnotherFleet && forgetDecisions()),
    ...(data.soughtSince !== undefined && { soughtSince: undefined, followAt: turn.now + FOLLOW_RENEWAL_MS }),
  };
}

export function forgetDecisions(): Change {
  return { memos: [], recent: undefined, decision: undefined, order: undefined };
}

/** The gap grows, so that two autoscalers on one Fleet undo each other twice a minute and not without pause. */
export function repeatAt({ sentAt, repeats }: ScaleOrder): number {
  return sentAt + Math.min(ORDER_REPEAT_MS_MIN * 2 ** repeats, ORDER_REPEAT_MS_MAX);
}

/** Sends the decided size if it is news, or if the Fleet does not show it: it was lost, or someone has changed it. */
export function orderSize(data: FleetAutoscalerData, { turn }: InTurn): Change {
  const { decision, fleet, order, spec } = data;
  if (decision?.outcome !== "size" || !fleet) return {};
  const { replicas } = decision;
  const allocatedSeen = decision.reactsAtOnce ? fleet.status.allocatedReplicas : undefined;
  const isShown = fleet.replicas === replicas;
  const isRepeat = order?.replicas === replicas && order.allocatedSeen === allocatedSeen;
  if (isRepeat && (isShown || turn.now < repeatAt(order))) return {};

  const scaleNumber = turn.nextNumber(data.scaleNumber);
  const { fleetUid } = fleet;
  turn.send(fleetAddress(data, turn), { type: "fleet.scale", number: scaleNumber, fleetUid, replicas, allocatedSeen });
  const repeats = isRepeat && turn.now - order.sentAt < 2 * ORDER_REPEAT_MS_MAX ? order.repeats + 1 : 0;
  const sent = { scaleNumber, order: { replicas, allocatedSeen, sentAt: turn.now, repeats } };
  if (isShown) return sent;
  turn.event("AutoScalingFleet", `Scaling fleet ${spec.fleetName} from ${fleet.replicas} to ${replicas}`);
  return { ...sent, status: { ...data.status, lastScaleTime: new Date(turn.now).toISOString() } };
}
