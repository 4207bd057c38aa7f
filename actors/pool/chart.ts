import { assign, raise, setup } from "xstate";
import type {
  ActorAbsent,
  LoanWithdraw,
  PoolCountMatches,
  PoolPlan,
  PoolReportSeen,
  PoolUpkeep,
  Wake,
} from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { behaviourOf } from "../behaviour.js";
import { send } from "../effects.js";
import type { Decided, Delivered } from "../env.js";
import { keepIfSame } from "../metadata.js";
import { forgetMatchCounts, tellMatchCounts } from "./match-counts.js";
import { CLOSED_POOL_KEPT_MS, countPool, countSets, sendReport, type Counted } from "./report.js";
import * as requests from "./requests.js";
import * as review from "./review.js";
import * as waiting from "./waiting.js";

export type PoolEvent =
  | Delivered<
      | PoolPlan
      | PoolReportSeen
      | PoolCountMatches
      | Exclude<PoolUpkeep, { type: "pool.serve" | "pool.review" }>
      | LoanWithdraw
      | ActorAbsent
      | Wake
    >
  | Decided<"pool.allocate", requests.Decision>
  | Decided<"pool.serve", waiting.WaiterDecision>
  | review.Review
  | Counted;

const { on, withEnv, perform } = behaviourOf<PoolData, PoolEvent>();

const onRequest = <Result>(handle: (decision: requests.Decision) => Result) =>
  on(["pool.allocate", "pool.serve"], (_pool, { decision }) => handle(decision));
const isNew = (pool: PoolData, plan: PoolPlan): boolean => plan.number > (pool.plan?.number ?? -1);
const takePlan = ["keepPlan", "assignSets"] as const;

export const poolChart = setup({
  types: { context: {} as PoolData, events: {} as PoolEvent, input: {} as PoolData },
  guards: {
    wasAnsweredBefore: onRequest(({ outcome }) => outcome === "repeat"),
    countsTowardsCanaryShare: onRequest(({ credit }) => credit !== undefined),
    hasMatchingServer: onRequest(({ outcome }) => outcome === "grant"),
    serverIsOverfull: onRequest(({ outcome }) => outcome === "overfull"),
    mayWait: onRequest(({ outcome }) => outcome === "wait"),
    cannotBeServed: onRequest(({ outcome }) => outcome === "refuse"),
    isNewPlan: on("pool.plan", isNew),
    isRepeatedPlan: on("pool.plan", (pool, plan) => plan.number === pool.plan?.number),
    isNewPlanToEnd: on("pool.plan", (pool, plan) => isNew(pool, plan) && plan.close === "end"),
    isNewPlanToDrain: on("pool.plan", (pool, plan) => {
      const isIdle = plan.close === "if-idle" && review.heldInPool(plan.env.inventory) === 0;
      return isNew(pool, plan) && (plan.close === "drain" || isIdle);
    }),
    isChangedOrOwed: on("pool.counted", ({ reported }, { fingerprint, isOwed }) => {
      return fingerprint !== undefined && (isOwed || fingerprint !== reported);
    }),
    isLatestReport: on("pool.reportSeen", (pool, seen) => seen.number === pool.reportNumber),
    isEmpty: ({ event }) => event.env.inventory.isEmpty,
    isEmptyAndLoose: withEnv(({ plan }, { inventory }) => !plan && inventory.isEmpty),
  },
  actions: {
    spendCredit: assign(onRequest(({ credit }) => ({ credit }))),
    keepPlan: assign(on("pool.plan", review.keepPlan)),
    keepSizingMemo: assign(on("pool.review", ({ memo }, { decision }) => ({ memo: keepIfSame(memo, decision?.memo) }))),
    count: raise(({ context, event }) => countPool(context, event)),
    numberReport: assign(
      on("pool.counted", (pool, { fingerprint, env }) => ({
        reportNumber: env.nextNumber(pool.reportNumber),
        reported: fingerprint,
      })),
    ),
    noteReportSeen: assign({ reportSeen: ({ context }) => context.reportNumber }),
    markClosed: assign({ forgetAt: ({ event }) => event.env.now + CLOSED_POOL_KEPT_MS }),

    grant: perform(on("pool.allocate", (_pool, request) => requests.grant(request, request.decision))),
    enqueue: perform(on("pool.allocate", (_pool, request) => requests.enqueue(request))),
    refuse: perform(on("pool.allocate", (_pool, request) => requests.refuse(request, request.decision.reply))),
    repeatAnswer: perform(on("pool.allocate", (_pool, request) => requests.repeat(request, request.decision))),
    sayClosed: perform(on("pool.allocate", (_pool, request) => requests.sayClosed(request))),
    withdrawClaim: perform(on("loan.withdraw", (_pool, message) => requests.withdrawClaim(message))),
    replaceServer: perform(onRequest(requests.replaceOverfull)),
    grantToWaiter: perform(on("pool.serve", (_pool, { decision }) => waiting.grantToWaiter(decision))),
    refuseWaiter: perform(on("pool.serve", (_pool, { decision }) => waiting.refuseWaiter(decision))),
    serveNext: perform(({ event }) => send(event.env.self, { type: "pool.serve" }, "next")),
    expireWaits: perform(withEnv(waiting.expireWaits)),
    endWaits: perform(({ event }) => waiting.expireWaits(undefined, event.env)),

    assignSets: perform(on("pool.plan", review.assignSets)),
    assignAgain: perform(withEnv(review.assignAgain)),
    assignNext: perform(({ event }) => send(event.env.self, { type: "pool.assign" }, "next")),
    sizeSets: perform(on("pool.review", review.sizeAllSets)),
    drainSets: perform(withEnv(review.drainSets)),
    deleteSets: perform(withEnv(review.deleteSets)),
    // The sets queue their own work in the next turns, and what follows must come after that.
    awaitSets: perform(({ event }) => send(event.env.self, { type: "pool.sized" }, "next")),
    placeLater: perform(({ event }) => send(event.env.self, { type: "pool.place" }, "later")),
    placeServers: perform(withEnv(review.placeServers)),
    countSets: perform(on("pool.report", countSets)),
    tellMatchCounts: perform(on("pool.countMatches", (_pool, question) => tellMatchCounts(question))),
    forgetMatchCounts: perform(({ event }) => forgetMatchCounts(event.env)),
    sendReport: perform(on("pool.counted", sendReport)),
  },
}).createMachine({
  id: "Pool",
  context: ({ input }) => input,
  initial: "Open",
  on: {
    restored: { actions: "assignNext" },
    "pool.assign": { actions: "assignAgain" },
    "pool.allocate": [{ guard: "wasAnsweredBefore", actions: "repeatAnswer" }, { actions: "sayClosed" }],
    "pool.plan": [
      { guard: "isNewPlanToEnd", target: ".Closing.Ending", actions: takePlan },
      { guard: "isNewPlanToDrain", target: ".Closing.Draining", actions: takePlan },
      { guard: "isNewPlan", target: ".Open", actions: takePlan },
      { guard: "isRepeatedPlan", actions: "count" },
    ],
    "loan.withdraw": { actions: "withdrawClaim" },
    "pool.sized": { actions: "placeLater" },
    "pool.place": { actions: "placeServers" },
    "pool.report": { actions: ["countSets", "count"] },
    "pool.counted": { guard: "isChangedOrOwed", actions: ["numberReport", "sendReport"] },
    "pool.reportSeen": { guard: "isLatestReport", actions: "noteReportSeen" },
    "pool.countMatches": { actions: "tellMatchCounts" },
    resend: { actions: "count" },
  },
  states: {
    Open: {
      on: {
        "pool.allocate": [
          { guard: "countsTowardsCanaryShare", actions: ["grant", "spendCredit"] },
          { guard: "hasMatchingServer", actions: "grant" },
          { guard: "serverIsOverfull", actions: ["replaceServer", "refuse"] },
          { guard: "mayWait", actions: "enqueue" },
          { guard: "cannotBeServed", actions: "refuse" },
        ],
        "pool.serve": [
          { guard: "countsTowardsCanaryShare", actions: ["grantToWaiter", "spendCredit"] },
          { guard: "hasMatchingServer", actions: "grantToWaiter" },
          { guard: "serverIsOverfull", actions: ["replaceServer", "serveNext"] },
          { guard: "cannotBeServed", actions: ["refuseWaiter", "serveNext"] },
        ],
        "pool.plan": { guard: "isRepeatedPlan", actions: ["assignSets", "count"] },
        "pool.review": [
          { guard: "isEmptyAndLoose", target: "Forgotten" },
          { actions: ["expireWaits", "keepSizingMemo", "sizeSets", "awaitSets"] },
        ],
      },
    },
    Closing: {
      initial: "Draining",
      states: {
        Draining: {
          on: {
            "pool.review": [
              { guard: "isEmpty", target: "#Pool.Closed" },
              { actions: ["endWaits", "drainSets", "awaitSets"] },
            ],
          },
        },
        Ending: {
          on: {
            "pool.review": [
              { guard: "isEmpty", target: "#Pool.Closed" },
              { actions: ["endWaits", "deleteSets", "awaitSets"] },
            ],
          },
        },
      },
    },
    Closed: {
      entry: ["markClosed", "count"],
      on: { "actor.absent": { actions: "noteReportSeen" }, deadline: "Forgotten" },
    },
    Forgotten: { type: "final", entry: "forgetMatchCounts" },
  },
});
