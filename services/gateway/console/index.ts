import type { IncomingMessage, ServerResponse } from "node:http";
import { decode } from "../../../protocol/codec.js";
import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsBus, systemClock, type Cancel } from "../../lib/bus/index.js";
import type { GatewayContext, GatewayModule, Route } from "../context.js";
import { ApiError } from "../http/status.js";
import { sendAsset } from "./assets.js";
import { serveData } from "./data-routes.js";
import { FleetTrends } from "./fleet-trends.js";
import { PulseMonitor } from "./pulse.js";
import { identityOf, signIn } from "./session.js";
import { API_ROOT, ASSETS_ROOT } from "../../../protocol/console.js";

const PAGE_PATH = /^\/(?:$|(?:fleets|actors|cluster|matches|audit|usage|regions)(?:\/|$))/;

const OWN_ORIGIN_ONLY = ["script", "style", "font", "img", "connect", "worker"].map((what) => `${what}-src 'self'`);
const NONE = ["default-src", "base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`);
const HEADERS = {
  "Content-Security-Policy": [...NONE, ...OWN_ORIGIN_ONLY].join("; "),
  "Referrer-Policy": "no-referrer",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
};

/** The page holds no data, so a caller who is not signed in gets it too, with a 401: it then asks for a token. */
async function servePage(
  context: GatewayContext,
  request: IncomingMessage,
  response: ServerResponse,
  url: URL,
): Promise<void> {
  const token = url.searchParams.get("token");
  if (token === null) {
    const code = await identityOf(context, request).then(
      () => 200,
      () => 401,
    );
    return sendAsset(response, "index.html", code);
  }
  url.searchParams.delete("token");
  await signIn(context, response, token).catch(() => url.searchParams.set("refused", "1"));
  response.writeHead(303, { Location: url.pathname + url.search, "Cache-Control": "no-store" }).end();
}

function refusePlainHttp(): never {
  const message = "outside dev, the console is served only over TLS: open https:// on the gateway's API port";
  throw new ApiError(403, "Forbidden", message);
}

function startPulse({ nats, log, model, shardCount }: GatewayContext): [PulseMonitor, Cancel] {
  const pulse = new PulseMonitor({
    clock: systemClock,
    shardCount,
    isConnected: () => model.isConnected(),
    isLoaded: () => model.isReady(),
    ping: () => nats.flush(),
    sync: () => model.sync(),
  });
  return [
    pulse,
    natsBus(nats, log).subscribe(subjects.members, ({ data }) => pulse.hear(decode(data) as MemberHeartbeat)),
  ];
}

export function startConsole(context: GatewayContext): GatewayModule {
  const trends = new FleetTrends(context.model);
  const [pulse, stopHearing] = startPulse(context);
  const route = (path: Route["path"], handle: Route["handle"]): Route => ({
    listeners: context.dev ? ["http", "api"] : ["api"],
    path,
    handle(request, response, url) {
      for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
      return handle(request, response, url);
    },
  });
  const isPage = (path: string): boolean => PAGE_PATH.test(path);
  const isData = (path: string): boolean => path.startsWith(`${API_ROOT}/`);
  const isAsset = (path: string): boolean => path.startsWith(`${ASSETS_ROOT}/`);
  return {
    routes: [
      route(isPage, (...call) => servePage(context, ...call)),
      route(isData, (...call) => serveData(context, { trends, pulse }, ...call)),
      route(isAsset, (_request, response, { pathname }) => sendAsset(response, pathname.slice(ASSETS_ROOT.length + 1))),
      { listeners: ["http"], path: isPage, handle: refusePlainHttp },
    ],
    stop() {
      trends.stop();
      pulse.stop();
      stopHearing();
    },
  };
}
