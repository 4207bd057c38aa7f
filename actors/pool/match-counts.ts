/**
 * How a pool's matches have ended. The counts are a record of their own, written in the turn that ends a match: a
 * set's record holds its template, which is too much to write again for every match.
 */
import type { Address } from "../../protocol/addresses.js";
import type { RevisionMatches } from "../../protocol/messages/index.js";
import type { GameServerData, MatchCountsData, OutcomeCounts, SetMatchCounts } from "../../protocol/records/index.js";
import type { EndOutcome } from "../../protocol/views/match.js";
import { put, remove, send, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";

const NONE: MatchCountsData = { outcomes: {}, sets: [] };

function addressIn({ self: { kind, namespace, name, pool = "" } }: Env): Address<"MatchCounts"> {
  const own = kind === "Pool" ? name : pool;
  return { kind: "MatchCounts", namespace, name: own, pool: own };
}

const plusOne = (counts: OutcomeCounts, outcome: EndOutcome): OutcomeCounts => ({
  ...counts,
  [outcome]: (counts[outcome] ?? 0) + 1,
});

/** False once its set has begun another release, and for a set that no analysis can ask about any more. */
function isInUse({ set: name, releasedAt }: SetMatchCounts, { inventory }: Env): boolean {
  const set = inventory.sets.get(name);
  const data = set?.record?.data;
  return set !== undefined && data?.releasedAt === releasedAt && (set.size > 0 || data?.routing?.ready !== "nobody");
}

/** For a server whose match is ending. */
export function countMatchEnd({ set, match }: GameServerData, outcome: EndOutcome, env: Env): Effect {
  const address = addressIn(env);
  const before = env.read(address)?.data ?? NONE;
  let sets = before.sets.filter((counts) => isInUse(counts, env));
  const { routing, releasedAt } = env.inventory.sets.get(set ?? "")?.record?.data ?? {};
  // A match of an earlier try is one that happened to last: to count it would flatter the build.
  if (set !== undefined && routing && match && match.startedAt >= (releasedAt ?? 0)) {
    const outcomes = plusOne(sets.find((counts) => counts.set === set)?.outcomes ?? {}, outcome);
    sets = [...sets.filter((counts) => counts.set !== set), { set, releasedAt, outcomes }];
  }
  return put(address, { outcomes: plusOne(before.outcomes, outcome), sets });
}

/** Both sets are read in one turn, so no match is both running and ended, or neither. */
export function* tellMatchCounts({ id, sets, env }: Got<"pool.countMatches">): Effects {
  const counts = env.read(addressIn(env))?.data ?? NONE;
  const matchesOf = (set: string): RevisionMatches => ({
    running: env.inventory.sets.get(set)?.groups.allocated.size ?? 0,
    outcomes: counts.sets.find((each) => each.set === set && isInUse(each, env))?.outcomes ?? {},
  });
  if (typeof env.sender === "string") return;
  const [current, stable] = [matchesOf(sets.current), matchesOf(sets.stable)];
  yield send(env.sender, { type: "analysis.matchesCounted", id, current, stable });
}

export function forgetMatchCounts(env: Env): Effects {
  return env.read(addressIn(env)) ? [remove(addressIn(env))] : [];
}
