import { once } from "node:events";
import { createServer, type AddressInfo, type Server, type Socket } from "node:net";
import { errorCode, LOOPBACK } from "../../../lib/system/index.js";
import { logError } from "../error-log.js";

export interface Listener {
  port: number;
  close(): void;
}

async function listen(port: number, host: string, accept: (socket: Socket) => void): Promise<Server> {
  const server = createServer({ noDelay: true }, accept).listen(port, host);
  await once(server, "listening");
  return server.on("error", (error) => logError("accept a connection to the SDK", error));
}

/** SDKs dial "localhost", which may be either address. Port 0 picks one. */
export async function listenOnLoopback(wanted: number, accept: (socket: Socket) => void): Promise<Listener> {
  const servers = [await listen(wanted, LOOPBACK, accept)];
  const { port } = servers[0]?.address() as AddressInfo;
  const close = (): void => servers.forEach((server) => server.close());
  try {
    servers.push(await listen(port, "::1", accept));
  } catch (error) {
    // Any other error means that the host has no IPv6.
    if (errorCode(error) === "EADDRINUSE") {
      close();
      throw error;
    }
  }
  return { port, close };
}
