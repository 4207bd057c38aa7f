/** From a request's query to a filter of matches. */
import {
  FLEET_LABEL,
  MATCH_OUTCOMES,
  matchesFields,
  matchesLabelQuery,
  parseDuration,
  shown,
  type Match,
  type MatchOutcome,
} from "../../../protocol/resources/index.js";
import { shownTo, type Call } from "../api/call.js";
import { selectorsOf } from "../api/collection.js";
import { badRequest } from "../http/status.js";
import type { MatchFilter } from "./matches.js";

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** The parameter is a time, or a duration before now by the gateway's clock. */
export function timeOf(query: URLSearchParams, name: string): number | undefined {
  const text = query.get(name);
  if (!text) return undefined;
  const [, days] = /^(\d{1,5})d$/.exec(text) ?? [];
  const agoMs = parseDuration(days ? `${24 * Number(days)}h` : text) ?? -1;
  const time = RFC_3339.test(text) ? Date.parse(text) : agoMs < 0 ? NaN : Date.now() - agoMs;
  if (!Number.isNaN(time)) return time;
  throw badRequest(
    `${name} is ${shown(text)}: use a duration such as 90m, 24h or 7d, or a time such as 2030-01-31T18:00:00Z`,
  );
}

export function outcomeOf(text: string | undefined): MatchOutcome | undefined {
  const outcome = MATCH_OUTCOMES.find((each) => each.toLowerCase() === text?.toLowerCase());
  if (text && !outcome) throw badRequest(`outcome is ${shown(text)}: use one of ${MATCH_OUTCOMES.join(", ")}`);
  return outcome;
}

/** What a selector says of the name, the fleet or the outcome goes to the index too. */
export function matchFilterOf(call: Call): MatchFilter {
  const { query } = call;
  const { labelText, labels, fields, wanted } = selectorsOf(call);
  // A selector matches what its caller is shown, or it would confirm a guess at the rest.
  const accepts = (match: Match): boolean => {
    const visible = shownTo(call, match);
    return matchesLabelQuery(labels, visible.metadata.labels) && matchesFields(fields, visible);
  };
  return {
    namespace: call.namespace || wanted("metadata.namespace"),
    name: call.name || wanted("metadata.name"),
    fleet: query.get("fleet") || wanted("status.fleet") || labels.matchLabels?.[FLEET_LABEL],
    outcome: outcomeOf(query.get("outcome") || wanted("status.outcome")),
    since: timeOf(query, "since"),
    requestId: query.get("requestId") || undefined,
    accepts: labelText || fields.length > 0 ? accepts : undefined,
  };
}
