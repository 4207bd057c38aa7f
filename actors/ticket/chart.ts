import { assign, setup } from "xstate";
import { poolAddress, type Address } from "../../protocol/addresses.js";
import { isFailure } from "../../protocol/errors.js";
import type { AllocationReply, TicketAnswered, TicketOpen, Wake } from "../../protocol/messages/index.js";
import type { TicketData } from "../../protocol/records/index.js";
import { behaviourOf } from "../behaviour.js";
import { DEFER_REPLY, put, remove, send, type Effect, type Effects } from "../effects.js";
import type { Delivered, Env, Got } from "../env.js";
import { answerNames, ASKERS_MAX, keptForMs, pack, pastDeadline, remember, unallocated } from "../pool/answers.js";

type Event = Delivered<TicketOpen | TicketAnswered | Wake>;
type Answered = Got<"ticket.answered">;

const { on, withEnv, perform } = behaviourOf<TicketData, Event>();

/** With several pools to watch, a waiting ticket queues at its first choice for this long, then tries the others. */
const ROUND_MS = 1000;
/** A pool that is missing or closing lets nobody queue, so without this a waiting ticket would spin. */
const REST_MS = 250;
const REFUSALS_SHOWN_MAX = 3;

const routeAddress = ({ self }: Env): Address<"Route"> => ({ ...self, kind: "Route" });
const isLate = ({ request }: TicketData, { now }: Env): boolean => (request.deadline ?? Infinity) <= now;
const hasAskedEveryPool = ({ attempt, stopCount }: TicketData): boolean => attempt >= stopCount;
const isCurrent = (ticket: TicketData, { uid, attempt }: Answered): boolean =>
  uid === ticket.uid && attempt === ticket.attempt;

function waitSecondsAt({ stopCount, attempt, waitUntil }: TicketData, now: number): number | undefined {
  const leftMs = waitUntil - now;
  if (leftMs <= 0) return undefined;
  if (stopCount === 1) return leftMs / 1000;
  return attempt >= stopCount && attempt % stopCount === 0 ? Math.min(leftMs, ROUND_MS) / 1000 : undefined;
}

function* askPool(ticket: TicketData, event: Event): Effects {
  const { uid, attempt, stopCount, request, shortLived } = ticket;
  const { env } = event;
  // The route is stored only once the first message has been handled.
  const stops = env.read(routeAddress(env))?.data.stops ?? (event.type === "ticket.open" ? event.stops : []);
  const stop = stops[attempt % stopCount];
  if (!stop) return;
  const selectors = stop.selectors.flatMap((position) => request.spec.selectors[position] ?? []);
  yield send(poolAddress(env.self.namespace, stop.pool), {
    type: "pool.allocate",
    request: {
      spec: { ...request.spec, selectors },
      requestId: request.requestId,
      deadline: request.deadline,
      waitSeconds: waitSecondsAt(ticket, env.now),
    },
    shortLived,
    ticket: { uid, attempt },
  });
}

/** The first body stands; a retry brings a new place to answer, and its own deadline. */
function joinCaller(ticket: TicketData, { request, env }: Got<"ticket.open">): Partial<TicketData> {
  return {
    request: { ...ticket.request, deadline: request.deadline },
    replies: [...ticket.replies, ...(env.replyTo ? [env.replyTo] : [])].slice(-ASKERS_MAX),
    waitUntil: Math.max(ticket.waitUntil, env.now + (request.waitSeconds ?? 0) * 1000),
  };
}

function moveOn({ attempt, stopCount, refusals }: TicketData, { reply }: Answered): Partial<TicketData> {
  const earlier = attempt % stopCount === 0 ? [] : refusals;
  const reason = isFailure(reply) ? reply.error.message : (reply.reason ?? "no server");
  return { attempt: attempt + 1, refusals: [...earlier, reason].slice(0, REFUSALS_SHOWN_MAX) };
}

function tellCallers({ replies }: TicketData, reply: AllocationReply): Effect[] {
  return replies.map((route) => ({ type: "answer", route, reply }));
}

function* rememberGrant({ shortLived }: TicketData, { reply, env }: Answered): Effects {
  const name = answerNames.acrossFleets(env.self.name);
  if (!isFailure(reply)) yield remember(name, pack(reply), keptForMs(shortLived, env));
}

function refusalOf(ticket: TicketData, env: Env): AllocationReply {
  if (isLate(ticket, env) && !hasAskedEveryPool(ticket)) return pastDeadline(env);
  const others = ticket.stopCount - ticket.refusals.length;
  if (ticket.stopCount === 0)
    return unallocated(`no fleet or server in namespace "${env.self.namespace}" can match the selectors`);
  return unallocated(ticket.refusals.join("; ") + (others > 0 ? `; and ${others} more refused` : ""));
}

const join = ["joinCaller", "deferReply"] as const;

/** A ticket never leaves a pool that has not answered: that pool may yet grant, and two grants would be two servers. */
export const ticketChart = setup({
  types: { context: {} as TicketData, events: {} as Event, input: {} as TicketData },
  guards: {
    hasNowhereToAsk: ({ context }) => context.stopCount === 0,
    wasGranted: on("ticket.answered", (ticket, { uid, reply }) => {
      return uid === ticket.uid && !isFailure(reply) && reply.state === "Allocated";
    }),
    poolWasBusyOrLate: on("ticket.answered", (ticket, answered) => {
      const { reply } = answered;
      return (
        isCurrent(ticket, answered) &&
        (isFailure(reply) || (reply.clusterTime !== undefined && !hasAskedEveryPool(ticket)))
      );
    }),
    wasRefused: on("ticket.answered", isCurrent),
    roundWasTooQuick: withEnv(
      ({ attempt, stopCount, restsUntil = 0 }, { now }) => attempt % stopCount === 0 && now < restsUntil,
    ),
    hasMoreToTry: withEnv((ticket, env) => {
      return !isLate(ticket, env) && (ticket.attempt % ticket.stopCount !== 0 || env.now < ticket.waitUntil);
    }),
  },
  actions: {
    joinCaller: assign(on("ticket.open", joinCaller)),
    noteWait: assign(withEnv((ticket, { now }) => (waitSecondsAt(ticket, now) ? { restsUntil: now + REST_MS } : {}))),
    moveOn: assign(on("ticket.answered", moveOn)),

    deferReply: perform(() => DEFER_REPLY),
    storeRoute: perform(on("ticket.open", (_ticket, { stops, env }) => put(routeAddress(env), { stops }))),
    dropRoute: perform(({ event }) => remove(routeAddress(event.env))),
    askPool: perform(({ context, event }) => askPool(context, event)),
    rememberGrant: perform(on("ticket.answered", rememberGrant)),
    passAnswerOn: perform(on("ticket.answered", (ticket, { reply }) => tellCallers(ticket, reply))),
    refuse: perform(withEnv((ticket, env) => tellCallers(ticket, refusalOf(ticket, env)))),
  },
}).createMachine({
  id: "Ticket",
  context: ({ input }) => input,
  initial: "Opening",
  on: { restored: {} },
  states: {
    Opening: {
      on: {
        "ticket.open": [
          { guard: "hasNowhereToAsk", target: "Refused", actions: [...join, "refuse"] },
          { target: "Asking", actions: [...join, "storeRoute"] },
        ],
      },
    },
    Asking: {
      entry: ["noteWait", "askPool"],
      on: {
        "ticket.open": { actions: [...join, "askPool"] },
        restored: { actions: "askPool" },
        resend: { actions: "askPool" },
        "ticket.answered": [
          { guard: "wasGranted", target: "Granted", actions: ["rememberGrant", "passAnswerOn"] },
          { guard: "poolWasBusyOrLate", target: "Refused", actions: "passAnswerOn" },
          { guard: "wasRefused", target: "Choosing", actions: "moveOn" },
        ],
      },
    },
    Choosing: {
      always: [
        { guard: "roundWasTooQuick", target: "Resting" },
        { guard: "hasMoreToTry", target: "Asking" },
        { target: "Refused", actions: "refuse" },
      ],
    },
    Resting: { on: { "ticket.open": { actions: join }, deadline: "Choosing" } },
    Granted: { type: "final", entry: "dropRoute" },
    Refused: { type: "final", entry: "dropRoute" },
  },
});
