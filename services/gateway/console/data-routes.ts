import type { IncomingMessage, ServerResponse } from "node:http";
import { CHARTS } from "../../../actors/charts.js";
import { describeChart } from "../../../actors/describe-chart.js";
import { getOwn } from "../../../protocol/resources/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import type { Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import { sendJson } from "../http/messages.js";
import { ApiError } from "../http/status.js";
import { packageVersion } from "../../lib/system/index.js";
import { listActors } from "./actor-list.js";
import { readAuditKinds, readAuditLog } from "./audit.js";
import { readCluster, readHandovers } from "./cluster.js";
import { readFleet, readOverview } from "./fleets.js";
import { readMatch, readMatches } from "./matches.js";
import { readOutcomes } from "./outcomes.js";
import { readRegions } from "./regions.js";
import { readHostsInUse, readServersInUse } from "./usage.js";
import type { DataRequest, Observers } from "./data-request.js";
import { identityOf, refuseOtherLinks, refuseOtherPages, signIn, signOut } from "./session.js";
import { API_ROOT, type Charts, type Session } from "../../../protocol/console.js";

const TOKEN_BYTES_MAX = 4096;
/** All of the API that a browser's cookie reaches: no Secret, and no write but a release's verbs. */
const RELAYED = /^\/apis\/[^/]+\/[^/]+\/(?:namespaces\/[^/]+\/)?[a-z]+\/[^/]+\/(?:inspect|why|log|rollout)$/;
/** And a match's collected files, which a browser saves and never shows. */
const DOWNLOADED = /^\/apis\/stadion\.dev\/[^/]+\/namespaces\/[^/]+\/matches\/[^/]+\/file$/;

function sessionOf({ name, role }: Identity): Session {
  return { name, role, version: packageVersion };
}

function readCharts(): Charts {
  return Object.fromEntries(Object.entries(CHARTS).map(([kind, machine]) => [kind, describeChart(machine)]));
}

function fromModel(
  read: (request: DataRequest) => object | Promise<object>,
): (request: DataRequest) => Promise<object> {
  return async (request) => {
    const { model } = request.context;
    // Without this, the page would show stale data as if it were current.
    if (!model.isConnected()) throw new ApiError(503, "ServiceUnavailable", "the gateway has no connection to NATS");
    await model.reach(0);
    return read(request);
  };
}

const READERS: Record<string, (request: DataRequest) => object | Promise<object>> = {
  "/session": ({ identity }) => sessionOf(identity),
  "/pulse": ({ pulse }) => pulse.read(),
  "/charts": readCharts,
  "/overview": fromModel(readOverview),
  "/fleet": fromModel(readFleet),
  "/cluster": fromModel(readCluster),
  "/handovers": fromModel(readHandovers),
  "/actors": fromModel(listActors),
  "/matches": fromModel(readMatches),
  "/match": fromModel(readMatch),
  "/outcomes": fromModel(readOutcomes),
  "/audit": fromModel(readAuditLog),
  "/audit-kinds": readAuditKinds,
  "/regions": fromModel(readRegions),
  "/usage/hosts": fromModel(readHostsInUse),
  "/usage/servers": fromModel(readServersInUse),
};

export async function serveData(
  context: GatewayContext,
  observers: Observers,
  request: IncomingMessage,
  response: ServerResponse,
  url: URL,
): Promise<void> {
  const path = url.pathname.slice(API_ROOT.length);
  response.setHeader("Cache-Control", "no-store");
  refuseOtherPages(request);
  if (path === "/session" && request.method === "POST") {
    const token = (await context.bodies.read(request, TOKEN_BYTES_MAX)).toString().trim();
    return sendJson(response, 200, sessionOf(await signIn(context, response, token)));
  }
  if (path === "/session" && request.method === "DELETE") {
    signOut(response);
    return sendJson(response, 200, {});
  }

  const identity = await identityOf(context, request);
  if (DOWNLOADED.test(path)) refuseOtherLinks(request);
  if (RELAYED.test(path) || DOWNLOADED.test(path))
    return context.serveApi(request, response, identity, new URL(path + url.search, url));
  const read = getOwn(READERS, path);
  if (!read) throw new ApiError(404, "NotFound", "the console has no such route");
  if (request.method !== "GET") throw new ApiError(405, "MethodNotAllowed", `${url.pathname} takes only GET`);
  sendJson(response, 200, withoutSecrets(await read({ context, identity, ...observers, query: url.searchParams })));
}
