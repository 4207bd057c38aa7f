import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { StadionError } from "../../../protocol/errors.js";

export type PortRange = [from: number, to: number];

export const LOOPBACK = "127.0.0.1";
export const DEFAULT_PORTS = { http: 9080, grpc: 9081, api: 9443, nats: 4222, cluster: 6222 };
export const DEFAULT_GAME_PORTS: PortRange = [7000, 8000];

export function hostAndPort(host: string, portNumber: number): string {
  return `${host.includes(":") ? `[${host}]` : host}:${portNumber}`;
}

export function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/**
 * Keeps `freePort`, in every process, from giving this port until this process ends. False if it is claimed already.
 * A claim is an abstract socket, which only Linux has.
 */
export function claimPort(port: number): Promise<boolean> {
  if (process.platform !== "linux") return Promise.resolve(true);
  return new Promise((resolve) => {
    const claim = createServer((socket) => socket.destroy()).unref();
    claim.on("error", (error: NodeJS.ErrnoException) => resolve(error.code !== "EADDRINUSE"));
    claim.listen(`\0stadion-port-${port}`, () => resolve(true));
  });
}

// Below the ephemeral ports, so that one is still free after a restart.
const FREE_PORTS = { from: 10_000, to: 20_000 };
const ATTEMPTS_MAX = 1000;

/**
 * A TCP port on loopback that nothing listens on, and that the caller does not reject. It is claimed, since seconds may
 * pass before something listens there.
 */
export async function freePort(isTaken: (port: number) => boolean = () => false): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
    const port = randomInt(FREE_PORTS.from, FREE_PORTS.to);
    if (!isTaken(port) && (await claimPort(port)) && (await canListen(port))) return port;
  }
  throw new StadionError("Unavailable", `found no free port from ${FREE_PORTS.from} to ${FREE_PORTS.to}`);
}
