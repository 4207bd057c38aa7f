/**
 * Allocations that may be given back. The match holds them, so they last exactly as long as it does: a give-back works
 * after the answer is forgotten, and finds nothing in a later match on the same server.
 */
import type { GameServerData, Loan, MatchData, Occupancy } from "../../protocol/records/index.js";
import { getOwn, type AllocationRequest } from "../../protocol/resources/index.js";
import { applyAllocationActions } from "./occupancy.js";

/** Older ones are dropped, and then count as received. */
export const LOANS_MAX = { count: 32, bytes: 8192 };

export const GIVEN_BACK = "its answer reached no caller, so the cluster that had asked for it gave it back";

function loanOf(claim: string, before: Occupancy, after: Occupancy, { spec }: AllocationRequest): Loan {
  const loan: Loan = { claim };
  for (const name of Object.keys(spec.counters ?? {})) {
    const added = (getOwn(after.counters, name)?.count ?? 0) - (getOwn(before.counters, name)?.count ?? 0);
    if (added !== 0) (loan.counts ??= []).push([name, added]);
  }
  for (const name of Object.keys(spec.lists ?? {})) {
    const [was, is] = [new Set(getOwn(before.lists, name)?.values), new Set(getOwn(after.lists, name)?.values)];
    for (const value of new Set([...was, ...is]))
      if (was.has(value) !== is.has(value)) (loan.values ??= []).push([name, value, is.has(value)]);
  }
  return JSON.stringify(loan).length <= LOANS_MAX.bytes / 2 ? loan : { claim };
}

/** A value that a later allocation names is that allocation's. */
function withoutValuesOf(loan: Loan, { spec }: AllocationRequest): Loan {
  const isNamed = (list: string, value: string): boolean => {
    const { addValues = [], deleteValues = [] } = getOwn(spec.lists, list) ?? {};
    return addValues.includes(value) || deleteValues.includes(value);
  };
  return loan.values ? { ...loan, values: loan.values.filter(([list, value]) => !isNamed(list, value)) } : loan;
}

export function loansAfter(
  match: MatchData,
  request: AllocationRequest,
  before: Occupancy,
  after: Occupancy,
): MatchData {
  if (request.claim === undefined && !(match.loans && request.spec.lists)) return match;
  const loans = (match.loans ?? []).map((loan) => withoutValuesOf(loan, request));
  if (request.claim !== undefined) loans.push(loanOf(request.claim, before, after, request));
  while (loans.length > LOANS_MAX.count || JSON.stringify(loans).length > LOANS_MAX.bytes) loans.shift();
  return { ...match, loans };
}

/** Whoever has written a counter may have freed the seat already, and a give-back must not free it twice. */
export function withoutCountsOf(match: MatchData | undefined, counters: string[]): MatchData | undefined {
  if (!match?.loans?.some(({ counts }) => counts?.some(([name]) => counters.includes(name)))) return match;
  const loans = match.loans.map((loan) => ({
    ...loan,
    counts: loan.counts?.filter(([name]) => !counters.includes(name)),
  }));
  return { ...match, loans };
}

export function findLoan({ match }: GameServerData, claim: string): Loan | undefined {
  return match?.loans?.find((loan) => loan.claim === claim);
}

/** Every other allocation of the match has been given back, so nobody plays in it. */
export function isLastHolder(data: GameServerData, claim: string): boolean {
  const { match, allocations } = data;
  if (!match || !findLoan(data, claim)) return false;
  return allocations - match.firstAllocation === (match.givenBack ?? 0);
}

/** Labels, annotations and capacities stay, since the game and later allocations may have acted on them. */
export function undoLoan(data: GameServerData, claim: string): Partial<GameServerData> {
  const { match } = data;
  const loan = findLoan(data, claim);
  if (!match || !loan) return {};
  const { counts = [], values = [] } = loan;
  const valuesOf = (name: string, wasAdded: boolean): string[] =>
    values.flatMap(([list, value, added]) => (list === name && added === wasAdded ? value : []));
  const { counters, lists } = applyAllocationActions(data, {
    counters: Object.fromEntries(
      counts.map(([name, added]) => [name, { action: added > 0 ? "Decrement" : "Increment", amount: Math.abs(added) }]),
    ),
    lists: Object.fromEntries(
      values.map(([name]) => [name, { deleteValues: valuesOf(name, true), addValues: valuesOf(name, false) }]),
    ),
  });
  const loans = match.loans?.filter((other) => other !== loan);
  return { counters, lists, match: { ...match, loans, givenBack: (match.givenBack ?? 0) + 1 } };
}
