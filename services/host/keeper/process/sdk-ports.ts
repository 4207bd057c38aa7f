import type { Socket } from "node:net";
import { logError } from "../error-log.js";
import type { PodContext } from "../launcher.js";
import { listenOnLoopback, type Listener } from "../sdk/loopback.js";

const RELISTEN_MS = 1000;
const ATTEMPTS_MAX = 200;

/** On a port that the system picks, outside the ranges that games are given theirs from. */
export async function listenAnywhere(
  { host }: PodContext,
  accept: (socket: Socket) => void,
  isFree: (port: number) => boolean = () => true,
): Promise<Listener> {
  let cause: unknown;
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
    try {
      const listener = await listenOnLoopback(0, accept);
      const isForGames = host.portRanges.some(([first, last]) => listener.port >= first && listener.port <= last);
      if (!isForGames && isFree(listener.port)) return listener;
      listener.close();
    } catch (error) {
      cause = error;
    }
  }
  throw new Error("found no port for the SDK: leave the system's ephemeral ports out of the port range", { cause });
}

/** On the port that a running game was told. If something else has it for now, this keeps trying. */
export async function listenAgain(
  port: number,
  accept: (socket: Socket) => void,
): Promise<Listener & { isBound(): boolean }> {
  let listener: Listener | undefined;
  let isClosed = false;
  const listen = async (isFirst: boolean): Promise<void> => {
    try {
      if (!isClosed) listener = await listenOnLoopback(port, accept);
      if (isClosed) listener?.close();
    } catch (error) {
      if (isFirst) logError(`listen again on the SDK port ${port}`, error);
      setTimeout(() => void listen(false), RELISTEN_MS);
    }
  };
  await listen(true);
  return {
    port,
    isBound: () => listener !== undefined,
    close() {
      isClosed = true;
      listener?.close();
    },
  };
}
