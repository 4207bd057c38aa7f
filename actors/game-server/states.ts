import type { RecordOf } from "../../protocol/records/index.js";

export type ServerRecord = RecordOf<"GameServer">;

/** What a server is to its set. Every server is in exactly one group. */
export type Group = "unplaced" | "starting" | "ready" | "reserved" | "allocated" | "lost" | "failed" | "stopping";

export function groupOf({ state, data }: ServerRecord): Group {
  switch (state) {
    case "Allocated":
      return data.lost ? "lost" : "allocated";
    case "Ready":
      return "ready";
    case "Reserved":
      return data.lost ? "lost" : "reserved";
    case "PortAllocation":
      return "unplaced";
    case "Unhealthy":
    case "Error":
      return "failed";
    case "Shutdown":
      return "stopping";
    default:
      return "starting";
  }
}

export function isHeld(state: string): boolean {
  return state === "Allocated" || state === "Reserved";
}

/** Its process is to be ended, or has ended. */
export function isOver(state: string): boolean {
  return state === "Shutdown" || state === "Unhealthy" || state === "Error";
}

const GIVEN_UP_AS_FREE = [
  "HostSilent",
  "ScaledDown",
  "Restarted",
  "HostDrained",
  "NoSet",
  "Evicted",
  "OwnerDeleted",
  "MatchWasOver",
];

/** It is ending only because it seemed free, so it stays if its game turns out to have called Allocate or Reserve. */
export function wasGivenUpAsFree({ reason, ended }: ServerRecord["data"]): boolean {
  return !ended && GIVEN_UP_AS_FREE.includes(reason?.code ?? "");
}
