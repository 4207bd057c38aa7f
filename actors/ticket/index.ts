import type { AllocationReply } from "../../protocol/messages/index.js";
import type { ActorDefinition } from "../definition.js";
import { answerNames, recall, TOO_MANY_ANSWERS, TOO_MANY_UNANSWERED } from "../pool/answers.js";
import { DEFER_REPLY } from "../effects.js";
import type { Env } from "../env.js";
import { ticketChart } from "./chart.js";

/** What a request gets without a search: its earlier grant, or "busy". */
function answerAtOnce(env: Env): AllocationReply | undefined {
  const remembered = recall(answerNames.acrossFleets(env.self.name), env)?.status;
  if (remembered) return remembered;
  if (!env.canRemember()) return TOO_MANY_ANSWERS;
  return env.canHold("Ticket") ? undefined : TOO_MANY_UNANSWERED;
}

export const ticketActor: ActorDefinition<"Ticket"> = {
  kind: "Ticket",
  machine: ticketChart,
  create(message, env) {
    if (message.type !== "ticket.open" || answerAtOnce(env)) return undefined;
    const { request, stops, shortLived } = message;
    const { now } = env;
    return {
      uid: env.newUid(),
      request,
      shortLived,
      stopCount: stops.length,
      replies: [],
      waitUntil: now,
      attempt: 0,
      refusals: [],
    };
  },
  absent(message, env) {
    const reply = message.type === "ticket.open" ? answerAtOnce(env) : undefined;
    return reply && env.replyTo ? [DEFER_REPLY, { type: "answer", route: env.replyTo, reply }] : [];
  },
  deadline: ({ restsUntil }, state) => (state === "Resting" ? restsUntil : undefined),
  unacknowledged: ({ attempt }, state) => (state === "Asking" ? attempt : undefined),
  // A pool where the ticket waits stays silent for long.
  resendBackOff: { firstMs: 500, maxMs: 4000 },
};
