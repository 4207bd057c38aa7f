import { assign, setup } from "xstate";
import type {
  ActorAbsent,
  PoolAllocate,
  PoolPlan,
  PoolReportSeen,
  PoolUpkeep,
  Wake,
} from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { given } from "../given.js";
import type { Got, InShard } from "../shard-turn.js";
import { CLOSED_POOL_KEPT_MS, countSets, report } from "./report.js";
import * as requests from "./requests.js";
import * as review from "./review.js";

type Event = InShard<PoolAllocate | PoolPlan | PoolReportSeen | PoolUpkeep | ActorAbsent | Wake>;
type Request = Got<"pool.allocate">;
type Plan = Got<"pool.plan">;

const isNew = (pool: PoolData, plan: Plan): boolean => plan.number > (pool.plan?.number ?? -1);
const takePlan = ["keepPlan", "assignSets"] as const;

export const poolChart = setup({
  types: { context: {} as PoolData, events: {} as Event, input: {} as PoolData },
  guards: {
    hasMatchingServer: given((pool: PoolData, request: Request) => requests.decide(pool, request).outcome === "grant"),
    isWeighted: given((pool: PoolData, request: Request) => requests.creditAfter(pool, request) !== undefined),
    mayWait: given((pool: PoolData, request: Request) => requests.decide(pool, request).outcome === "wait"),
    isNewPlan: given(isNew),
    isRepeatedPlan: given((pool: PoolData, plan: Plan) => plan.number === pool.plan?.number),
    isNewPlanToDrain: given((pool: PoolData, plan: Plan) => isNew(pool, plan) && plan.close === "drain"),
    isNewPlanToEnd: given((pool: PoolData, plan: Plan) => {
      const isIdle = plan.close === "if-idle" && review.heldInPool(plan.turn.inventory) === 0;
      return isNew(pool, plan) && (plan.close === "end" || isIdle);
    }),
    isLatestReport: given((pool: PoolData, seen: PoolReportSeen) => seen.number === pool.reportNumber),
    isEmpty: ({ event }) => event.turn.inventory.isEmpty,
    isEmptyAndLoose: ({ context, event }) => !context.plan && event.turn.inventory.isEmpty,
    isTimeToForget: ({ context, event }) => event.turn.now >= (context.forgetAt ?? Infinity),
  },
  actions: {
    grant: given(requests.grant),
    spendCredit: assign(given((pool: PoolData, request: Request) => ({ credit: requests.creditAfter(pool, request) }))),
    enqueue: given(requests.enqueue),
    repeatOrRefuse: given(requests.answer),
    repeatOrSayClosed: ({ event }) => event.type === "pool.allocate" && requests.answer(undefined, event),
    serveNextWaiting: assign(given(requests.serveNext)),
    expireWaits: ({ context, event }) => requests.expireWaits(context, event.turn),
    endWaits: ({ event }) => requests.expireWaits(undefined, event.turn),

    keepPlan: assign(given(review.keepPlan)),
    assignSets: given(review.assignSets),
    assignAgain: given(review.assignAgain),
    assignNext: ({ event: { turn } }) => turn.sendNext(turn.self, { type: "pool.assign" }),
    sizeSets: assign(given(review.sizeAllSets)),
    drainSets: given(review.drainSets),
    deleteSets: given(review.deleteSets),
    // The sets queue their own work in the next turns, and what follows must come after that.
    awaitSets: ({ event: { turn } }) => turn.sendNext(turn.self, { type: "pool.sized" }),
    placeLater: ({ event: { turn } }) => turn.sendLater(turn.self, { type: "pool.place" }),
    placeServers: given(review.placeServers),
    countSets: given(countSets),
    report: assign(given(report)),
    stopResending: assign({ resendAt: undefined }),
    markClosed: assign(({ event }) => ({ forgetAt: event.turn.now + CLOSED_POOL_KEPT_MS })),
  },
}).createMachine({
  id: "Pool",
  context: ({ input }) => input,
  initial: "Open",
  on: {
    restored: { actions: "assignNext" },
    "pool.assign": { actions: "assignAgain" },
    "pool.allocate": { actions: "repeatOrSayClosed" },
    "pool.plan": [
      { guard: "isNewPlanToEnd", target: ".Closing.Ending", actions: takePlan },
      { guard: "isNewPlanToDrain", target: ".Closing.Draining", actions: takePlan },
      { guard: "isNewPlan", target: ".Open", actions: takePlan },
      { guard: "isRepeatedPlan", actions: "report" },
    ],
    "pool.sized": { actions: "placeLater" },
    "pool.place": { actions: "placeServers" },
    "pool.report": { actions: ["countSets", "report"] },
    "pool.reportSeen": { guard: "isLatestReport", actions: "stopResending" },
    deadline: { actions: "report" },
  },
  states: {
    Open: {
      on: {
        "pool.allocate": [
          { guard: "isWeighted", actions: ["grant", "spendCredit"] },
          { guard: "hasMatchingServer", actions: "grant" },
          { guard: "mayWait", actions: "enqueue" },
          { actions: "repeatOrRefuse" },
        ],
        "pool.plan": { guard: "isRepeatedPlan", actions: ["assignSets", "report"] },
        "pool.serve": { actions: "serveNextWaiting" },
        "pool.review": [
          { guard: "isEmptyAndLoose", target: "Forgotten" },
          { actions: ["expireWaits", "sizeSets", "awaitSets"] },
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
      entry: ["markClosed", "report"],
      on: {
        "actor.absent": { actions: "stopResending" },
        deadline: { guard: "isTimeToForget", target: "Forgotten" },
      },
    },
    Forgotten: { type: "final" },
  },
});
