/** What an entry is found by. All of it is part of the stored format. Equal hashes only cost a reader a needless read. */
import { hashText } from "../../../protocol/addresses.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import type { PendingData } from "../../../protocol/records/index.js";

type Entry = PendingData["entry"];

/**
 * Entries that agree in three terms. A match's are its namespace, fleet and outcome, and an audit entry's its
 * namespace, name and kind. `least` and `most` bound their places in a list, and `latest` is when the last one happened.
 */
export type Group = [scope: number, subject: number, sort: number, least: number, most: number, latest: number];

/** As a scope or a subject, it may be anything. */
export const ANY = 0;
/** Sorts that are no outcome and no kind. */
export const FILES = 1;
export const GAP = 2;

export const termOf = (text: string): number => Math.max(hashText(text), GAP + 1);

export const nameKey = (name: string): number => hashText(`name ${name}`);
export const requestKey = (requestId: string): number => hashText(`request ${requestId}`);

/** A match's place in a list: when it began, by its name, which no change of a clock moves. */
export const placeOf = (matchName: string): number => parseMatchName(matchName)?.id ?? 0;

export function keysOf(entry: Entry): number[] {
  if (entry.type === "match")
    return [nameKey(entry.match.metadata.name), ...entry.match.status.requestIds.map(requestKey)];
  if (entry.type === "files") return [nameKey(entry.name)];
  return entry.type === "requestIds" ? entry.requestIds.map(requestKey) : [];
}

function groupOf(entry: Entry): Group | undefined {
  switch (entry.type) {
    case "match": {
      const { metadata, status } = entry.match;
      const [place, endedAt] = [placeOf(metadata.name), Date.parse(status.endedAt ?? status.startedAt)];
      return [
        termOf(metadata.namespace ?? ""),
        termOf(status.fleet ?? ""),
        termOf(status.outcome),
        place,
        place,
        endedAt,
      ];
    }
    case "files":
      return [termOf(entry.namespace), ANY, FILES, placeOf(entry.name), placeOf(entry.name), 0];
    case "audit": {
      const { namespace, name, kind, at } = entry.audit;
      return [termOf(namespace), termOf(name), termOf(kind), at, at, at];
    }
    case "gap":
      return [ANY, ANY, GAP, entry.gap.until, entry.gap.until, entry.gap.until];
    default:
      return undefined;
  }
}

/** Joining the same group twice changes nothing. */
export function joinGroups(groups: Iterable<Group>): Group[] {
  const joined = new Map<string, Group>();
  for (const group of groups) {
    const key = `${group[0]} ${group[1]} ${group[2]}`;
    const known = joined.get(key);
    if (!known) joined.set(key, [...group]);
    else {
      known[3] = Math.min(known[3], group[3]);
      known[4] = Math.max(known[4], group[4]);
      known[5] = Math.max(known[5], group[5]);
    }
  }
  return [...joined.values()];
}

export function groupsOf(entries: Entry[]): Group[] {
  return joinGroups(entries.map(groupOf).filter((group) => group !== undefined));
}
