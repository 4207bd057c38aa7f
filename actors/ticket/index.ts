import type { ActorDefinition } from "../definition.js";
import { answerNames, recall, TOO_MANY_ANSWERS } from "../pool/answers.js";
import type { ShardTurn } from "../shard-turn.js";
import { ticketChart } from "./chart.js";

const rememberedBy = (turn: ShardTurn): unknown => recall(answerNames.acrossFleets(turn.self.name), turn)?.status;

export const ticketActor: ActorDefinition<"Ticket"> = {
  kind: "Ticket",
  machine: ticketChart,
  create(message, turn) {
    if (message.type !== "ticket.open" || rememberedBy(turn as ShardTurn) || !(turn as ShardTurn).canRemember())
      return undefined;
    const { request, stops, shortLived } = message;
    const { now } = turn;
    return {
      uid: turn.newUid(),
      request,
      shortLived,
      stops,
      replies: [],
      waitUntil: now,
      attempt: 0,
      wakeAt: now,
      refusals: [],
    };
  },
  absent(message, turn) {
    const route = message.type === "ticket.open" ? turn.deferReply() : undefined;
    if (route) (turn as ShardTurn).answer(route, rememberedBy(turn as ShardTurn) ?? TOO_MANY_ANSWERS);
    return true;
  },
  deadline: ({ wakeAt }) => wakeAt,
};
