import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { LOOPBACK } from "../../services/lib/system/index.js";

/** A TCP proxy on loopback that delays each direction, and breaks its connections when told to. */
export async function startOcean(target: string, delayMs: number) {
  const links = new Set<{ sockets: Socket[]; isStalled: boolean }>();
  const server = createServer({ noDelay: true }, (near) => {
    const link = { sockets: [near.on("error", () => {})], isStalled: false };
    links.add(link);
    const later = (act: () => void) => void setTimeout(() => link.isStalled || act(), delayMs);
    const forward = (from: Socket, to: Socket) =>
      from.on("data", (chunk) => later(() => to.write(chunk))).on("close", () => later(() => to.destroy()));
    // The other end hears of a connection after the three packets of TCP's own handshake.
    setTimeout(() => {
      if (near.destroyed || link.isStalled) return;
      const far = connect({ host: LOOPBACK, port: Number(target.split(":")[1]), noDelay: true }).on("error", () => {});
      link.sockets.push(far);
      forward(near, far);
      forward(far, near);
    }, 3 * delayMs);
  });
  await once(server.listen(0, LOOPBACK), "listening");

  function reset(): void {
    for (const socket of [...links].flatMap(({ sockets }) => sockets)) if (!socket.destroyed) socket.resetAndDestroy();
    links.clear();
  }

  return {
    address: `${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    reset,
    /** The open connections carry nothing more, and neither end is told. New ones work. */
    stall(): void {
      for (const link of links) {
        link.isStalled = true;
        for (const socket of link.sockets) socket.pause();
      }
    },
    close(): void {
      server.close();
      reset();
    },
  };
}
