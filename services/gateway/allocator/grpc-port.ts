import type { IncomingMessage, ServerResponse } from "node:http";
import { createSecureServer, createServer, type Http2SecureServer, type Http2Session } from "node:http2";
import type { Server, Socket } from "node:net";
import { status as Code } from "@grpc/grpc-js";
import { pause, systemClock } from "../../lib/bus/index.js";
import type { GatewayContext } from "../context.js";
import { bind, secureOptions } from "../http/bind.js";
import type { Listener } from "../http/listeners.js";
import { grpcHandler, isGrpc } from "./grpc-listener.js";
import { REST_PATH, sendRestFailure, serveRest } from "./rest-route.js";
import type { ServeWireCall } from "./wire-call.js";

const STREAMS_MAX = 4096;
/** Longer than the longest wait for a server, during which a connection is silent. */
const IDLE_MS_MAX = 15 * 60_000;
const FINISH_MS_MAX = 3000;

/** The allocator's own port: gRPC in the clear in dev, and otherwise gRPC and REST over TLS. */
export async function listenForGrpc(context: GatewayContext, serve: ServeWireCall): Promise<Listener> {
  const serveGrpc = grpcHandler(context, serve);
  const settings = { maxConcurrentStreams: STREAMS_MAX };
  const sockets = new Set<Socket>();
  const sessions = new Set<Http2Session>();
  let unanswered = 0;

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (isGrpc(request)) return serveGrpc(request, response);
    if (request.url?.split("?")[0] === REST_PATH) return serveRest(serve, request, response);
    sendRestFailure(response, { code: Code.NOT_FOUND, message: `this port serves gRPC, and POST ${REST_PATH}` });
  }

  function createTlsServer(): Http2SecureServer {
    const material = context.tls.current();
    // A client without a certificate may still have a token, so it is the request that is refused, not the handshake.
    const clients = { requestCert: material.clientCas.length > 0, rejectUnauthorized: false };
    const secure = createSecureServer({ ...secureOptions(material), ...clients, settings, allowHTTP1: true });
    context.tls.onReload((next) => secure.setSecureContext(secureOptions(next)));
    return secure;
  }

  const server: Server = (context.dev ? createServer({ settings }) : createTlsServer()).setTimeout(IDLE_MS_MAX);
  // HTTP/2's request and response have the methods of HTTP/1's that these routes use.
  server.on("request", (request: IncomingMessage, response: ServerResponse) => {
    unanswered++;
    response.once("close", () => unanswered--);
    answer(request, response)
      .catch((error: unknown) => {
        context.log.debug({ err: error }, "could not answer on the grpc port");
        response.destroy();
      })
      .finally(() => context.bodies.release(request));
  });
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("session", (session: Http2Session) => sessions.add(session.once("close", () => sessions.delete(session))));

  return {
    port: await bind(context, "grpc", server),
    async close() {
      server.close();
      for (const session of sessions) session.close();
      const giveUpAt = performance.now() + FINISH_MS_MAX;
      do await pause(systemClock, 10);
      while (unanswered > 0 && performance.now() < giveUpAt);
      for (const socket of sockets) socket.destroy();
    },
  };
}
