/** Runs the planners on an autoscaler's data. */
import type { HttpAnswered, HttpCall } from "../../protocol/messages/index.js";
import type { FleetAutoscalerData, PolicyMemo, ScalingDecision } from "../../protocol/records/index.js";
import type { Delivered, Env } from "../env.js";
import { keepIfSame } from "../metadata.js";
import { repeatAt, type Change } from "./following.js";
import { planPolicy, webhooksOf } from "./policy.js";
import { delayScaleDown, rememberSize } from "./scale-down-delay.js";
import { afterAnswer, afterAsking, nextCallAt, readWebhookAnswer, webhookCall } from "./webhook.js";

/** The autoscaler's own event: what its policy makes of the fleet, and the webhooks that are due. */
export interface PolicyAnswered {
  type: "policy.answered";
  env: Env;
  wanted: ScalingDecision;
  memos: PolicyMemo[];
  calls: HttpCall[];
}

export function consultPolicy({ spec, fleet, memos: before }: FleetAutoscalerData, env: Env): PolicyAnswered {
  if (!fleet) throw new Error("an autoscaler consults its policy only once it has heard from its Fleet");
  const { decision: wanted, memos } = planPolicy(spec.policy, before, fleet, env.now);
  const webhooks = webhooksOf(spec.policy);
  const calls: HttpCall[] = [];
  const asked = memos.map((memo, index) => {
    const policy = webhooks[index];
    if (!policy || !memo.webhook || env.now < nextCallAt(memo.webhook, fleet.waiting)) return memo;
    const uid = env.newUid();
    calls.push(webhookCall(policy, { uid, name: spec.fleetName, namespace: env.self.namespace }, fleet));
    return { ...memo, webhook: afterAsking(memo.webhook, uid, fleet.waiting, env.now) };
  });
  return { type: "policy.answered", env, wanted, memos: asked, calls };
}

const delayMsOf = ({ spec }: FleetAutoscalerData): number => (spec.scaleDownDelaySeconds ?? 0) * 1000;

export function rememberAnswer(data: FleetAutoscalerData, { wanted, memos, env: { now } }: PolicyAnswered): Change {
  const recent =
    delayMsOf(data) > 0 && wanted.outcome === "size"
      ? rememberSize(data.recent, wanted.replicas, delayMsOf(data), now)
      : data.recent && { ...data.recent, peaks: data.recent.peaks.filter(({ until }) => until > now) };
  return { memos: keepIfSame(data.memos, memos), recent: keepIfSame(data.recent, recent) };
}

/** What the policy wants, held up by the scale-down delay. */
export function decisionOf(data: FleetAutoscalerData, { wanted }: PolicyAnswered): ScalingDecision {
  return data.recent ? delayScaleDown(wanted, data.recent, delayMsOf(data)) : wanted;
}

export function isAwaitedAnswer({ memos }: FleetAutoscalerData, { id }: HttpAnswered): boolean {
  return memos.some(({ webhook }) => webhook?.callId === id);
}

export function noteAnswer({ spec, memos }: FleetAutoscalerData, { id, result, env }: Delivered<HttpAnswered>): Change {
  const intervalMs = spec.sync.fixedInterval.seconds * 1000;
  const answered = memos.map((memo) =>
    memo.webhook?.callId === id
      ? { ...memo, webhook: afterAnswer(memo.webhook, readWebhookAnswer(result), intervalMs, env.now) }
      : memo,
  );
  return { memos: answered };
}

/** After a load, calls that were out are lost, answers may be as old as the outage, and the clock may have been set. */
export function forgetAnswers(): Change {
  return { memos: [] };
}

export function nextDeadline({ followAt, fleet, memos, recent, order }: FleetAutoscalerData): number {
  if (!fleet) return followAt;
  const times = memos.flatMap(({ window, webhook }) => [window?.until, webhook && nextCallAt(webhook, fleet.waiting)]);
  times.push(recent?.peaks[0]?.until);
  if (order && order.replicas !== fleet.replicas) times.push(repeatAt(order));
  return Math.min(followAt, ...times.map((time) => time ?? Infinity));
}
