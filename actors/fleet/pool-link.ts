/** Plans out, reports in, and the requests that wait for a plan to be taken. */
import { poolAddress, type Address } from "../../protocol/addresses.js";
import { failure, type Failure } from "../../protocol/errors.js";
import type { PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { AwaitedReply, FleetData, Revision, RevisionCounts } from "../../protocol/records/index.js";
import { isSame } from "../metadata.js";
import { send, type Effect, type Effects } from "../effects.js";
import type { Delivered, Env } from "../env.js";
import { missingSets, planOf } from "./plan.js";
import { revisionOf } from "./revisions.js";
import { countMatches, fleetCounts } from "./status-counts.js";
import { counted } from "../../protocol/words.js";

/**
 * An update is stored whatever the pool does, and waits briefly so that a read after it finds the new set. The others
 * outlast a gateway's resends, which would repeat a request that has been given up.
 */
const REPLY_WAIT_MS: Record<AwaitedReply["kind"], number> = {
  verb: 300_000,
  delete: 300_000,
  update: 1000,
  config: 5000,
};
export const AWAITED_REPLIES_MAX = 64;

const poolOf = ({ self }: Env): Address => poolAddress(self.namespace, self.name);

type Plan = NonNullable<FleetData["plan"]>;

export const isPlanAcknowledged = ({ plan, report }: FleetData): boolean => plan?.number === report?.plan;

function asksForMore({ body, creates }: Omit<Plan, "number">, before: Plan | undefined): boolean {
  return !before || !isSame(before.body, body) || creates.some((set) => !before.creates.includes(set));
}

export function updatePlan(data: FleetData, env: Env): FleetData {
  const wanted = { body: planOf(data), creates: missingSets(data) };
  // The pool took the plan and lacks one of its sets, so someone has deleted that.
  const lacksSet = wanted.creates.length > 0 && isPlanAcknowledged(data);
  if (!lacksSet && !asksForMore(wanted, data.plan)) return data;
  return { ...data, plan: { number: env.nextNumber(data.plan?.number ?? 0), ...wanted } };
}

/** Given `before`, a plan that only asks again for a deleted set waits for the next resend: that prevents a tight loop. */
export function* sendPlan(data: FleetData, env: Env, before?: FleetData): Effects {
  const { plan } = data;
  if (!plan || isPlanAcknowledged(data) || !asksForMore(plan, before?.plan)) return;
  const sets = plan.body.sets.map((set) =>
    plan.creates.includes(set.name) ? { ...set, template: revisionOf(data, set.name).template } : set,
  );
  yield send(poolOf(env), { type: "pool.plan", number: plan.number, fleetUid: data.meta.uid, ...plan.body, sets });
}

function countsOf({ status, freeTarget, stale, reason, obstacle, lastFailure }: SetReport): RevisionCounts {
  return {
    ready: status.readyReplicas,
    starting: status.starting,
    unplaced: status.unplaced,
    held: status.allocatedReplicas + status.reservedReplicas,
    servers: status.replicas + status.shutdownReplicas + status.lost,
    freeTarget,
    stale,
    ordinaryAllocations: status.ordinaryAllocations,
    reason,
    obstacle,
    lastFailure: lastFailure?.reason,
  };
}

function withReport(revision: Revision, report: SetReport | undefined): Revision {
  const counts = report && countsOf(report);
  return { ...revision, counts, proven: revision.proven ?? ((counts && counts.ready + counts.held > 0) || undefined) };
}

export function acknowledgeReport(_data: FleetData, { number, env }: Delivered<PoolReport>): Effect {
  return send(poolOf(env), { type: "pool.reportSeen", number });
}

export function isNewReport(data: FleetData, { fleetUid, number }: PoolReport): boolean {
  return data.plan !== undefined && fleetUid === data.meta.uid && number > (data.report?.number ?? 0);
}

export function refusesToClose(data: FleetData, { plan, closeRefused }: PoolReport): boolean {
  return plan === data.plan?.number && Boolean(closeRefused) && data.close === "if-idle";
}

export function takeReport(data: FleetData, report: PoolReport): FleetData {
  const { number, plan, waiting, closedRoom, isAtQuota, closed } = report;
  const revisions = data.revisions.map((revision) => {
    const set = report.sets.find(({ name }) => name === revision.set);
    return revision.planned && (set || plan === data.plan?.number) ? withReport(revision, set) : revision;
  });
  const { allocations, matchesCounted } = countMatches(data, report);
  const status = { ...data.status, ...fleetCounts(data, report), allocations };
  return {
    ...data,
    revisions,
    status,
    matchesCounted,
    report: { number, plan, waiting, closedRoom, isAtQuota, closed },
  };
}

export function matchesRunning(held: number, { self }: Env): Failure {
  const remedy = "use --drain to let the matches finish, or --force to end them";
  return failure("NotApplicable", `fleet ${self.name} has ${counted(held, "Allocated or Reserved server")}: ${remedy}`);
}

export function* refuseDeletion({ replies }: FleetData, { closeRefused = 0, env }: Delivered<PoolReport>): Effects {
  for (const { kind, route } of replies)
    if (kind === "delete") yield { type: "reply", route, failure: matchesRunning(closeRefused, env) };
}

export function stayOpen(data: FleetData): FleetData {
  return {
    ...data,
    close: undefined,
    deleteAsked: undefined,
    replies: data.replies.filter(({ kind }) => kind !== "delete"),
  };
}

export function awaitPool(data: FleetData, kind: AwaitedReply["kind"], { replyTo: route, now }: Env): FleetData {
  return route ? { ...data, replies: [...data.replies, { route, kind, giveUpAt: now + REPLY_WAIT_MS[kind] }] } : data;
}

/** A new request waits for the plan that its own message has led to. */
const awaitedPlan = (data: FleetData, { plan }: AwaitedReply): number => plan ?? data.plan?.number ?? 0;

function isCarriedOut(data: FleetData, reply: AwaitedReply): boolean {
  if (reply.kind === "config") return !data.config?.awaited.length;
  return reply.kind === "delete"
    ? data.meta.deletedAt !== undefined
    : (data.report?.plan ?? 0) >= awaitedPlan(data, reply);
}

const NOT_TAKEN = failure("Unavailable", "the request is stored, but the fleet's pool has yet to take it");

export function* answerAwaited(data: FleetData, { now }: Env): Effects {
  for (const reply of data.replies) {
    const { route, kind, giveUpAt } = reply;
    if (isCarriedOut(data, reply)) yield { type: "reply", route };
    else if (now >= giveUpAt) yield { type: "reply", route, failure: kind === "update" ? undefined : NOT_TAKEN };
  }
}

export function dropAnswered(data: FleetData, now: number): FleetData {
  const left = data.replies.filter((reply) => !isCarriedOut(data, reply) && now < reply.giveUpAt);
  return { ...data, replies: left.map((reply) => ({ ...reply, plan: awaitedPlan(data, reply) })) };
}
