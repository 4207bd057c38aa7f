import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { GatewayContext } from "../context.js";
import type { TlsMaterial } from "../tls.js";

/** A connection that finds the backlog full is tried again only after a second. */
const BACKLOG = 4096;

export function secureOptions({ cert, key, clientCas }: TlsMaterial): SecureContextOptions {
  return { cert, key, ca: clientCas, minVersion: "TLSv1.2" };
}

/** Listens on one of the gateway's ports, and resolves to its number. */
export async function bind(context: GatewayContext, name: "api" | "http" | "grpc", server: Server): Promise<number> {
  const { host, [name]: port } = context.options.listen;
  try {
    await once(server.listen(port, host, BACKLOG), "listening");
  } catch (error) {
    const why = (error as NodeJS.ErrnoException).code === "EADDRINUSE" ? "the port is in use" : messageOf(error);
    const message = `cannot listen for ${name} on ${host}:${port}: ${why}; stop what holds it, or choose another`;
    throw new StadionError("Invalid", message, { cause: error });
  }
  server.on("error", (error) => context.log.error({ err: error, listener: name }, "a listener failed"));
  server.on("connection", () => context.entrance.noteConnection());
  return (server.address() as AddressInfo).port;
}
