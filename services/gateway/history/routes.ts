import { describeGap, endedRequestSchema } from "../../../protocol/messages/index.js";
import { authorizeCall, shownTo, wholeNumberOf, type Call } from "../api/call.js";
import { detailsOf } from "../api/errors.js";
import { formOf } from "../api/forms.js";
import { Slices } from "../api/streaming.js";
import { addWarning, closedSignal, sendJson } from "../http/messages.js";
import { ApiError } from "../http/status.js";
import { markOf, tokenOf } from "./mark.js";
import { matchFilterOf } from "./query.js";
import { parseRequest } from "./requests.js";

export const PAGE = { usual: 1000, max: 5000 };
/** No match can have this name. */
const ENDED = "ended";

async function serveEnded(call: Call): Promise<void> {
  const { context, namespace, query, response } = call;
  const [after, fleet] = [query.get("after") || undefined, query.get("fleet") || undefined];
  const request = parseRequest(endedRequestSchema, { after, fleet, waitSeconds: wholeNumberOf(query, "waitSeconds") });
  const page = await context.history.ended.read(namespace, request, closedSignal(response));
  // It may have been revoked during the wait.
  authorizeCall(call);
  sendJson(response, 200, shownTo(call, page));
}

export async function serveMatch(call: Call): Promise<void> {
  const { context, kind, namespace, name } = call;
  if (name === ENDED) return serveEnded(call);
  const match = await context.history.matches.get(namespace, name);
  if (match) return sendJson(call.response, 200, formOf(call).single(shownTo(call, match)));
  throw new ApiError(404, "NotFound", await context.history.matches.whyMissing(name), detailsOf(kind, name));
}

export async function serveMatches(call: Call): Promise<void> {
  const { context, query, response } = call;
  const [filter, form] = [matchFilterOf(call), formOf(call)];
  const limit = Math.min(wholeNumberOf(query, "limit") || PAGE.usual, PAGE.max);
  const page = await context.history.matches.list(filter, limit, markOf(query.get("continue")));
  const gaps = page.gaps.map((gap) => describeGap(gap, "matches"));
  for (const { message } of gaps) addWarning(response, message);

  response.writeHead(200, { "Content-Type": "application/json" });
  const slices = new Slices(response);
  const metadata = { resourceVersion: String(page.version), continue: tokenOf(page.next) };
  const head = { ...form.head, metadata, gaps: gaps.length > 0 ? gaps : undefined };
  slices.add(`${JSON.stringify(head).slice(0, -1)},"${form.itemsKey}":[`);
  for (const [index, match] of page.items.entries()) {
    if (slices.isDue()) await slices.flush();
    if (response.destroyed) return;
    slices.add(`${index > 0 ? "," : ""}${JSON.stringify(form.item(shownTo(call, match)))}`);
  }
  slices.add("]}\n");
  slices.end();
}
