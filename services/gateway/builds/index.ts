/** Builds in the store: people push them through a gateway, and hosts read them by a short-lived address. */
import { failure, type Failure } from "../../../protocol/errors.js";
import { buildRequestSchema, type BuildReply } from "../../../protocol/messages/host-requests.js";
import { hostOfSubject, hostTopics, subjects } from "../../../protocol/subjects.js";
import { answer } from "../../lib/bus/index.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { serverOnHost } from "../host-secrets.js";
import { buildKey } from "./keys.js";
import { pushRoute } from "./push.js";

const QUEUE = "gateways";

/** The host does not say which build, so it gets only that of its own server, from that server's namespace. */
async function addressFor(
  { model, store }: GatewayContext,
  host: string,
  body: unknown,
): Promise<BuildReply | Failure> {
  const { data: request } = buildRequestSchema.safeParse(body);
  if (!request) return failure("Invalid", "the request must name a server");
  await model.sync();
  const artifact = serverOnHost(model, host, request.server)?.spec.artifact;
  if (!artifact || artifact.url) return failure("Forbidden", `the host "${host}" runs no server that names it`);
  return { url: await store?.downloadAddress(buildKey(request.server.namespace, artifact.sha256)) };
}

export function startBuilds(context: GatewayContext): GatewayModule {
  const subject = subjects.fromAnyHost(hostTopics.builds);
  const stop = answer(context.nats, subject, (body, from) => addressFor(context, hostOfSubject(from), body), QUEUE);
  return { routes: [pushRoute(context)], stop };
}
