import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { LOOPBACK } from "../../services/lib/system/index.js";

type Handler = (response: ServerResponse, body: string, request: IncomingMessage) => unknown;

/** A studio's own service on loopback, until the test ends. Resolves to its URL. */
export async function serveWeb(handle: Handler, tls?: ServerOptions): Promise<string> {
  const server = tls ? createTlsServer(tls) : createServer();
  server.on("request", async (request, response) => handle(response, await text(request).catch(() => ""), request));
  await once(server.listen(0, LOOPBACK), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `${tls ? "https" : "http"}://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}
