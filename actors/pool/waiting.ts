/** Requests that wait for a server. */
import type { AllocationReply } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { remove, reviewAt, type Effect, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { wouldOutgrow } from "../game-server/changes.js";
import { refuseTo, unallocated } from "./answers.js";
import { chooseServer } from "./choose.js";
import type { Waiter } from "./inventory/wait-queue.js";
import { explainMiss } from "./misses.js";
import { handOver, overfull, type Decision } from "./requests.js";

/** How long past its own wait a request stays for a host that is alive but has not said what it runs. */
const SYNC_WAIT_MS = 10_000;
const EXPIRIES_PER_TURN = 100;

export type WaiterDecision = Decision & { waiter?: Waiter };

/** Decides on the first waiting request that need wait no longer. The shard asks whenever a server has changed. */
export function decideOnWaiting(pool: PoolData, env: Env): WaiterDecision {
  for (const waiter of env.inventory.waiting.heads()) {
    const { request, expiresAt } = waiter.data;
    // After a long outage its caller has surely gone.
    if (Math.min(request.deadline ?? Infinity, expiresAt + SYNC_WAIT_MS) <= env.now)
      return { outcome: "refuse", waiter, reply: unallocated("no server came free in time") };
    const { server, credit } = chooseServer(pool, request.spec, env);
    if (server && wouldOutgrow(server.data, request.spec, env)) return { ...overfull(server), waiter };
    if (server) return { outcome: "grant", waiter, server, credit };
  }
  return { outcome: "wait" };
}

export function grantToWaiter({ waiter, server }: WaiterDecision): Effects {
  return waiter && server ? [remove(waiter), ...handOver(server, waiter.data)] : [];
}

function endWait(waiter: Waiter, reply: AllocationReply): Effect[] {
  return [remove(waiter), ...refuseTo(waiter.data.askers, waiter.data.answerName, reply)];
}

export function refuseWaiter({ waiter, reply }: WaiterDecision): Effects {
  return waiter && reply ? endWait(waiter, reply) : [];
}

/** `pool` is absent once the fleet takes no allocations, which ends every wait. */
export function* expireWaits(pool: PoolData | undefined, env: Env): Effects {
  const due: Waiter[] = [];
  let next = Infinity;
  for (const waiter of env.inventory.waiting) {
    const endsAt = pool ? Math.min(waiter.data.expiresAt, waiter.data.request.deadline ?? Infinity) : 0;
    if (endsAt <= env.now && due.length < EXPIRIES_PER_TURN) due.push(waiter);
    else next = Math.min(next, endsAt);
  }
  for (const waiter of due) {
    const { request, expiresAt } = waiter.data;
    const giveUpAt = Math.min(expiresAt + SYNC_WAIT_MS, request.deadline ?? Infinity);
    const choice = pool && env.now < giveUpAt ? chooseServer(pool, request.spec, env) : {};
    if (choice.server || choice.awaitsHost) next = Math.min(next, env.now + 100);
    else if (!pool) yield* endWait(waiter, unallocated(`fleet ${env.self.name} is being deleted`));
    else yield* endWait(waiter, unallocated(explainMiss(env.self.name, request.spec, env)));
  }
  if (next < Infinity) yield reviewAt(next);
}
