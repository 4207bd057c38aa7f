/**
 * The one program of a server's first container, which holds the network that the others join. It listens on the SDK's
 * ports there, and passes each connection to the keeper's socket for this server. The container is given this file's
 * compiled text as an argument, so it may import only Node's own modules.
 */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

export interface RelaySettings {
  routes: { port: number; socket: string }[];
  /** Dialled once, when every port listens. */
  readySocket: string;
  /** Through which the keeper reaches the server's ports, as relay-dials.ts describes. */
  dialSocket?: string;
}

const REDIAL_MS = 250;

const { routes, readySocket, dialSocket } = JSON.parse(process.env.STADION_RELAY ?? "") as RelaySettings;

function pass(game: Socket, socket: string): void {
  const keeper = connect({ path: socket, allowHalfOpen: true });
  game.on("error", () => keeper.destroy()).pipe(keeper);
  keeper.on("error", () => game.destroy()).pipe(game);
}

async function listen(port: number, host: string, socket: string): Promise<void> {
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (game) => pass(game, socket));
  await once(server.listen(port, host), "listening");
  // If this program ended, the match would lose its network.
  server.on("error", (error) => console.error(error.message));
}

async function dialFor(keeper: Socket, port: number): Promise<void> {
  for (const host of ["127.0.0.1", "::1"]) {
    const game = connect({ port, host }).on("error", () => {});
    keeper.on("close", () => game.destroy());
    if (!(await once(game, "connect").catch(() => false))) continue;
    keeper.write(Buffer.from([1]));
    game
      .on("error", () => keeper.destroy())
      .pipe(keeper)
      .pipe(game);
    return;
  }
  keeper.end(Buffer.from([0])).resume();
}

/** Each datagram travels behind two bytes of length. To hang up says that nothing listens. */
function passDatagrams(keeper: Socket, port: number): void {
  const game = createSocket("udp4").on("error", () => keeper.end().resume());
  let unsent = Buffer.alloc(0);
  keeper.on("close", () => game.close());
  game.on("message", (data) => {
    if (!keeper.writableNeedDrain) keeper.write(Buffer.concat([Buffer.from([data.length >> 8, data.length]), data]));
  });
  game.on("connect", () => {
    keeper.write(Buffer.from([1]));
    keeper.resume().on("data", (data: Buffer) => {
      unsent = Buffer.concat([unsent, data]);
      while (unsent.length >= 2 && unsent.length >= 2 + unsent.readUInt16BE()) {
        const end = 2 + unsent.readUInt16BE();
        game.send(unsent.subarray(2, end));
        unsent = unsent.subarray(end);
      }
    });
  });
  game.connect(port, "127.0.0.1");
}

function offerDial(socket: string): void {
  const keeper = connect(socket).on("error", () => {});
  const offerLater = (): void => void setTimeout(offerDial, REDIAL_MS, socket);
  keeper.once("close", offerLater).once("data", (port: Buffer) => {
    keeper.off("close", offerLater).pause();
    offerDial(socket);
    if (port.length === 3 && port.readUInt16BE() > 0) return passDatagrams(keeper, port.readUInt16BE());
    void dialFor(keeper, port.length === 2 ? port.readUInt16BE() : 0);
  });
}

for (const { port, socket } of routes) {
  await listen(port, "127.0.0.1", socket);
  // SDKs dial "localhost", which may be either address, but a network may have no IPv6.
  await listen(port, "::1", socket).catch(() => {});
}
if (dialSocket) offerDial(dialSocket);
connect(readySocket).end().resume();
