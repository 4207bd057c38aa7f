/**
 * Some games, such as those on Unreal's Agones plug-in, dial a port that is built in. Processes share one loopback, so
 * one listener serves them all, and asks the system which game is at the other end of each connection.
 */
import type { Socket } from "node:net";
import { messageOf } from "../../../../protocol/errors.js";
import { callerOf, type Caller } from "../sdk/callers.js";
import { listenOnLoopback, type Listener } from "../sdk/loopback.js";
import { HAS_PROCESS_TABLE, holdsSocket, liveProcesses } from "./process-table.js";

export interface PortSharer {
  /** The user that only this server can have. */
  id: number;
  /** The process groups of its containers. */
  groups(): number[];
  accept(socket: Socket): void;
}

const shared = new Map<number, { listener: Promise<Listener>; sharers: Set<PortSharer> }>();

function sharerOf({ uid, inode }: Caller, sharers: PortSharer[]): PortSharer | undefined {
  const owner = sharers.find(({ id }) => id === uid);
  if (owner) return owner;
  const byGroup = new Map(sharers.flatMap((sharer) => sharer.groups().map((group) => [group, sharer] as const)));
  const holder = liveProcesses({ fresh: true }).find(({ pid, group }) => byGroup.has(group) && holdsSocket(pid, inode));
  return holder && byGroup.get(holder.group);
}

function dispatch(socket: Socket, sharers: Set<PortSharer>): void {
  const caller = callerOf(socket);
  const sharer = caller && sharerOf(caller, [...sharers]);
  if (sharer) sharer.accept(socket);
  else socket.destroy();
}

export async function shareFixedPort(port: number, sharer: PortSharer): Promise<Listener> {
  if (!HAS_PROCESS_TABLE)
    throw new Error("games can share a fixed SDK port only on Linux: have the game read AGONES_SDK_HTTP_PORT");
  const sharers = shared.get(port)?.sharers ?? new Set();
  const listener = shared.get(port)?.listener ?? listenOnLoopback(port, (socket) => dispatch(socket, sharers));
  shared.set(port, { listener, sharers: sharers.add(sharer) });
  try {
    const open = await listener;
    const close = (): void => {
      if (!sharers.delete(sharer) || sharers.size > 0) return;
      shared.delete(port);
      open.close();
    };
    return { port, close };
  } catch (error) {
    shared.delete(port);
    const remedy = "stop the program that has it, and run one agent on this machine";
    throw new Error(`cannot serve the SDK on its fixed port (${messageOf(error)}): ${remedy}`, { cause: error });
  }
}
