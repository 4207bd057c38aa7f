/** What every Ticket does: it keeps its callers, counts its rounds, and answers. */
import type { Address } from "../../protocol/addresses.js";
import { failure, isFailure } from "../../protocol/errors.js";
import type { AllocationReply } from "../../protocol/messages/index.js";
import type { RouteData, TicketData } from "../../protocol/records/index.js";
import { withRegionsLeftOut } from "../../protocol/resources/index.js";
import type { Effect, Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { answerNames, ASKERS_MAX, pastDeadline, rememberRefusal, unallocated } from "../pool/answers.js";
import { abandons, planWithdrawal, share, tellWithdrawal } from "../pool/claims.js";

export type Change = Partial<TicketData>;
export type TicketEvent = Got<
  | "ticket.open"
  | "ticket.answered"
  | "ticket.clusterAnswered"
  | "ticket.settled"
  | "loan.withdraw"
  | "restored"
  | "deadline"
  | "resend"
>;

/** With several places to watch, a waiting ticket queues at its first choice for this long, then tries the others. */
export const ROUND_MS = 1000;
/** A pool that is missing or closing lets nobody queue, so without this a waiting ticket would spin. */
export const REST_MS = 250;
const REFUSALS_SHOWN_MAX = { pools: 3, clusters: 8 };

export const routeAddress = ({ self }: Env): Address<"Route"> => ({ ...self, kind: "Route" });
export const answerName = ({ self }: Env): string => answerNames.acrossFleets(self.name);
export const isLate = ({ request }: TicketData, { now }: Env): boolean => (request.deadline ?? Infinity) <= now;
export const hasAskedEverywhere = ({ attempt, stopCount }: TicketData): boolean => attempt >= stopCount;

export function routeIn({ stops, clusters }: Got<"ticket.open">): RouteData {
  return clusters ? { stops, clusters: clusters.stops } : { stops };
}

/** The route is stored only once the first message has been handled. */
export function routeOf(event: TicketEvent): RouteData {
  return (
    event.env.read(routeAddress(event.env))?.data ?? (event.type === "ticket.open" ? routeIn(event) : { stops: [] })
  );
}

export function hasMoreToTry(ticket: TicketData, env: Env): boolean {
  const { attempt, stopCount, waitUntil } = ticket;
  return !isLate(ticket, env) && (attempt === 0 || attempt % stopCount !== 0 || env.now < waitUntil);
}

/** The first body stands; a retry brings a new place to answer, its own deadline, and news of the clusters. */
export function joinCaller(ticket: TicketData, { request, clusters, env }: Got<"ticket.open">): Change {
  const { claims = [], acrossClusters } = ticket;
  const { claim } = request;
  return {
    request: { ...ticket.request, deadline: request.deadline },
    replies: [...ticket.replies, ...(env.replyTo ? [env.replyTo] : [])].slice(-ASKERS_MAX),
    waitUntil: Math.max(ticket.waitUntil, env.now + (request.waitSeconds ?? 0) * 1000),
    ...(claim !== undefined && !claims.includes(claim) && { claims: [...claims, claim].slice(-ASKERS_MAX) }),
    ...(acrossClusters && clusters && { acrossClusters: { ...acrossClusters, skipped: clusters.skipped } }),
  };
}

export function noteSharing(ticket: TicketData, { request, env }: Got<"ticket.open">): Effects {
  return share(answerName(env), ticket.request.claim, request, env);
}

export function moveOn({ attempt, stopCount, refusals, acrossClusters }: TicketData, reason?: string): Change {
  const earlier = attempt % stopCount === 0 ? [] : refusals;
  const shownMax = REFUSALS_SHOWN_MAX[acrossClusters ? "clusters" : "pools"];
  return { attempt: attempt + 1, refusals: [...earlier, ...(reason === undefined ? [] : [reason])].slice(0, shownMax) };
}

export function reasonIn(reply: AllocationReply): string {
  return isFailure(reply) ? reply.error.message : (reply.reason ?? "no server");
}

export function tellCallers({ replies, acrossClusters }: TicketData, reply: AllocationReply): Effect[] {
  const fleet = acrossClusters?.fleet;
  return replies.map((route, index) => ({ type: "answer", route, reply, fleet, isCopy: index > 0 }));
}

export function refusalOf(ticket: TicketData, env: Env): AllocationReply {
  const { stopCount, refusals, acrossClusters, request } = ticket;
  const { regions } = request.spec;
  if (isLate(ticket, env) && !hasAskedEverywhere(ticket)) return pastDeadline(env);
  if (stopCount === 0) {
    const where = `in namespace "${env.self.namespace}"${regions ? " and in a region that may be used" : ""}`;
    const reason = acrossClusters
      ? `no GameServerAllocationPolicy ${where} has a weight above 0`
      : `no fleet or server ${where} can match the selectors`;
    return unallocated(withRegionsLeftOut(reason, regions));
  }
  const others = acrossClusters ? 0 : stopCount - refusals.length;
  const reason = withRegionsLeftOut(refusals.join("; ") + (others > 0 ? `; and ${others} more refused` : ""), regions);
  // "No server" would claim more than was seen.
  return acrossClusters && !acrossClusters.wasRefused
    ? failure("Busy", `no cluster answered: ${reason}`)
    : unallocated(reason);
}

export function rememberRefusals({ claims = [] }: TicketData, env: Env): Effect[] {
  return claims.map((claim) => rememberRefusal(answerName(env), claim));
}

export function isAbandoned({ request }: TicketData, { claim, env }: Got<"loan.withdraw">): boolean {
  return abandons(planWithdrawal(answerName(env), claim, env), request);
}

/** While the claim's own search runs, a pool may yet grant, so the sender has to ask again. */
export function withdrawClaim(ticket: TicketData | undefined, { claim, env }: Got<"loan.withdraw">): Effect[] {
  const withdrawal = planWithdrawal(answerName(env), claim, env);
  const isRunning = ticket && abandons(withdrawal, ticket.request);
  return tellWithdrawal(
    isRunning ? { ...withdrawal, reply: failure("Busy", "its search is ending") } : withdrawal,
    env,
  );
}
