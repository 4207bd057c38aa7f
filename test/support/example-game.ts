import { createSocket } from "node:dgram";
import path from "node:path";
import { packageRoot } from "../../services/lib/system/index.js";
import { until } from "./wait.js";

export const EXAMPLE_GAME = [process.execPath, path.join(packageRoot, "deploy/example-game/server.js")];

/** Sends a command until the example game on that port answers. One that must not be repeated needs `once`. */
export async function tellGame(
  port: number,
  command: string,
  { once = false, address = "127.0.0.1" } = {},
): Promise<string> {
  let answer: string | undefined;
  let sent = 0;
  const socket = createSocket("udp4", (datagram) => (answer = datagram.toString().trim()));
  const ask = () => answer ?? void ((!once || sent++ === 0) && socket.send(command, port, address));
  return until(ask, `the game on port ${port} answers ${command}`).finally(() => socket.close());
}

export async function gameStatus(port: number, address?: string) {
  return JSON.parse(await tellGame(port, "STATUS", { address })) as {
    name: string;
    state: string;
    labels: Record<string, string>;
    map: string;
    pid: number;
    streamErrors: number;
  };
}
