/**
 * Requests that a Ticket forwards, and may take back. Whoever remembers their id, a pool or a Ticket, also notes who
 * else was given the same grant, and who has withdrawn. So it alone can tell that nobody holds a grant.
 */
import type { LoansWithdrawn } from "../../protocol/messages/index.js";
import type { Failure } from "../../protocol/errors.js";
import { DEBT_KEPT_MS, type LoanNote } from "../../protocol/records/index.js";
import type { AllocationRequest, AllocationStatus } from "../../protocol/resources/index.js";
import { DEFER_REPLY, type Effect } from "../effects.js";
import type { Env } from "../env.js";
import {
  answerNames,
  isUnheld,
  isWithdrawn,
  pack,
  recall,
  remember,
  rememberRefusal,
  TOO_MANY_ANSWERS,
  unallocated,
} from "./answers.js";

/** Notes are rare, so they can outlast the grant's answer, and any debt. */
function note(name: string, value: LoanNote, env: Env): Effect {
  return remember(name, pack(value), Math.max(2 * DEBT_KEPT_MS, env.rememberMs));
}

/** Whatever is granted for the claim `owner` goes to this request too. */
export function share(name: string, owner: string | undefined, { claim = "" }: AllocationRequest, env: Env): Effect[] {
  if (owner === undefined || owner === claim) return [];
  const isNoted = recall(name, env)?.notes.some(
    (each) => "shared" in each && each.shared === owner && (each.by === claim || each.by === ""),
  );
  return isNoted ? [] : [note(name, { shared: owner, by: claim }, env)];
}

export interface Repeat {
  reply: AllocationStatus;
  notes: Effect[];
}

/** The answer to a request that must take no server, since its id has one or its claim is spent. */
export function answerFromMemory(name: string, request: AllocationRequest, env: Env): Repeat | undefined {
  const { claim, recallOnly } = request;
  const known = recall(name, env);
  if (claim !== undefined) {
    const isSpent = isWithdrawn(claim, known?.notes ?? []) || env.recall(answerNames.ofClaim(name, claim)).length > 0;
    if (isSpent) return { reply: unallocated("this attempt has been refused or withdrawn"), notes: [] };
  }
  if (known?.status) return { reply: known.status, notes: share(name, known.claim, request, env) };
  if (!recallOnly) return undefined;
  return { reply: unallocated("the id has no server"), notes: claim ? [rememberRefusal(name, claim)] : [] };
}

/** A question about an earlier grant is not counted as an allocation. */
export function tellFromMemory({ recallOnly }: AllocationRequest, { reply, notes }: Repeat, env: Env): Effect[] {
  const { replyTo: route } = env;
  if (!route) return [];
  return [
    DEFER_REPLY,
    ...notes,
    recallOnly ? { type: "respond", route, body: reply } : { type: "answer", route, reply },
  ];
}

export interface Withdrawal {
  reply: LoansWithdrawn | Failure;
  notes: Effect[];
}

export function planWithdrawal(name: string, claim: string, env: Env): Withdrawal {
  const earlier = recall(name, env)?.notes ?? [];
  const isNew = !isWithdrawn(claim, earlier);
  if (isNew && !env.canRemember()) return { reply: TOO_MANY_ANSWERS, notes: [] };
  const notes = [...earlier, { withdrawn: claim }];
  const owners = [claim, ...earlier.flatMap((each) => ("shared" in each && each.by === claim ? each.shared : []))];
  return {
    reply: { unheld: owners.filter((owner) => isUnheld(owner, notes)) },
    notes: isNew ? [note(name, { withdrawn: claim }, env)] : [],
  };
}

/** Whether nobody wants a server for this request any more. */
export function abandons({ reply }: Withdrawal, { claim }: AllocationRequest): boolean {
  return claim !== undefined && "unheld" in reply && reply.unheld.includes(claim);
}

export function tellWithdrawal({ reply, notes }: Withdrawal, { replyTo: route }: Env): Effect[] {
  return route ? [DEFER_REPLY, ...notes, { type: "respond", route, body: reply }] : notes;
}
