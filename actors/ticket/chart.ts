import { assign, setup } from "xstate";
import { isFailure } from "../../protocol/errors.js";
import type { TicketData } from "../../protocol/records/index.js";
import { behaviourOf } from "../behaviour.js";
import { DEFER_REPLY, put, remove } from "../effects.js";
import type { Got } from "../env.js";
import { pastDeadline } from "../pool/answers.js";
import { answerFromMemory, tellFromMemory } from "../pool/claims.js";
import * as clusters from "./clusters.js";
import * as pools from "./pools.js";
import * as search from "./search.js";

const { on, withEnv, perform } = behaviourOf<TicketData, search.TicketEvent>();

function stateIn(ticket: TicketData, { claim, reply }: Got<"ticket.clusterAnswered">): string | undefined {
  if (claim !== clusters.claimOf(ticket)) return undefined;
  return isFailure(reply) ? "Failed" : reply.state;
}

const fromMemory = ({ request, env }: Got<"ticket.open">): ReturnType<typeof answerFromMemory> =>
  answerFromMemory(search.answerName(env), request, env);

const join = ["noteSharing", "joinCaller", "deferReply"] as const;
const unlessSpent = { guard: "mustTakeNothing", actions: "answerFromMemory" } as const;
const inDoubt = { target: "Choosing", actions: ["oweCluster", "leaveInDoubt"] } as const;
const tooLate = { target: "Refused", actions: ["oweCluster", "sayTooLate"] } as const;

/**
 * A ticket never leaves a pool that has not answered: that pool may yet grant, and two grants would be two servers.
 * It does leave a cluster that has not, and then owes it a give-back.
 */
export const ticketChart = setup({
  types: { context: {} as TicketData, events: {} as search.TicketEvent, input: {} as TicketData },
  guards: {
    hasNowhereToAsk: ({ context }) => context.stopCount === 0,
    isAcrossClusters: ({ context }) => context.acrossClusters !== undefined,
    mustTakeNothing: on("ticket.open", (_ticket, open) => fromMemory(open) !== undefined),
    isAbandoned: on("loan.withdraw", search.isAbandoned),
    wasGranted: on("ticket.answered", (ticket, { uid, reply }) => {
      return uid === ticket.uid && !isFailure(reply) && reply.state === "Allocated";
    }),
    poolWasBusyOrLate: on("ticket.answered", (ticket, answered) => {
      const { reply } = answered;
      return (
        pools.isCurrent(ticket, answered) &&
        (isFailure(reply) || (reply.clusterTime !== undefined && !search.hasAskedEverywhere(ticket)))
      );
    }),
    wasRefused: on("ticket.answered", pools.isCurrent),
    roundWasTooQuick: withEnv(
      ({ attempt, stopCount, restsUntil = 0 }, { now }) => attempt % stopCount === 0 && now < restsUntil,
    ),
    hasNothingToTry: withEnv((ticket, env) => !search.hasMoreToTry(ticket, env)),

    clusterIsSkipped: ({ context, event }) =>
      context.acrossClusters !== undefined && clusters.isSkipped(context, event),
    callerWithdraws: on("ticket.open", (_ticket, { request, env }) => (request.deadline ?? Infinity) <= env.now),
    clusterGrantedInTime: on("ticket.clusterAnswered", (ticket, answered) => {
      return stateIn(ticket, answered) === "Allocated" && !search.isLate(ticket, answered.env);
    }),
    clusterGranted: on("ticket.clusterAnswered", (ticket, answered) => stateIn(ticket, answered) === "Allocated"),
    clusterRefusedOneCopy: on("ticket.clusterAnswered", (ticket, answered) => {
      return stateIn(ticket, answered) === "UnAllocated" && ticket.acrossClusters?.wasRepeated === true;
    }),
    clusterRefused: on("ticket.clusterAnswered", (ticket, answered) => stateIn(ticket, answered) === "UnAllocated"),
    // The deadline that was due may have been put off by `restored`, in the same turn.
    clusterIsSilent: withEnv(({ acrossClusters }, { now }) => (acrossClusters?.silentAt ?? 0) <= now),
    clusterFailed: on("ticket.clusterAnswered", (ticket, answered) => stateIn(ticket, answered) === "Failed"),
  },
  actions: {
    joinCaller: assign(on("ticket.open", search.joinCaller)),
    noteWait: assign(
      withEnv((ticket, { now }) => (pools.waitSecondsAt(ticket, now) ? { restsUntil: now + search.REST_MS } : {})),
    ),
    moveOn: assign(on("ticket.answered", (ticket, { reply }) => search.moveOn(ticket, search.reasonIn(reply)))),
    expire: assign({ request: ({ context }) => ({ ...context.request, deadline: 1 }) }),
    awaitCluster: assign(({ context, event }) => clusters.awaitCluster(context, event)),
    skipCluster: assign(({ context, event }) => clusters.skipCluster(context, event)),
    leaveRefusal: assign(on("ticket.clusterAnswered", clusters.leaveRefusal)),
    leaveInDoubt: assign(({ context, event }) => clusters.leaveInDoubt(context, event)),

    deferReply: perform(() => DEFER_REPLY),
    storeRoute: perform(on("ticket.open", (_ticket, open) => put(search.routeAddress(open.env), search.routeIn(open)))),
    dropRoute: perform(({ event }) => remove(search.routeAddress(event.env))),
    askPool: perform(({ context, event }) => pools.askPool(context, event)),
    rememberGrant: perform(on("ticket.answered", pools.rememberGrant)),
    passAnswerOn: perform(on("ticket.answered", (ticket, { reply }) => search.tellCallers(ticket, reply))),
    refuse: perform(withEnv((ticket, env) => search.tellCallers(ticket, search.refusalOf(ticket, env)))),

    answerFromMemory: perform(
      on("ticket.open", (_ticket, open) => {
        const repeat = fromMemory(open);
        return repeat ? tellFromMemory(open.request, repeat, open.env) : [];
      }),
    ),
    noteSharing: perform(on("ticket.open", search.noteSharing)),
    withdrawClaim: perform(on("loan.withdraw", search.withdrawClaim)),
    rememberRefusals: perform(withEnv(search.rememberRefusals)),

    askCluster: perform(({ context, event }) => clusters.askCluster(context, event)),
    passGrantOn: perform(on("ticket.clusterAnswered", clusters.passGrantOn)),
    oweCluster: perform(({ context, event }) => clusters.oweCluster(context, event)),
    sayTooLate: perform(withEnv((ticket, env) => search.tellCallers(ticket, pastDeadline(env)))),
    dropDebt: perform(on("ticket.settled", (_ticket, settled) => clusters.dropDebt(settled))),
  },
}).createMachine({
  id: "Ticket",
  context: ({ input }) => input,
  initial: "Opening",
  on: {
    restored: {},
    "loan.withdraw": [{ guard: "isAbandoned", actions: ["withdrawClaim", "expire"] }, { actions: "withdrawClaim" }],
    "ticket.settled": { actions: "dropDebt" },
  },
  states: {
    Opening: {
      on: {
        "ticket.open": [
          { guard: "hasNowhereToAsk", target: "Refused", actions: [...join, "refuse"] },
          { guard: "isAcrossClusters", target: "Choosing", actions: [...join, "storeRoute"] },
          { target: "Asking", actions: [...join, "storeRoute"] },
        ],
      },
    },
    Asking: {
      entry: ["noteWait", "askPool"],
      on: {
        "ticket.open": [unlessSpent, { actions: [...join, "askPool"] }],
        restored: { actions: "askPool" },
        resend: { actions: "askPool" },
        "loan.withdraw": { guard: "isAbandoned", actions: ["withdrawClaim", "expire", "askPool"] },
        "ticket.answered": [
          { guard: "wasGranted", target: "Granted", actions: ["rememberGrant", "passAnswerOn"] },
          { guard: "poolWasBusyOrLate", target: "Refused", actions: "passAnswerOn" },
          { guard: "wasRefused", target: "Choosing", actions: "moveOn" },
        ],
      },
    },
    // Only a failover repeats the question: Agones would take a server for each copy.
    AskingCluster: {
      entry: ["awaitCluster", "askCluster"],
      on: {
        "ticket.open": [
          { guard: "callerWithdraws", target: "Refused", actions: [...join, ...tooLate.actions] },
          { actions: join },
        ],
        restored: { actions: ["awaitCluster", "askCluster"] },
        "ticket.clusterAnswered": [
          { guard: "clusterGrantedInTime", target: "Granted", actions: "passGrantOn" },
          { guard: "clusterGranted", ...tooLate },
          { guard: "clusterRefusedOneCopy", target: "Choosing", actions: ["oweCluster", "leaveRefusal"] },
          { guard: "clusterRefused", target: "Choosing", actions: "leaveRefusal" },
          { guard: "clusterFailed", ...inDoubt },
        ],
        deadline: { guard: "clusterIsSilent", ...inDoubt },
      },
    },
    Choosing: {
      always: [
        { guard: "roundWasTooQuick", target: "Resting" },
        { guard: "hasNothingToTry", target: "Refused", actions: "refuse" },
        { guard: "clusterIsSkipped", actions: "skipCluster" },
        { guard: "isAcrossClusters", target: "AskingCluster" },
        { target: "Asking" },
      ],
    },
    Resting: { on: { "ticket.open": [unlessSpent, { actions: join }], deadline: "Choosing" } },
    Granted: { type: "final", entry: "dropRoute" },
    Refused: { type: "final", entry: ["rememberRefusals", "dropRoute"] },
  },
});
