import type { AllocationReply } from "../../protocol/messages/index.js";
import type { ActorDefinition } from "../definition.js";
import { answerNames, recall, TOO_MANY_ANSWERS, TOO_MANY_UNANSWERED } from "../pool/answers.js";
import type { ShardTurn } from "../shard-turn.js";
import { routeAddress, ticketChart } from "./chart.js";

/** What a request gets without a search: its earlier grant, or "busy". */
function answerAtOnce(turn: ShardTurn): AllocationReply | undefined {
  const remembered = recall(answerNames.acrossFleets(turn.self.name), turn)?.status;
  if (remembered) return remembered;
  if (!turn.canRemember()) return TOO_MANY_ANSWERS;
  return turn.canHold("Ticket") ? undefined : TOO_MANY_UNANSWERED;
}

export const ticketActor: ActorDefinition<"Ticket"> = {
  kind: "Ticket",
  machine: ticketChart,
  create(message, turn) {
    if (message.type !== "ticket.open" || answerAtOnce(turn as ShardTurn)) return undefined;
    const { request, stops, shortLived } = message;
    const { now } = turn;
    (turn as ShardTurn).put(routeAddress(turn), { stops });
    return {
      uid: turn.newUid(),
      request,
      shortLived,
      stopCount: stops.length,
      replies: [],
      waitUntil: now,
      attempt: 0,
      sent: 0,
      wakeAt: now,
      refusals: [],
    };
  },
  absent(message, turn) {
    const route = message.type === "ticket.open" ? turn.deferReply() : undefined;
    if (route) (turn as ShardTurn).answer(route, answerAtOnce(turn as ShardTurn));
    return true;
  },
  deadline: ({ wakeAt }) => wakeAt,
};
