/** From a match's entries to its one record. */
import type { MatchEntry, PendingRecord } from "../../../protocol/records/index.js";
import type { Match, MatchFile } from "../../../protocol/resources/index.js";
import { FILES, nameKey, placeOf, requestKey, termOf, type Group, type KeptEntry } from "../../lib/history/index.js";
import type { LogView } from "./log/view.js";
import { READ_AT_ONCE } from "./page.js";

type EndEntry = Extract<MatchEntry, { type: "match" }>;
export type Kept = KeptEntry & { entry: MatchEntry };

/** Where entries are: in the log, and on their way to it. */
export interface Sources {
  view?: LogView;
  pending: KeptEntry[];
}

export const keptOf = ({ version, data }: PendingRecord): KeptEntry => ({ version, entry: data.entry });

export function subjectOf(entry: MatchEntry): { namespace: string; name: string } {
  if (entry.type !== "match") return entry;
  return { namespace: entry.match.metadata.namespace ?? "", name: entry.match.metadata.name };
}

function isOfMatch(kept: KeptEntry): kept is Kept {
  return kept.entry.type !== "gap" && kept.entry.type !== "audit";
}

export async function inTurns<Item, Result>(items: Item[], each: (item: Item) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (let at = 0; at < items.length; at += READ_AT_ONCE)
    results.push(...(await Promise.all(items.slice(at, at + READ_AT_ONCE).map(each))));
  return results;
}

/** The wanted entries of these chunks, and then those that are pending. */
async function entriesIn(
  { view, pending }: Sources,
  chunks: number[],
  isWanted: (kept: Kept) => boolean,
): Promise<Kept[]> {
  const wantedOf = (entries: KeptEntry[] = []): Kept[] => entries.filter(isOfMatch).filter(isWanted);
  const stored = await inTurns(chunks, async (sequence) => wantedOf((await view?.chunk(sequence))?.entries));
  return [...stored.flat(), ...wantedOf(pending)];
}

/** Oldest first. */
export async function entriesOf(sources: Sources, namespace: string, name: string): Promise<Kept[]> {
  return entriesIn(sources, (await sources.view?.withKey(nameKey(name))) ?? [], ({ entry }) => {
    const subject = subjectOf(entry);
    return subject.name === name && subject.namespace === namespace;
  });
}

export async function entriesWithRequest(sources: Sources, requestId: string): Promise<Kept[]> {
  return entriesIn(sources, (await sources.view?.withKey(requestKey(requestId))) ?? [], ({ entry }) =>
    (entry.type === "match"
      ? entry.match.status.requestIds
      : entry.type === "requestIds"
        ? entry.requestIds
        : []
    ).includes(requestId),
  );
}

/**
 * A match's first end is its true one. Only HostLost is corrected: by another outcome, or by a later loss of a match
 * that had played on. A loss that a restore merely repeats lacks `corrects`.
 */
export function replaces({ match, corrects }: EndEntry, earlier: Match | undefined): boolean {
  if (earlier?.status.outcome !== "HostLost") return !earlier;
  const endOf = ({ status }: Match): number => Date.parse(status.endedAt ?? "");
  return match.status.outcome !== "HostLost" || (corrects === true && endOf(match) > endOf(earlier));
}

/**
 * Whether another entry may say how this match ended. Its host may have returned, or a restore may have brought it
 * back after it had ended: `era` is that of the journal in which this entry was made.
 */
export function mayHaveRival({ metadata, status }: Match, era: number): boolean {
  return status.outcome === "HostLost" || placeOf(metadata.name) < era;
}

/** `entries` are all of one match, oldest first. */
export function recordOf(entries: Kept[]): Match | undefined {
  let match: Match | undefined;
  let latest = 0;
  let kept: { files: MatchFile[]; message?: string } = { files: [] };
  for (const { entry, version } of entries) {
    if (entry.type === "files") kept = entry;
    else if (entry.type === "match" && replaces(entry, match)) match = entry.match;
    else continue;
    latest = Math.max(latest, version);
  }
  if (!match) return undefined;
  return {
    ...match,
    metadata: { ...match.metadata, resourceVersion: String(latest) },
    status: {
      ...match.status,
      ...(kept.files.length > 0 && { files: kept.files }),
      ...(kept.message && { filesMessage: kept.message }),
    },
  };
}

/** The entries that add files to these matches, by name. Undefined if looking each up is the shorter way. */
export async function filesOf(sources: Sources, matches: Match[]): Promise<Map<string, Kept[]> | undefined> {
  const names = new Set(matches.map(({ metadata }) => metadata.name));
  const places = [...names].map(placeOf);
  const scopes = new Set(matches.map(({ metadata }) => termOf(metadata.namespace ?? "")));
  const select = ([scope, , sort, least, most]: Group): boolean =>
    sort === FILES && (scope === 0 || scopes.has(scope)) && places.some((place) => least <= place && place <= most);
  const chunks: number[] = [];
  for await (const sequence of sources.view?.forwards(select, 0) ?? [])
    if (chunks.push(sequence) > 2 * names.size) return undefined;
  const byName = new Map<string, Kept[]>();
  for (const kept of await entriesIn(sources, chunks, ({ entry }) => entry.type === "files" && names.has(entry.name))) {
    const { name } = subjectOf(kept.entry);
    byName.set(name, [...(byName.get(name) ?? []), kept]);
  }
  return byName;
}
