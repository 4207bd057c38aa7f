/** Plans out, reports in, and the requests that wait for a plan to be taken. */
import { poolAddress, type Address } from "../../protocol/addresses.js";
import { failure, type Failure } from "../../protocol/errors.js";
import type { PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { AwaitedReply, FleetData, Revision, RevisionCounts } from "../../protocol/records/index.js";
import { isSame } from "../metadata.js";
import type { Delivered, Turn } from "../turn.js";
import { missingSets, planOf } from "./plan.js";
import { revisionOf } from "./revisions.js";
import { fleetCounts } from "./status-counts.js";

const RESEND_MS = 1000;
/**
 * An update is stored whatever the pool does, and waits briefly so that a read after it finds the new set. The others
 * outlast a gateway's resends, which would repeat a request that has been given up.
 */
const REPLY_WAIT_MS: Record<AwaitedReply["kind"], number> = { verb: 300_000, delete: 300_000, update: 1000 };
export const AWAITED_REPLIES_MAX = 64;

const poolOf = ({ self }: Turn): Address => poolAddress(self.namespace, self.name);

function nextPlan(data: FleetData, turn: Turn): NonNullable<FleetData["plan"]> {
  const { plan } = data;
  const body = planOf(data);
  const creates = missingSets(data);
  const numbered = (resendAt: number) => ({ number: turn.nextNumber(plan?.number ?? 0), body, creates, resendAt });
  if (!plan || !isSame(plan.body, body) || creates.some((set) => !plan.creates.includes(set)))
    return numbered(turn.now);
  // The pool took the plan and lacks one of its sets, so someone has deleted that. The wait prevents a tight loop.
  return creates.length > 0 && plan.resendAt === undefined ? numbered(turn.now + RESEND_MS) : plan;
}

export function sendPlan(data: FleetData, turn: Turn): FleetData {
  const plan = nextPlan(data, turn);
  const { body } = plan;
  if (plan.resendAt === undefined || turn.now < plan.resendAt) return { ...data, plan };
  const sets = body.sets.map((set) =>
    plan.creates.includes(set.name) ? { ...set, template: revisionOf(data, set.name).template } : set,
  );
  turn.send(poolOf(turn), { type: "pool.plan", number: plan.number, fleetUid: data.meta.uid, ...body, sets });
  return { ...data, plan: { ...plan, resendAt: turn.now + RESEND_MS } };
}

export function resendPlanNow(data: FleetData, { now }: Turn): FleetData {
  return data.plan?.resendAt === undefined ? data : { ...data, plan: { ...data.plan, resendAt: now } };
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

function withReport(revision: Revision, report: SetReport | undefined, turn: Turn): Revision {
  const counts = report && countsOf(report);
  const fault = counts?.lastFailure;
  if (fault && fault.code !== revision.counts?.lastFailure?.code) {
    turn.warn("ServerFailed", `A server of revision ${revision.number} failed: ${fault.message}`);
  }
  return { ...revision, counts, proven: revision.proven ?? ((counts && counts.ready + counts.held > 0) || undefined) };
}

export function takeReport(data: FleetData, report: Delivered<PoolReport>): FleetData {
  const { turn, number, waiting, closed } = report;
  turn.send(poolOf(turn), { type: "pool.reportSeen", number });
  if (!data.plan || report.fleetUid !== data.meta.uid || number <= (data.report?.number ?? 0)) return data;
  const isLatest = report.plan === data.plan.number;
  const revisions = data.revisions.map((revision) => {
    const set = report.sets.find(({ name }) => name === revision.set);
    return revision.planned && (set || isLatest) ? withReport(revision, set, turn) : revision;
  });
  const next: FleetData = {
    ...data,
    revisions,
    status: { ...data.status, ...fleetCounts(data, report.sets) },
    plan: isLatest ? { ...data.plan, resendAt: undefined } : data.plan,
    report: { number, plan: report.plan, waiting, closed },
  };
  return isLatest && report.closeRefused && data.close === "if-idle"
    ? refuseDeletion(next, report.closeRefused, turn)
    : next;
}

export function matchesRunning(held: number, { self }: Turn): Failure {
  const servers = held === 1 ? "1 Allocated or Reserved server" : `${held} Allocated or Reserved servers`;
  return failure(
    "NotApplicable",
    `fleet ${self.name} has ${servers}: use --drain to let the matches finish, or --force to end them`,
  );
}

function refuseDeletion(data: FleetData, held: number, turn: Turn): FleetData {
  for (const { kind, route } of data.replies) if (kind === "delete") turn.reply(route, matchesRunning(held, turn));
  return { ...data, close: undefined, replies: data.replies.filter(({ kind }) => kind !== "delete") };
}

export function awaitPool(data: FleetData, kind: AwaitedReply["kind"], turn: Turn): FleetData {
  const route = turn.deferReply();
  if (!route) return data;
  return { ...data, replies: [...data.replies, { route, kind, giveUpAt: turn.now + REPLY_WAIT_MS[kind] }] };
}

export function answerAwaited(data: FleetData, turn: Turn): FleetData {
  const replies = data.replies.flatMap((reply): AwaitedReply[] => {
    const plan = reply.plan ?? data.plan?.number ?? 0;
    const isTaken = (data.report?.plan ?? 0) >= plan;
    const isDone = reply.kind === "delete" ? data.meta.deletedAt !== undefined : isTaken;
    if (!isDone && turn.now < reply.giveUpAt) return [{ ...reply, plan }];
    if (isDone || reply.kind === "update") turn.replyWithRecord(reply.route);
    else
      turn.reply(reply.route, failure("Unavailable", "the request is stored, but the fleet's pool has yet to take it"));
    return [];
  });
  return { ...data, replies };
}
