/** How a match begins, and what a server's record keeps of it. [match-end.ts](./match-end.ts) has how it ends. */
import type { HostsCopy } from "../../protocol/messages/index.js";
import type { GameServerData, MatchData } from "../../protocol/records/index.js";
import type { ServerEvent } from "./events.js";

/** A time, and not a count: a restore sets counts back, and a new server may take an old one's name. */
function nextId({ lastMatchId = 0 }: GameServerData, now: number): number {
  return Math.max(Math.floor(now), lastMatchId + 1);
}

export function matchJoinedOrBegun(data: GameServerData, requestId: string | undefined, now: number): MatchData {
  const { match } = data;
  if (!match) {
    const requestIds = requestId === undefined ? undefined : [requestId];
    return { id: nextId(data, now), startedAt: now, firstAllocation: data.allocations + 1, requestIds };
  }
  return requestId === undefined ? match : { ...match, requestIds: [...(match.requestIds ?? []), requestId] };
}

/** After a restore, the host may be in a match that began after the record's. */
export function hasLaterMatch({ match, lastMatchId = 0 }: GameServerData, { lastSeen }: HostsCopy): boolean {
  return (lastSeen?.matchId ?? 0) > (match?.id ?? lastMatchId);
}

/** A match that only its host knows of keeps its name, so it still has one record. */
export function matchFoundOrBegun(data: GameServerData, event: ServerEvent): MatchData {
  const { now } = event.env;
  const found = "lastSeen" in event && hasLaterMatch(data, event) ? event.lastSeen?.matchId : undefined;
  return { id: found ?? nextId(data, now), startedAt: Math.min(found ?? now, now), firstAllocation: data.allocations };
}
