import { createSocket } from "node:dgram";
import { createServer } from "node:net";
import type { Placement } from "../../../protocol/messages/host-runtime.js";
import { errorCode } from "../../lib/system/index.js";

function bindUdp(port: number, type: "udp4" | "udp6"): Promise<unknown> {
  return new Promise((resolve) => {
    const socket = createSocket({ type, ipv6Only: type === "udp6" });
    socket.once("error", (error) => socket.close(() => resolve(error)));
    socket.bind(port, () => socket.close(() => resolve(undefined)));
  });
}

function bindTcp(port: number, host: string): Promise<unknown> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).once("error", resolve);
    server.listen({ port, host, ipv6Only: host === "::" }, () => server.close(() => resolve(undefined)));
  });
}

async function isBound(port: number, protocol: "TCP" | "UDP"): Promise<boolean> {
  const errors =
    protocol === "TCP"
      ? [await bindTcp(port, "0.0.0.0"), await bindTcp(port, "::")]
      : [await bindUdp(port, "udp4"), await bindUdp(port, "udp6")];
  return errors.some((error) => errorCode(error) === "EADDRINUSE");
}

/** The server's host ports that some program has bound. A number that the host picked must be free for both protocols. */
export async function boundPorts({ spec, ports }: Placement): Promise<number[]> {
  const bound = new Set<number>();
  for (const [index, { portPolicy, protocol }] of spec.ports.entries()) {
    const port = ports[index]?.port;
    if (portPolicy === "None" || !port) continue;
    for (const each of portPolicy === "Static" ? [protocol] : (["UDP", "TCP"] as const)) {
      if (await isBound(port, each)) bound.add(port);
    }
  }
  return [...bound];
}
