import type { TicketOpen } from "../../protocol/messages/index.js";
import type { ActorDefinition } from "../definition.js";
import { DEFER_REPLY, type Effect } from "../effects.js";
import type { Env } from "../env.js";
import { TOO_MANY_ANSWERS, TOO_MANY_UNANSWERED } from "../pool/answers.js";
import { answerFromMemory, tellFromMemory } from "../pool/claims.js";
import { ticketChart } from "./chart.js";
import { dropDebt } from "./clusters.js";
import { answerName, withdrawClaim } from "./search.js";

/** What a request gets without a search: its earlier answer, or "busy". */
function answerAtOnce({ request }: TicketOpen, env: Env): Effect[] | undefined {
  const repeat = answerFromMemory(answerName(env), request, env);
  if (repeat) return tellFromMemory(request, repeat, env);
  if (env.canRemember() && env.canHold("Ticket")) return undefined;
  const reply = env.canRemember() ? TOO_MANY_UNANSWERED : TOO_MANY_ANSWERS;
  return env.replyTo ? [DEFER_REPLY, { type: "answer", route: env.replyTo, reply }] : [];
}

export const ticketActor: ActorDefinition<"Ticket"> = {
  kind: "Ticket",
  machine: ticketChart,
  create(message, env) {
    if (message.type !== "ticket.open" || answerAtOnce(message, env)) return undefined;
    const { request, stops, clusters, shortLived } = message;
    const { now } = env;
    return {
      uid: env.newUid(),
      request,
      shortLived,
      stopCount: (clusters?.stops ?? stops).length,
      replies: [],
      waitUntil: now,
      attempt: 0,
      refusals: [],
      ...(clusters && { acrossClusters: { fleet: clusters.fleet, skipped: clusters.skipped } }),
    };
  },
  absent(message, env) {
    if (message.type === "loan.withdraw") return withdrawClaim(undefined, { ...message, env });
    if (message.type === "ticket.settled") return dropDebt({ ...message, env });
    return (message.type === "ticket.open" && answerAtOnce(message, env)) || [];
  },
  deadline({ restsUntil, acrossClusters }, state) {
    if (state === "AskingCluster") return acrossClusters?.silentAt;
    return state === "Resting" ? restsUntil : undefined;
  },
  unacknowledged: ({ attempt }, state) => (state === "Asking" ? attempt : undefined),
  // A pool where the ticket waits stays silent for long.
  resendBackOff: { firstMs: 500, maxMs: 4000 },
};
