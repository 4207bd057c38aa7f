import type { OutcomesView } from "../../../protocol/console-history.js";
import { describeGap } from "../../../protocol/messages/index.js";
import type { OutcomeCounts } from "../../../protocol/records/index.js";
import type { MatchFilter, Matches } from "../history/matches.js";
import { timeOf } from "../history/query.js";
import { badRequest } from "../http/status.js";
import { textIn, type DataRequest } from "./data-request.js";
import { inTime } from "./history-request.js";
import { SharedReads } from "./shared-reads.js";

const COUNTED_MAX = 5000;
/** Kept for twenty times as long as it took, so that open pages take a small share of a gateway's time. */
const counts = new SharedReads<OutcomesView>((spentMs) => Math.min(60_000, Math.max(1000, 20 * spentMs)));

async function count(matches: Matches, filter: MatchFilter): Promise<OutcomesView> {
  const at = Date.now();
  const { items, next, gaps } = await matches.list({ ...filter, hasEnded: true }, COUNTED_MAX);
  const byRevision = new Map<number, OutcomeCounts>();
  for (const { revision, outcome } of items.map(({ status }) => status)) {
    if (outcome === "Running") continue;
    const outcomes = byRevision.get(revision ?? 0) ?? {};
    byRevision.set(revision ?? 0, { ...outcomes, [outcome]: (outcomes[outcome] ?? 0) + 1 });
  }
  const revisions = [...byRevision].map(([revision, outcomes]) => ({ revision, outcomes }));
  return {
    revisions: revisions.sort((left, right) => right.revision - left.revision),
    at,
    cut: next && { matches: items.length, from: new Date(next.place).toISOString() },
    gaps: gaps.map((gap) => describeGap(gap, "matches")),
  };
}

/** How a fleet's matches have ended, by revision. */
export async function readOutcomes(request: DataRequest): Promise<OutcomesView> {
  const { context, identity, query } = request;
  const [namespace, fleet] = [textIn(request, "namespace"), textIn(request, "fleet")];
  if (!namespace || !fleet) throw badRequest("namespace or fleet is missing: give both");
  context.authorize(identity, "list", "Match", namespace);
  const filter = { namespace, fleet, since: timeOf(query, "since") };
  const question = [namespace, fleet, query.get("since")];
  return inTime(counts.get(context, question, () => count(context.history.matches, filter)));
}
