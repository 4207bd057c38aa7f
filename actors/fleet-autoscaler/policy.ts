import type { FleetView, PolicyMemo, ScalingDecision, ScheduleWindow } from "../../protocol/records/index.js";
import type { FleetAutoscalerPolicy, WebhookPolicy } from "../../protocol/resources/index.js";
import { planBuffer } from "./buffer.js";
import { planCapacity } from "./capacity.js";
import { scheduleWindow } from "./schedule.js";

type Entry = FleetAutoscalerPolicy & { id?: string };

export interface PolicyPlan {
  decision: ScalingDecision;
  /** For the entries that were reached. The rest are forgotten, so that an old answer is never taken up again. */
  memos: PolicyMemo[];
}

/** A lone policy is a chain of one. */
function entriesOf(policy: FleetAutoscalerPolicy): Entry[] {
  return policy.type === "Chain" ? (policy.chain ?? []) : [policy];
}

/** The webhook of each entry, if it has one. */
export function webhooksOf(policy: FleetAutoscalerPolicy): (WebhookPolicy | undefined)[] {
  return entriesOf(policy)
    .map((entry) => (entry.type === "Schedule" ? entry.schedule?.policy : entry))
    .map((inner) => (inner?.type === "Webhook" ? inner.webhook : undefined));
}

function inactive({ until }: ScheduleWindow): ScalingDecision {
  const message = `the schedule is ${until === undefined ? "over" : `inactive until ${new Date(until).toISOString()}`}`;
  return { outcome: "inactive", reason: { code: "ScheduleInactive", message } };
}

function planEntry(entry: Entry, memo: PolicyMemo, fleet: FleetView, now: number): [ScalingDecision, PolicyMemo] {
  const { type, buffer, counter, list, schedule } = entry;
  if (type === "Buffer" && buffer) return [planBuffer(buffer, fleet), {}];
  if (type === "Counter" && counter) return [planCapacity("counter", counter, fleet), {}];
  if (type === "List" && list) return [planCapacity("list", list, fleet), {}];
  if (type === "Webhook") {
    const webhook = memo.webhook ?? { failuresInARow: 0, askAt: now };
    const reason = { code: "AwaitingWebhook", message: "waiting for the webhook's first answer" };
    return [webhook.answer ?? { outcome: "pending", reason }, { webhook }];
  }
  if (type === "Schedule" && schedule) {
    // Cron arithmetic is too slow to repeat on every allocation.
    const window = memo.window && now < (memo.window.until ?? Infinity) ? memo.window : scheduleWindow(schedule, now);
    if (!window.active) return [inactive(window), { window }];
    const [decision, inner] = planEntry(schedule.policy, memo, fleet, now);
    return [decision, { ...inner, window }];
  }
  const reason = { code: "UnknownPolicy", message: `this release cannot apply a ${type} policy` };
  return [{ outcome: "failed", reason }, {}];
}

function prefixed(decision: ScalingDecision, prefix: string): ScalingDecision {
  return { ...decision, reason: { ...decision.reason, message: `${prefix}${decision.reason.message}` } };
}

/** The first entry that neither fails nor is inactive decides. If there is none, the last failure stands. */
export function planPolicy(
  policy: FleetAutoscalerPolicy,
  before: PolicyMemo[],
  fleet: FleetView,
  now: number,
): PolicyPlan {
  const isChain = policy.type === "Chain";
  const memos: PolicyMemo[] = [];
  let failure: ScalingDecision | undefined;
  let failedEntry = "";
  for (const [index, entry] of entriesOf(policy).entries()) {
    const [decision, memo] = planEntry(entry, before[index] ?? {}, fleet, now);
    memos.push(memo);
    if (!isChain) return { decision: { ...decision, applied: policy.type }, memos };
    if (decision.outcome === "inactive") continue;
    if (decision.outcome !== "failed") {
      const chosen = prefixed(decision, `entry "${entry.id}"${failedEntry}: `);
      return { decision: { ...chosen, applied: `Chain:${entry.id}:${entry.type}` }, memos };
    }
    failure = prefixed(decision, `entry "${entry.id}": `);
    failedEntry = `, in place of "${entry.id}" (${decision.reason.message})`;
  }
  const reason = { code: "ScheduleInactive", message: "no schedule of the chain is active" };
  return { decision: failure ?? { outcome: "inactive", reason }, memos };
}
