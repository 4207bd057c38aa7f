import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import type { Fault } from "../../../protocol/messages/host-runtime.js";
import { readProcessFile } from "./process/process-table.js";

/** For the keeper's own sockets, and the files that it opens for a moment. */
const KEEPER_DESCRIPTORS = 64;
/** A server's SDK listeners, or its streams from the container engine. */
const SERVER_DESCRIPTORS = 4;
/** A server can always have this many connections to its SDK. */
const CONNECTIONS_MIN = 8;
const CONNECTIONS_MAX = 256;
/** Further connections leave this share of the limit free, for new servers. */
const FREE_SHARE_MIN = 0.25;
/** That of macOS, which has no /proc to read it from. */
const DEFAULT_LIMIT = 10_240;
const REMEDY = "raise the agent's limit of open files (LimitNOFILE, ulimit -n)";

/** Whether the keeper could accept a connection now. */
export function hasFreeDescriptor(): boolean {
  try {
    closeSync(openSync(devNull, "r"));
    return true;
  } catch {
    return false;
  }
}

/** Divides the keeper's file descriptors, so that no server can use up those of another. */
export class DescriptorBudget {
  /** The connections of each server that has not ended. */
  private readonly servers = new Set<ReadonlySet<unknown>>();
  private limit = DEFAULT_LIMIT;

  add(connections: ReadonlySet<unknown>): void {
    this.servers.add(connections);
  }

  delete(connections: ReadonlySet<unknown>): void {
    this.servers.delete(connections);
  }

  /** Why there is no room for one more server. */
  refuseServer(): Fault | undefined {
    if (this.free() >= SERVER_DESCRIPTORS + CONNECTIONS_MIN) return undefined;
    const message = `the keeper's ${this.limit} file descriptors are taken by ${this.servers.size} servers: ${REMEDY}`;
    return { code: "NotEnoughDescriptors", message };
  }

  /** Why a server that has this many connections may have no more. */
  refuseConnection(count: number): string | undefined {
    if (count < CONNECTIONS_MIN) return undefined;
    const remedy = "close those that it does not use";
    if (count >= CONNECTIONS_MAX) return `it may have ${CONNECTIONS_MAX} SDK connections, so ${remedy}`;
    if (this.free() > this.limit * FREE_SHARE_MIN) return undefined;
    const share = `its share of the keeper's ${this.limit} file descriptors`;
    return `its SDK connections took ${share}, which is at least ${CONNECTIONS_MIN}, so ${remedy}, or ${REMEDY}`;
  }

  private free(): number {
    // Read each time, since an operator can raise it with prlimit while matches run.
    this.limit = Number(/^Max open files\s+(\d+)/m.exec(readProcessFile("self", "limits"))?.[1] ?? this.limit);
    let free = this.limit - KEEPER_DESCRIPTORS;
    for (const { size } of this.servers) free -= SERVER_DESCRIPTORS + Math.max(CONNECTIONS_MIN, size);
    return free;
  }
}
