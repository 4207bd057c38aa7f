import { createSocket, type Socket } from "node:dgram";
import { isIPv6 } from "node:net";
import { LoopBreaker, RateLimit } from "./limits.js";

/** As Agones reads. */
const ECHO_BYTES_MAX = 1024;
/** Below it are services such as DNS and NTP, which would answer the answer. No player sends from there. */
const FIRST_CLIENT_PORT = 1024;

/** Agones leaves trailing zero bytes out. */
function echoOf(request: Buffer): Buffer {
  const read = request.subarray(0, ECHO_BYTES_MAX);
  return read.subarray(0, read.findLastIndex((byte) => byte !== 0) + 1);
}

export function udpPing(listenOn: string): Socket {
  const [rate, loops] = [new RateLimit(), new LoopBreaker()];
  const socket = createSocket(isIPv6(listenOn) ? "udp6" : "udp4", (request, { address, port }) => {
    if (port < FIRST_CLIENT_PORT || !rate.admits(address, performance.now())) return;
    const echo = echoOf(request);
    // A sender that cannot be reached is its own loss.
    if (loops.admits(address, port, echo)) socket.send(echo, port, address, () => {});
  });
  return socket;
}
