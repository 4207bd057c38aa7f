/** Serves what hosts and servers use, to whoever may list them. */
import type { HostUsage, ServerUsage, UsageList } from "../../../protocol/usage.js";
import type { Identity } from "../access.js";
import type { GatewayContext, GatewayModule, Route } from "../context.js";
import { sendJson } from "../http/messages.js";
import { methodNotAllowed } from "../http/status.js";
import { readHostUsage, readServerUsage } from "./read-usage.js";

const PATH = /^\/apis\/stadion\.dev\/v1alpha1(?:\/usage\/(hosts)|(?:\/namespaces\/([^/]+))?\/usage\/gameservers)\/?$/;

export const isUsagePath = (path: string): boolean => PATH.test(path);

/** For a caller that the route has authenticated. */
export async function readUsage(
  context: GatewayContext,
  identity: Identity,
  { pathname, searchParams: query }: URL,
): Promise<UsageList<HostUsage | ServerUsage>> {
  const [, hosts, namespace] = PATH.exec(pathname) ?? [];
  const authorize = (): void => context.authorize(identity, "list", hosts ? "Host" : "GameServer", namespace ?? "");
  authorize();
  await context.model.sync();
  // Again, now that the model holds every revocation.
  authorize();
  const [name, fleet, host] = ["name", "fleet", "host"].map((key) => query.get(key) || undefined);
  const items = hosts ? readHostUsage(context, name) : readServerUsage(context, { namespace, name, fleet, host });
  return { items: await items };
}

export function startUsage(context: GatewayContext): GatewayModule {
  const handle: Route["handle"] = async (request, response, url) => {
    const identity = await context.authenticate(request);
    if (request.method !== "GET") throw methodNotAllowed("usage takes only GET");
    sendJson(response, 200, await readUsage(context, identity, url));
  };
  return { routes: [{ listeners: ["api"], path: isUsagePath, handle }] };
}
