/** How a match begins, and what a server's record keeps of it. [match-end.ts](./match-end.ts) has how it ends. */
import type { HostsCopy, SdkStep } from "../../protocol/messages/index.js";
import { FAILED_HOOKS_KEPT, type GameServerData, type MatchData, type Reason } from "../../protocol/records/index.js";
import { LOADED_ANNOTATION, REQUEST_IDS_SHOWN } from "../../protocol/resources/index.js";
import type { ServerEvent } from "./events.js";

/** A server's record holds no more. Those past the ones that are shown then go to the history together. */
export const REQUEST_IDS_HELD = REQUEST_IDS_SHOWN + 20;

export const MATCH_WAS_OVER: Reason = { code: "MatchWasOver", message: "its match was ended as its game left it" };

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
  if (requestId === undefined) return match;
  const { requestIds = [] } = match;
  const kept = requestIds.length < REQUEST_IDS_HELD ? requestIds : requestIds.slice(0, REQUEST_IDS_SHOWN);
  return { ...match, requestIds: [...kept, requestId] };
}

/** A game that had not yet heard of this match's allocation cannot have loaded what it asks for. */
export function matchAfterAnnotation(
  { match }: GameServerData,
  { key, allocations = Infinity }: Extract<SdkStep, { call: "annotation" }>,
): MatchData | undefined {
  const isLoaded = match && key === LOADED_ANNOTATION && allocations >= match.firstAllocation;
  return isLoaded ? { ...match, loaded: true } : match;
}

export function matchAfterHook(
  { match }: GameServerData,
  { allocations, failed }: Extract<SdkStep, { call: "hookEnded" }>,
): MatchData | undefined {
  if (!match || allocations < match.firstAllocation) return match;
  const before = match.hooks?.failed ?? [];
  const hooks = { ended: allocations, failed: failed ? [...before, allocations].slice(-FAILED_HOOKS_KEPT) : before };
  return { ...match, hooks };
}

/** The host still runs the very match that the record has ended, so the server is not to be brought back for it. */
export function hasEndedMatch({ lastMatchId = 0 }: GameServerData, { lastSeen }: HostsCopy): boolean {
  return (lastSeen?.matchId ?? Infinity) <= lastMatchId;
}

/** After a restore, the host may be in a match that began after the record's. */
export function hasLaterMatch({ match, lastMatchId = 0 }: GameServerData, { lastSeen }: HostsCopy): boolean {
  return (lastSeen?.matchId ?? 0) > (match?.id ?? lastMatchId);
}

/** A match that only its host knows of keeps its name, so it still has one record. */
export function matchFoundOrBegun(data: GameServerData, event: ServerEvent): MatchData {
  const { now } = event.env;
  const { matchId: found, loading } = ("lastSeen" in event && hasLaterMatch(data, event) && event.lastSeen) || {};
  const firstAllocation = data.allocations;
  if (found === undefined) return { id: nextId(data, now), startedAt: now, firstAllocation };
  return { id: found, startedAt: Math.min(found, now), firstAllocation, wasLost: true, ...loading };
}
