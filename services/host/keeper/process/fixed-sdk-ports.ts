/**
 * Some games, such as those on Unreal's Agones plug-in, dial a port that is built in. Processes share one loopback, so
 * one listener serves them all, and asks the system which game is at the other end of each connection.
 */
import { readdirSync, readlinkSync } from "node:fs";
import type { Socket } from "node:net";
import { messageOf } from "../../../../protocol/errors.js";
import { listenOnLoopback, type Listener } from "../sdk/loopback.js";
import { HAS_PROCESS_TABLE, liveProcesses, readProcessFile } from "./process-table.js";

export interface PortSharer {
  /** The process groups of its containers. */
  groups(): number[];
  accept(socket: Socket): void;
}

const shared = new Map<number, { listener: Promise<Listener>; sharers: Set<PortSharer> }>();

const hexPort = (port = 0): string => `:${port.toString(16).toUpperCase().padStart(4, "0")}`;

/** How the caller's end of the connection is named among its open files. */
function callersFile({ localPort, remotePort }: Socket): string | undefined {
  for (const line of (readProcessFile("self", "net/tcp") + readProcessFile("self", "net/tcp6")).split("\n")) {
    const [, own, other, , , , , , , inode] = line.trim().split(/\s+/);
    if (own?.endsWith(hexPort(remotePort)) && other?.endsWith(hexPort(localPort)) && inode !== "0")
      return `socket:[${inode}]`;
  }
  return undefined;
}

function holds(pid: number, file: string): boolean {
  const orNothing = <Value>(read: () => Value): Value | undefined => {
    try {
      return read();
    } catch {
      // The process, or its file, has gone since it was listed.
      return undefined;
    }
  };
  const descriptors = orNothing(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.some((descriptor) => orNothing(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) === file);
}

function dispatch(socket: Socket, sharers: Set<PortSharer>): void {
  const file = callersFile(socket);
  const byGroup = new Map([...sharers].flatMap((sharer) => sharer.groups().map((group) => [group, sharer] as const)));
  const caller =
    file && liveProcesses({ fresh: true }).find(({ pid, group }) => byGroup.has(group) && holds(pid, file));
  if (caller) byGroup.get(caller.group)?.accept(socket);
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
