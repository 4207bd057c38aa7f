import { once } from "node:events";
import { chmodSync, closeSync, mkdirSync, openSync, rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import path from "node:path";
import { logError } from "../error-log.js";
import type { SdkServer } from "../sdk/server.js";
import { RelayDials } from "./relay-dials.js";

export const SOCKETS = { grpc: "grpc.sock", http: "http.sock", ready: "ready.sock", dial: "dial.sock" };

export interface SdkSockets {
  /** Resolves when the relay says that it listens. */
  relayIsReady: Promise<void>;
  dials: RelayDials;
  close(): void;
}

/** The keeper's end of a relay. The relay mounts the folder, not the sockets, so a new keeper can listen there again. */
export async function listenForRelay(
  folder: string,
  sdk: Pick<SdkServer, "acceptGrpc" | "acceptHttp">,
): Promise<SdkSockets> {
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o755);
  // A socket's path may have about 100 bytes, so the folder is named by a descriptor.
  const descriptor = openSync(folder, "r");
  const servers: Server[] = [];
  const dials = new RelayDials();
  let becomeReady = (): void => {};
  const relayIsReady = new Promise<void>((resolve) => (becomeReady = resolve));

  async function listen(name: string, accept: (socket: Socket) => void): Promise<void> {
    rmSync(path.join(folder, name), { force: true });
    // The relay's user may be anybody on this host. The folder above keeps the others out.
    const server = createServer(accept).listen({ path: `/proc/self/fd/${descriptor}/${name}`, writableAll: true });
    servers.push(server);
    await once(server, "listening");
    server.on("error", (error) => logError("accept a connection to the SDK", error));
  }

  function close(): void {
    if (servers.length === 0) return;
    for (const server of servers.splice(0)) server.close();
    dials.close();
    // Last, because closing a server removes its socket by that path.
    closeSync(descriptor);
  }

  try {
    await listen(SOCKETS.grpc, sdk.acceptGrpc);
    await listen(SOCKETS.http, sdk.acceptHttp);
    await listen(SOCKETS.dial, dials.accept);
    await listen(SOCKETS.ready, (socket) => {
      socket
        .on("error", () => {})
        .end()
        .resume();
      becomeReady();
    });
    return { relayIsReady, dials, close };
  } catch (error) {
    close();
    throw error;
  }
}
