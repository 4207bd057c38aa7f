/** Runs the planners on an autoscaler's data, and does the outside work that they need. */
import type { HttpAnswered } from "../../protocol/messages/index.js";
import type { FleetAutoscalerData } from "../../protocol/records/index.js";
import { keepIfSame } from "../metadata.js";
import type { Delivered } from "../turn.js";
import { repeatAt, type Change, type InTurn } from "./following.js";
import { planPolicy, webhooksOf } from "./policy.js";
import { delayScaleDown, rememberSize } from "./scale-down-delay.js";
import { afterAnswer, afterAsking, nextCallAt, readWebhookAnswer, webhookCall } from "./webhook.js";

export function consultPolicy(data: FleetAutoscalerData, { turn: { now } }: InTurn): Change {
  if (!data.fleet) return {};
  const { decision, memos } = planPolicy(data.spec.policy, data.memos, data.fleet, now);
  const delayMs = (data.spec.scaleDownDelaySeconds ?? 0) * 1000;
  const recent =
    delayMs > 0 && decision.outcome === "size" ? rememberSize(data.recent, decision.replicas, delayMs, now) : undefined;
  return {
    memos: keepIfSame(data.memos, memos),
    recent: keepIfSame(data.recent, recent ?? data.recent),
    decision: keepIfSame(data.decision, recent ? delayScaleDown(decision, recent, delayMs) : decision),
  };
}

export function callDueWebhooks({ spec, fleet, memos }: FleetAutoscalerData, { turn }: InTurn): Change {
  const webhooks = webhooksOf(spec.policy);
  const asked = memos.map((memo, index) => {
    const policy = webhooks[index];
    if (!fleet || !policy || !memo.webhook || turn.now < nextCallAt(memo.webhook, fleet.waiting)) return memo;
    const uid = turn.newUid();
    turn.call(webhookCall(policy, { uid, name: spec.fleetName, namespace: turn.self.namespace }, fleet));
    return { ...memo, webhook: afterAsking(memo.webhook, uid, fleet.waiting, turn.now) };
  });
  return { memos: keepIfSame(memos, asked) };
}

export function isAwaitedAnswer({ memos }: FleetAutoscalerData, { id }: HttpAnswered): boolean {
  return memos.some(({ webhook }) => webhook?.callId === id);
}

export function noteAnswer(
  { spec, memos }: FleetAutoscalerData,
  { id, result, turn }: Delivered<HttpAnswered>,
): Change {
  const intervalMs = spec.sync.fixedInterval.seconds * 1000;
  const answered = memos.map((memo) =>
    memo.webhook?.callId === id
      ? { ...memo, webhook: afterAnswer(memo.webhook, readWebhookAnswer(result), intervalMs, turn.now) }
      : memo,
  );
  return { memos: answered };
}

/** After a load, calls that were out are lost, and answers may be as old as the outage. */
export function forgetAnswers({ memos }: FleetAutoscalerData): Change {
  return { memos: memos.map(({ window }) => ({ window })) };
}

export function nextDeadline({ followAt, fleet, memos, recent, decision, order }: FleetAutoscalerData): number {
  if (!fleet) return followAt;
  const times = memos.flatMap(({ window, webhook }) => [window?.until, webhook && nextCallAt(webhook, fleet.waiting)]);
  if (decision?.outcome === "size") times.push(recent?.peaks[0]?.until);
  if (order && order.replicas !== fleet.replicas) times.push(repeatAt(order));
  return Math.min(followAt, ...times.map((time) => time ?? Infinity));
}
