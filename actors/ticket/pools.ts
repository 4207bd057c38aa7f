/** A Ticket whose stops are pools. */
import { poolAddress } from "../../protocol/addresses.js";
import { isFailure } from "../../protocol/errors.js";
import type { TicketData } from "../../protocol/records/index.js";
import type { AllocationSpec } from "../../protocol/resources/index.js";
import { send, type Effects } from "../effects.js";
import type { Got } from "../env.js";
import { keptForMs, pack, remember } from "../pool/answers.js";
import { answerName, ROUND_MS, routeOf, type TicketEvent } from "./search.js";

type Answered = Got<"ticket.answered">;

export const isCurrent = (ticket: TicketData, { uid, attempt }: Answered): boolean =>
  uid === ticket.uid && attempt === ticket.attempt;

export function waitSecondsAt({ stopCount, attempt, waitUntil }: TicketData, now: number): number | undefined {
  const leftMs = waitUntil - now;
  if (leftMs <= 0) return undefined;
  if (stopCount === 1) return leftMs / 1000;
  return attempt >= stopCount && attempt % stopCount === 0 ? Math.min(leftMs, ROUND_MS) / 1000 : undefined;
}

export function* askPool(ticket: TicketData, event: TicketEvent): Effects {
  const { uid, attempt, stopCount, request, shortLived } = ticket;
  const { env } = event;
  const stop = routeOf(event).stops[attempt % stopCount];
  if (!stop) return;
  const selectors = stop.selectors.flatMap((position) => request.spec.selectors[position] ?? []);
  const spec: AllocationSpec = { ...request.spec, selectors };
  if (stop.region !== undefined) spec.regions = { order: [stop.region], isOfCluster: spec.regions?.isOfCluster };
  const { requestId, deadline, claim } = request;
  yield send(poolAddress(env.self.namespace, stop.pool), {
    type: "pool.allocate",
    request: { spec, requestId, deadline, waitSeconds: waitSecondsAt(ticket, env.now), ...(claim && { claim }) },
    shortLived,
    ticket: { uid, attempt },
  });
}

export function* rememberGrant({ shortLived, request: { claim } }: TicketData, { reply, env }: Answered): Effects {
  if (!isFailure(reply))
    yield remember(answerName(env), pack(claim ? { ...reply, claim } : reply), keptForMs(shortLived, env));
}
