/**
 * The one program of a server's first container, which holds the network that the others join. It listens on the SDK's
 * ports there, and passes each connection to the keeper's socket for this server. The container is given this file's
 * compiled text as an argument, so it may import only Node's own modules.
 */
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

export interface RelaySettings {
  routes: { port: number; socket: string }[];
  /** Dialled once, when every port listens. */
  readySocket: string;
}

const { routes, readySocket } = JSON.parse(process.env.STADION_RELAY ?? "") as RelaySettings;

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

for (const { port, socket } of routes) {
  await listen(port, "127.0.0.1", socket);
  // SDKs dial "localhost", which may be either address, but a network may have no IPv6.
  await listen(port, "::1", socket).catch(() => {});
}
connect(readySocket).end().resume();
