import { createSocket, type Socket } from "node:dgram";
import { isIPv6 } from "node:net";
import { addAbortSignal, Duplex } from "node:stream";

export interface Target {
  host: string;
  port: number;
}

const UNREAD_DATAGRAMS_MAX = 64;

/**
 * A stream of datagrams to the first of `targets` where something listens. Only an answer shows that, so each refusal
 * moves it on to the next, and what was sent is sent again.
 */
export function datagramsTo(targets: Iterator<Target, void>, noListener: string, signal: AbortSignal): Duplex {
  const sent: Buffer[] = [];
  let socket: Socket | undefined;
  let isConnected = false;
  const close = (): void => {
    socket?.close();
    [socket, isConnected] = [undefined, false];
  };
  const link = new Duplex({
    objectMode: true,
    read() {},
    write(data: Buffer, _encoding, done) {
      sent.push(data);
      if (isConnected) socket?.send(data);
      done();
    },
    destroy(error, done) {
      close();
      done(error);
    },
  });

  function tryNext(): void {
    close();
    const { value: target } = targets.next();
    if (!target) return void link.destroy(new Error(noListener));
    const own = (socket = createSocket(isIPv6(target.host) ? "udp6" : "udp4"));
    own.on("error", () => own === socket && tryNext());
    own.on("message", (data) => link.readableLength < UNREAD_DATAGRAMS_MAX && link.push(data));
    own.on("connect", () => {
      if (own !== socket) return;
      // The system may lend this socket the very port that the game has yet to bind.
      if (own.address().port === target.port) return tryNext();
      isConnected = true;
      for (const data of sent) own.send(data);
    });
    own.connect(target.port, target.host);
  }

  tryNext();
  return addAbortSignal(
    signal,
    link.on("error", () => {}),
  );
}
