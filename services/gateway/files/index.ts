/** What hosts ask of a gateway about their logs and files. NATS has authenticated the host's name. */
import { randomUUID } from "node:crypto";
import { failure, type Failure } from "../../../protocol/errors.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import { spoolRequestSchema, type AddressReply, type SpoolRequest } from "../../../protocol/messages/host-files.js";
import { nameError } from "../../../protocol/resources/labels.js";
import { hostOfSubject, hostTopics, subjects } from "../../../protocol/subjects.js";
import { answer } from "../../lib/bus/index.js";
import { KEEP_DAYS } from "../../lib/history/index.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { expireFiles } from "./expiry.js";
import { keyOf } from "./keys.js";

const QUEUE = "gateways";
const NO_STORE =
  "this server has no --store, so logs and collected files stay on their host, for 24 hours at most, and are lost with it";

async function amend(
  { model, history, actors }: GatewayContext,
  host: string,
  { server: { namespace }, match: name, files, message }: Extract<SpoolRequest, { type: "report" }>,
): Promise<object> {
  await model.sync();
  const { nodeName } = (await history.matches.require(namespace, name)).status;
  if (nodeName !== host) return failure("Forbidden", `the host "${host}" has not run that match`);
  const entry = { type: "files", id: randomUUID(), namespace, name, files, message } as const;
  // One match's entries go to one shard, which keeps their order.
  return actors.ask({ kind: "Namespace", namespace, name }, { type: "history.add", entries: [entry] });
}

async function serveHost(context: GatewayContext, host: string, body: unknown): Promise<AddressReply | Failure> {
  const { data: request } = spoolRequestSchema.safeParse(body);
  if (!request || nameError(host))
    return failure("Invalid", "the request must name a server, and an object or a match");
  const { server, match } = request;
  const record = context.model.get("GameServer", server.namespace, server.name)?.data;
  const isOfAnother = record?.meta.uid === server.uid && record.host !== undefined && record.host !== host;
  if (isOfAnother || (match !== undefined && parseMatchName(match)?.server !== server.name))
    return failure("Forbidden", `the host "${host}" has not run that server`);
  if (request.type === "report") return amend(context, host, request);
  return { url: await context.store?.uploadAddress(keyOf(host, request, request.object), request.bytes) };
}

export function startFiles(context: GatewayContext): GatewayModule {
  const { nats, store, options, log, stopping } = context;
  if (store) void expireFiles(store, options.keepDays ?? KEEP_DAYS.matches, log, stopping);
  else log.warn(NO_STORE);
  const subject = subjects.fromAnyHost(hostTopics.files);
  return { stop: answer(nats, subject, (body, from) => serveHost(context, hostOfSubject(from), body), QUEUE) };
}
