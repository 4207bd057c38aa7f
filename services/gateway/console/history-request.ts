/** What the console's routes for matches and for the audit log have in common. */
import { setTimeout as sleep } from "node:timers/promises";
import { shown } from "../../../protocol/resources/index.js";
import { markOf } from "../history/mark.js";
import type { Mark } from "../history/page.js";
import { timeOf } from "../history/query.js";
import { ApiError, badRequest } from "../http/status.js";
import { textIn, type DataRequest } from "./data-request.js";

export const HISTORY_ROWS = 50;
/** Less than a page waits, which would otherwise blame the gateway. */
const HISTORY_ANSWER_MS = 5000;

export async function inTime<Result>(reading: Promise<Result>): Promise<Result> {
  const answered = new AbortController();
  const late = sleep(HISTORY_ANSWER_MS, undefined, { signal: answered.signal }).then(() => {
    throw new ApiError(503, "ServiceUnavailable", `the history gave no answer within ${HISTORY_ANSWER_MS / 1000} s`);
  });
  return Promise.race([reading, late]).finally(() => answered.abort());
}

/** A list is ordered by time, so `until` is only another place at which to begin. */
export function spanIn(request: DataRequest): { since?: number; after?: Mark } {
  const [since, until] = [timeOf(request.query, "since"), timeOf(request.query, "until")];
  if (since !== undefined && until !== undefined && until < since)
    throw badRequest(`until is ${shown(textIn(request, "until"))}, which is before since: give a later time`);
  const start = until === undefined ? undefined : { place: until + 1, id: "" };
  return { since, after: markOf(request.query.get("page"), "page") ?? start };
}
