import { assign, setup } from "xstate";
import { poolAddress, type Address } from "../../protocol/addresses.js";
import { isFailure } from "../../protocol/errors.js";
import type { AllocationReply, TicketAnswered, TicketOpen, Wake } from "../../protocol/messages/index.js";
import type { TicketData } from "../../protocol/records/index.js";
import { given } from "../given.js";
import { answerNames, ASKERS_MAX, keptForMs, PAST_DEADLINE, remember, unallocated } from "../pool/answers.js";
import type { Got, InShard, ShardTurn } from "../shard-turn.js";
import type { Turn } from "../turn.js";

type Event = InShard<TicketOpen | TicketAnswered | Wake>;
type Answered = Got<"ticket.answered">;

/** Asking again costs a write, and a pool where the ticket waits stays silent for long, so the pauses grow. */
const ASK_AGAIN_MS = { first: 500, most: 4000 };
/** With several pools to watch, a waiting ticket queues at its first choice for this long, then tries the others. */
const ROUND_MS = 1000;
/** A pool that is missing or closing lets nobody queue, so without this a waiting ticket would spin. */
const REST_MS = 250;
const REFUSALS_SHOWN_MAX = 3;

export const routeAddress = ({ self }: Turn): Address<"Route"> => ({ ...self, kind: "Route" });
const isLate = ({ request }: TicketData, { now }: ShardTurn): boolean => (request.deadline ?? Infinity) <= now;
const isCurrent = (ticket: TicketData, { uid, attempt }: Answered): boolean =>
  uid === ticket.uid && attempt === ticket.attempt;

function waitSecondsAt({ stopCount, attempt, waitUntil }: TicketData, now: number): number | undefined {
  const leftMs = waitUntil - now;
  if (leftMs <= 0) return undefined;
  if (stopCount === 1) return leftMs / 1000;
  return attempt >= stopCount && attempt % stopCount === 0 ? Math.min(leftMs, ROUND_MS) / 1000 : undefined;
}

function askPool(ticket: TicketData, { turn }: Event): Partial<TicketData> {
  const { uid, attempt, sent, stopCount, request, shortLived } = ticket;
  const stop = turn.read(routeAddress(turn))?.data.stops[attempt % stopCount];
  if (stop) {
    const selectors = stop.selectors.flatMap((position) => request.spec.selectors[position] ?? []);
    turn.send(poolAddress(turn.self.namespace, stop.pool), {
      type: "pool.allocate",
      request: {
        spec: { ...request.spec, selectors },
        deadline: request.deadline,
        waitSeconds: waitSecondsAt(ticket, turn.now),
      },
      shortLived,
      ticket: { uid, attempt, sentAt: turn.now },
    });
  }
  const beginsWait = sent === 0 && waitSecondsAt(ticket, turn.now) !== undefined;
  return {
    restsUntil: beginsWait ? turn.now + REST_MS : ticket.restsUntil,
    sent: sent + 1,
    wakeAt: turn.now + Math.min(ASK_AGAIN_MS.first * 2 ** sent, ASK_AGAIN_MS.most),
  };
}

/** The first body stands; a retry brings a new place to answer, and its own deadline. */
function joinCaller(ticket: TicketData, { request, turn }: Got<"ticket.open">): Partial<TicketData> {
  const route = turn.deferReply();
  return {
    request: { ...ticket.request, deadline: request.deadline },
    replies: [...ticket.replies, ...(route ? [route] : [])].slice(-ASKERS_MAX),
    waitUntil: Math.max(ticket.waitUntil, turn.now + (request.waitSeconds ?? 0) * 1000),
  };
}

function moveOn({ attempt, stopCount, refusals }: TicketData, { reply }: Answered): Partial<TicketData> {
  const earlier = attempt % stopCount === 0 ? [] : refusals;
  const reason = isFailure(reply) ? reply.error.message : (reply.reason ?? "no server");
  return { attempt: attempt + 1, sent: 0, refusals: [...earlier, reason].slice(0, REFUSALS_SHOWN_MAX) };
}

function tellCallers({ replies }: TicketData, reply: AllocationReply, turn: ShardTurn): void {
  for (const route of replies) turn.answer(route, reply);
}

function refusalOf(ticket: TicketData, turn: ShardTurn): AllocationReply {
  if (isLate(ticket, turn)) return PAST_DEADLINE;
  const others = ticket.stopCount - ticket.refusals.length;
  if (ticket.stopCount === 0)
    return unallocated(`no fleet or server in namespace "${turn.self.namespace}" can match the selectors`);
  return unallocated(ticket.refusals.join("; ") + (others > 0 ? `; and ${others} more refused` : ""));
}

/** A ticket never leaves a pool that has not answered: that pool may yet grant, and two grants would be two servers. */
export const ticketChart = setup({
  types: { context: {} as TicketData, events: {} as Event, input: {} as TicketData },
  guards: {
    hasNowhereToAsk: ({ context }) => context.stopCount === 0,
    wasGranted: given(
      (ticket: TicketData, answered: Answered) =>
        answered.uid === ticket.uid && !isFailure(answered.reply) && answered.reply.state === "Allocated",
    ),
    poolWasBusy: given(
      (ticket: TicketData, answered: Answered) => isCurrent(ticket, answered) && isFailure(answered.reply),
    ),
    wasRefused: given(isCurrent),
    roundWasTooQuick: ({ context: { attempt, stopCount, restsUntil = 0 }, event }) =>
      attempt % stopCount === 0 && event.turn.now < restsUntil,
    hasMoreToTry: ({ context, event: { turn } }) =>
      !isLate(context, turn) && (context.attempt % context.stopCount !== 0 || turn.now < context.waitUntil),
  },
  actions: {
    joinCaller: assign(given(joinCaller)),
    askPool: assign(given(askPool)),
    rest: assign({ wakeAt: ({ context }) => context.restsUntil ?? 0 }),
    moveOn: assign(given(moveOn)),
    rememberGrant: given(({ shortLived }: TicketData, { reply, turn }: Answered) => {
      if (!isFailure(reply))
        remember(answerNames.acrossFleets(turn.self.name), reply, keptForMs(shortLived, turn), turn);
    }),
    dropRoute: ({ event: { turn } }) => turn.remove(routeAddress(turn)),
    passAnswerOn: given((ticket: TicketData, { reply, turn }: Answered) => tellCallers(ticket, reply, turn)),
    refuse: ({ context, event: { turn } }) => tellCallers(context, refusalOf(context, turn), turn),
  },
}).createMachine({
  id: "Ticket",
  context: ({ input }) => input,
  initial: "Opening",
  states: {
    Opening: {
      on: {
        "ticket.open": [
          { guard: "hasNowhereToAsk", target: "Refused", actions: ["joinCaller", "refuse"] },
          { target: "Asking", actions: "joinCaller" },
        ],
      },
    },
    Asking: {
      entry: "askPool",
      on: {
        "ticket.open": { actions: ["joinCaller", "askPool"] },
        restored: { actions: "askPool" },
        deadline: { actions: "askPool" },
        "ticket.answered": [
          { guard: "wasGranted", target: "Granted", actions: ["rememberGrant", "passAnswerOn"] },
          { guard: "poolWasBusy", target: "Refused", actions: "passAnswerOn" },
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
    Resting: { entry: "rest", on: { "ticket.open": { actions: "joinCaller" }, deadline: "Choosing" } },
    Granted: { type: "final", entry: "dropRoute" },
    Refused: { type: "final", entry: "dropRoute" },
  },
});
