import type { MatchesView, MatchRow, MatchView } from "../../../protocol/console-history.js";
import { describeGap } from "../../../protocol/messages/index.js";
import type { Match } from "../../../protocol/resources/index.js";
import { tokenOf } from "../history/mark.js";
import { outcomeOf } from "../history/query.js";
import { whyFilesAreRefused } from "../files/serve-file.js";
import { maySee, numberIn, textIn, type DataRequest } from "./data-request.js";
import { HISTORY_ROWS, inTime, spanIn } from "./history-request.js";

function rowOf({ metadata: { namespace = "", name }, status }: Match, requestId: string): MatchRow {
  const { outcome, message, fleet, revision, nodeName, startedAt, endedAt, allocations, requestIds, files } = status;
  const shown = { outcome, message, fleet, revision, nodeName, startedAt, endedAt, allocations };
  return { namespace, name, ...shown, requestId: requestId || requestIds[0], files: files?.length ?? 0 };
}

/** Without a namespace, it spans all that the caller may see. */
export async function readMatches(request: DataRequest): Promise<MatchesView> {
  const { context, identity } = request;
  const [only, ...others] = identity.namespaces ?? [];
  const namespace = textIn(request, "namespace") || (others.length === 0 ? only : undefined);
  if (namespace) context.authorize(identity, "list", "Match", namespace);
  const [fleet, requestId] = [textIn(request, "fleet"), textIn(request, "requestId")];
  const revision = numberIn(request, "revision", 0, Number.MAX_SAFE_INTEGER);
  const { since, after } = spanIn(request);
  const accepts = ({ metadata, status }: Match): boolean =>
    maySee(request, metadata.namespace ?? "") && (!revision || status.revision === revision);
  const filter = { namespace, fleet, requestId, since, accepts, outcome: outcomeOf(textIn(request, "outcome")) };
  const { items, gaps, next } = await inTime(context.history.matches.list(filter, HISTORY_ROWS, after));
  return {
    rows: items.map((match) => rowOf(match, requestId)),
    gaps: gaps.map((gap) => describeGap(gap, "matches")),
    older: tokenOf(next),
  };
}

export async function readMatch(request: DataRequest): Promise<MatchView> {
  const { context, identity } = request;
  const namespace = textIn(request, "namespace");
  context.authorize(identity, "get", "Match", namespace);
  const match = await inTime(context.history.matches.require(namespace, textIn(request, "name")));
  return { match, filesRefusal: whyFilesAreRefused(identity) };
}
