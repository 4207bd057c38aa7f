import { createServer as createPlainServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { GatewayContext, Route } from "../context.js";
import { bind, secureOptions } from "./bind.js";
import { sendError } from "./messages.js";
import { ApiError, badRequest, noSuchPath } from "./status.js";

export interface Listener {
  port: number;
  /** Lets the requests in progress finish, for a bounded time. */
  close(): Promise<void>;
}

const FINISH_MS_MAX = 5000;
/** Longer than clients keep an idle connection, so that none sends on one that is just being closed. */
const KEEP_ALIVE_MS = 120_000;
const BODY_MS_MAX = 300_000;
const LOOPBACK_HOST = /^(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/i;

/** In dev the allocator takes no credential, so a web page must reach it neither directly nor by DNS rebinding. */
function refuseForeign({ headers: { host = "", origin } }: IncomingMessage): void {
  if (LOOPBACK_HOST.test(host) && (origin === undefined || origin === `http://${host}`)) return;
  throw new ApiError(403, "Forbidden", "the request has a foreign Origin or Host: use the address that dev printed");
}

function urlOf({ url = "" }: IncomingMessage): URL {
  if (!url.startsWith("/")) throw badRequest("the request's target must be a path");
  return new URL(`http://gateway${url}`);
}

/** In place of Node's `requestTimeout`, which knows no exception, and would cut off the push of a large build. */
function limitBody(request: IncomingMessage, mayGoOn: () => boolean): void {
  const timer = setTimeout(() => {
    if (request.complete) return;
    if (mayGoOn()) timer.refresh();
    else request.socket.destroy();
  }, BODY_MS_MAX).unref();
  request.once("close", () => clearTimeout(timer));
}

export async function listen(context: GatewayContext, name: "http" | "api", allRoutes: Route[]): Promise<Listener> {
  const routes = allRoutes.filter((route) => route.listeners.includes(name));

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let route: Route | undefined;
    limitBody(request, () => route?.takesLongBody === true && !response.writableEnded);
    try {
      response.setHeader("X-Content-Type-Options", "nosniff");
      if (name === "http" && context.dev) refuseForeign(request);
      const url = urlOf(request);
      route = routes.find(({ path }) => (typeof path === "string" ? path === url.pathname : path(url.pathname)));
      if (!route) throw noSuchPath();
      await route.handle(request, response, url);
    } catch (error) {
      sendError(response, error, context.log);
    } finally {
      context.bodies.release(request);
    }
  }

  function createApiServer(): Server {
    const material = context.tls.current();
    const requestCert = material.clientCas.length > 0;
    const secure = createTlsServer({ ...secureOptions(material), requestCert, rejectUnauthorized: false });
    context.tls.onReload((next) => secure.setSecureContext(secureOptions(next)));
    return secure;
  }

  const server = name === "api" ? createApiServer() : createPlainServer();
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  server.requestTimeout = 0;
  server.on("request", (request: IncomingMessage, response: ServerResponse) => void answer(request, response));

  return {
    port: await bind(context, name, server),
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      await new Promise((resolve) => {
        server.close(resolve);
        setTimeout(resolve, FINISH_MS_MAX).unref();
      });
      clearInterval(sweep);
      server.closeAllConnections();
    },
  };
}
