import type { PoolPlan, SizeRule, SizingMemo } from "../../protocol/messages/index.js";
import type { Reason } from "../../protocol/records/index.js";
import { emptyCount, freeIn, heldIn, processesIn, sumOf, type SetCount, type SetSize } from "./sizing-counts.js";
import { planRestart } from "./sizing-restart.js";
import { planRoll, type RollStep } from "./sizing-rolling.js";

export type { SizingMemo } from "../../protocol/messages/index.js";
export type { SetCount, SetSize } from "./sizing-counts.js";

/** The longest that a replacement waits for the autoscaler's next decision. */
export const HOLD_BACK_MS = 2000;

export interface SizingResult {
  sizes: SetSize[];
  memo?: SizingMemo;
  reviewAt?: number;
}

/** The fleet as one review sees it. */
interface View {
  plan: PoolPlan;
  held: number;
  /** F. */
  freeWanted: number;
  countOf(name: string): SetCount;
  ruleOf(name: string): SizeRule;
}

/** Turns a plan's rules into a size for each set in `counts`, in that order. */
export function sizeSets(plan: PoolPlan, counts: SetCount[], memo: SizingMemo | undefined, now: number): SizingResult {
  const view = viewOf(plan, counts);
  const roll = rollOf(view);
  const sets = new Map(counts.map((count) => [count.name, { count, size: sizeOf(count, view, roll) }]));
  const sizes = [...sets.values()].map(({ size }) => size);

  const { restart, strict } = plan.sizing;
  const restarting = restart && planRestart(restart, view.freeWanted, sets, memo?.restart, now);
  const holdBack = planHoldBack(plan, counts, memo?.holdBack, now);
  for (const { count, size } of sets.values()) {
    const replaceStale = restarting?.replace.get(count.name);
    if (replaceStale !== undefined) {
      size.replaceStale = replaceStale;
      size.reason = { code: "Restarting", message: `${count.stale} free servers are older than the restart` };
    }
    if (holdBack.servers > 0) holdReplacementsBack(size, count, holdBack.servers);
    if (strict) keepStrict(size, count, counts, plan.sizing.replicas);
  }

  const reviewAt = Math.min(restarting?.reviewAt ?? Infinity, holdBack.reviewAt ?? Infinity);
  return {
    sizes,
    memo: holdBack.memo || restarting?.memo ? { holdBack: holdBack.memo, restart: restarting?.memo } : undefined,
    reviewAt: reviewAt === Infinity ? undefined : reviewAt,
  };
}

function viewOf(plan: PoolPlan, counts: SetCount[]): View {
  const held = sumOf(counts, heldIn);
  const countByName = new Map(counts.map((count) => [count.name, count]));
  const ruleByName = new Map(plan.sets.map(({ name, size }) => [name, size]));
  return {
    plan,
    held,
    freeWanted: Math.max(0, plan.sizing.replicas - held),
    countOf: (name) => countByName.get(name) ?? emptyCount(name),
    ruleOf: (name) => ruleByName.get(name) ?? { rule: "none" },
  };
}

function rollOf({ plan, freeWanted, countOf }: View): RollStep | undefined {
  const incoming = plan.sets.find(({ size }) => size.rule === "incoming");
  if (!incoming || !plan.sizing.rolling) return undefined;
  const outgoing = plan.sets.filter(({ size }) => size.rule === "outgoing");
  const fallback = outgoing.find(({ size }) => size.rule === "outgoing" && size.fallback);
  const keptLongestFirst = fallback ? [fallback, ...outgoing.filter((set) => set !== fallback)] : outgoing;
  return planRoll({
    replicas: plan.sizing.replicas,
    freeWanted,
    limits: plan.sizing.rolling,
    incoming: countOf(incoming.name),
    outgoing: keptLongestFirst.map(({ name }) => countOf(name)),
    fallback: fallback && countOf(fallback.name),
  });
}

/** The free servers that a set's rule asks for at rest. */
function targetOf(name: string, view: View): number {
  const { freeWanted, plan } = view;
  const rule = view.ruleOf(name);
  const held = heldIn(view.countOf(name));
  const least = "atLeastOne" in rule && rule.atLeastOne && plan.sizing.replicas > 0 && held === 0 ? 1 : 0;
  switch (rule.rule) {
    case "none":
    case "outgoing":
      return 0;
    case "full":
    case "incoming":
      return Math.max(least, freeWanted);
    case "share":
      return Math.max(least, Math.ceil((freeWanted * rule.percent) / 100));
    case "count":
      return Math.max(0, rule.servers - held);
    case "rest":
      return Math.max(0, freeWanted - targetOf(rule.of, view));
  }
}

function sizeOf(count: SetCount, view: View, roll: RollStep | undefined): SetSize {
  const { name } = count;
  const rule = view.ruleOf(name);
  const freeTarget = targetOf(name, view);
  // With no free pool to roll, the one server that tries the new template is the whole surge.
  const isTrial = rule.rule === "incoming" && view.freeWanted === 0 && !view.plan.sizing.rolling?.paused;
  const free = isTrial ? freeTarget : (roll?.free.get(name) ?? freeTarget);
  return { name, replicas: replicasOf(rule, count, free, view), free, freeTarget, reason: reasonOf(rule, view, roll) };
}

function replicasOf(rule: SizeRule, count: SetCount, free: number, { plan, held }: View): number {
  if (rule.rule === "count") return rule.servers;
  if (free > 0) return heldIn(count) + free;
  if (rule.rule === "none" || rule.rule === "outgoing") return 0;
  const heldElsewhere = held - heldIn(count);
  return Math.min(heldIn(count), Math.max(0, plan.sizing.replicas - heldElsewhere));
}

function reasonOf(rule: SizeRule, { plan }: View, roll: RollStep | undefined): Reason {
  const pool = `the fleet's ${plan.sizing.replicas} replicas less its held servers`;
  switch (rule.rule) {
    case "none":
      return { code: "NoFreeServersWanted", message: "the set keeps only its held servers" };
    case "full":
      return { code: "FullPool", message: `the set keeps a full pool: ${pool}` };
    case "share":
      return { code: "CanaryShare", message: `the set keeps ${rule.percent}% of ${pool}` };
    case "count":
      return { code: "FixedCount", message: `the release sizes the set at ${rule.servers} servers` };
    case "rest":
      return { code: "RestOfPool", message: `the set keeps what ${rule.of} leaves of ${pool}` };
    case "incoming":
    case "outgoing":
      if (plan.sizing.rolling?.paused) return { code: "UpdatePaused", message: "the rolling update is paused" };
      return rule.rule === "incoming"
        ? { code: "RollingIn", message: `the set grows while the fleet is at most ${roll?.surge} above its replicas` }
        : { code: "RollingOut", message: `the set shrinks while the fleet keeps ${roll?.readyFloor} Ready servers` };
  }
}

/** Lowers what a set may create now, and says why if that makes it wait. */
function limitCreation(size: SetSize, count: SetCount, limit: number, reason: Reason): void {
  size.createAtMost = Math.max(0, Math.min(limit, size.createAtMost ?? limit));
  if (size.free - freeIn(count) > Math.max(0, limit)) size.reason = reason;
}

function planHoldBack(
  { sizing: { allocatedSeen } }: PoolPlan,
  counts: SetCount[],
  previous: SizingMemo["holdBack"],
  now: number,
): { servers: number; memo?: SizingMemo["holdBack"]; reviewAt?: number } {
  const ended = (allocatedSeen ?? 0) - sumOf(counts, ({ allocated }) => allocated);
  if (allocatedSeen === undefined || ended <= 0) return { servers: 0 };
  const memo = previous?.allocatedSeen === allocatedSeen ? previous : { allocatedSeen, until: now + HOLD_BACK_MS };
  return now < memo.until ? { servers: ended, memo, reviewAt: memo.until } : { servers: 0, memo };
}

function holdReplacementsBack(size: SetSize, count: SetCount, servers: number): void {
  limitCreation(size, count, size.free - freeIn(count) - servers, {
    code: "AwaitingAutoscaler",
    message: `${servers} matches have ended, and the autoscaler may not want them replaced`,
  });
}

function keepStrict(size: SetSize, count: SetCount, counts: SetCount[], replicas: number): void {
  size.isStrict = true;
  const all = sumOf(counts, processesIn);
  const others = all - processesIn(count);
  const older = { code: "OlderProcessRunning", message: `${others} processes of another template have yet to exit` };
  const own = { code: "ProcessStillEnding", message: `${count.ending} processes have yet to exit before others start` };
  if (others > 0) limitCreation(size, count, 0, older);
  else limitCreation(size, count, replicas - all, own);
}
