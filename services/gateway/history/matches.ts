import { StadionError } from "../../../protocol/errors.js";
import { parseMatchName } from "../../../protocol/match-names.js";
import { describeGap } from "../../../protocol/messages/index.js";
import type { Gap, PendingRecord, RecordOf } from "../../../protocol/records/index.js";
import { shown, type Match, type MatchOutcome } from "../../../protocol/resources/index.js";
import { runningMatchOf } from "../../../protocol/views/match.js";
import { placeOf, type KeptEntry } from "../../lib/history/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { rowKey, scan, type Rows, type SetRecord } from "../read-model/table.js";
import { selectTerms } from "./filter.js";
import type { LogReader } from "./log/reader.js";
import type { LogView } from "./log/view.js";
import { gapsSince, newestFirst, readPage, TOP, type Mark, type Page } from "./page.js";
import {
  entriesOf,
  entriesWithRequest,
  filesOf,
  inTurns,
  keptOf,
  mayHaveRival,
  recordOf,
  subjectOf,
  type Kept,
  type Sources,
} from "./records.js";

/** What is absent or empty matches all. */
export interface MatchFilter {
  namespace?: string;
  name?: string;
  fleet?: string;
  outcome?: MatchOutcome;
  hasEnded?: true;
  /** Unix milliseconds. Only matches that ran at or after this time. */
  since?: number;
  requestId?: string;
  /** A further test, which the index does not know. */
  accepts?(match: Match): boolean;
}

export interface MatchPage extends Page<Match> {
  gaps: Gap[];
  /** The read model's version at which it was read. */
  version: number;
}

type Server = RecordOf<"GameServer">;
/** `kept` is absent once `match` is the whole record. */
type Item = Mark & { match: Match; kept?: Kept; hasRival?: boolean };

/** But for the request id, which a match may not show. */
export function passes(filter: MatchFilter, match: Match): boolean {
  const { metadata, status } = match;
  return (
    (!filter.namespace || metadata.namespace === filter.namespace) &&
    (!filter.name || metadata.name === filter.name) &&
    (!filter.fleet || status.fleet === filter.fleet) &&
    (!filter.outcome || status.outcome === filter.outcome) &&
    (!filter.hasEnded || status.outcome !== "Running") &&
    (!filter.since || status.endedAt === undefined || Date.parse(status.endedAt) >= filter.since) &&
    filter.accepts?.(match) !== false
  );
}

function itemOf(match: Match): Item {
  const { namespace = "", name } = match.metadata;
  return { place: placeOf(name), id: rowKey(namespace, name), match };
}

/**
 * The journal at one moment. A match is then on its server, in a pending entry, or in the log, which is read later.
 * So one that ends meanwhile is seen, and seen once.
 */
class Moment {
  readonly version: number;
  readonly pendingRecords: PendingRecord[];
  readonly pending: KeptEntry[];
  private readonly servers: Rows<Server>;
  private readonly sets: Rows<SetRecord>;

  constructor({ store }: ReadModel) {
    this.version = store.version;
    this.servers = store.table("GameServer").rows.clone();
    this.sets = store.table("GameServerSet").rows.clone();
    this.pendingRecords = store.table("PendingMatch").rows.valuesArray() as PendingRecord[];
    this.pending = this.pendingRecords.map(keptOf).sort((left, right) => left.version - right.version);
  }

  running(namespace: string, name: string): Match | undefined {
    const parsed = parseMatchName(name);
    const server = parsed && this.servers.get(rowKey(namespace, parsed.server));
    return server && server.data.match?.id === parsed.id ? this.matchOn(server) : undefined;
  }

  /** The first `count` after the mark. Only those are made into resources, and any that began with the last. */
  allRunning(filter: MatchFilter, after: Mark, count: number): Item[] {
    const { namespace, fleet, outcome = "Running", requestId } = filter;
    if (outcome !== "Running" || filter.hasEnded) return [];
    const held: { place: number; server: Server }[] = [];
    for (const server of scan(this.servers, namespace ? rowKey(namespace, "") : "")) {
      const { match } = server.data;
      if (!match || match.id > after.place || (fleet && server.pool !== fleet)) continue;
      if (!requestId || match.requestIds?.includes(requestId)) held.push({ place: match.id, server });
    }
    const items: Item[] = [];
    for (const { place, server } of held.sort((left, right) => right.place - left.place)) {
      if (place < (items[count - 1]?.place ?? 0)) break;
      const match = this.matchOn(server);
      const item = match && passes(filter, match) ? itemOf(match) : undefined;
      if (item && newestFirst(after, item) < 0) items.push(item);
    }
    return items;
  }

  private matchOn(server: Server): Match | undefined {
    return runningMatchOf(server, this.sets.get(rowKey(server.namespace, server.data.set ?? "")));
  }
}

/** Finds matches, running or ended. It has every match that the read model has seen, so sync that first. */
export class Matches {
  constructor(
    private readonly model: ReadModel,
    private readonly reader: LogReader,
    private readonly era: number,
  ) {}

  /** A running match needs no history. */
  async get(namespace: string, name: string): Promise<Match | undefined> {
    if (!parseMatchName(name)) return undefined;
    const moment = new Moment(this.model);
    const { pending } = moment;
    const ended = async (view: LogView): Promise<Match | undefined> =>
      recordOf(await entriesOf({ view, pending }, namespace, name));
    return moment.running(namespace, name) ?? this.reader.read(ended);
  }

  async require(namespace: string, name: string): Promise<Match> {
    const match = await this.get(namespace, name);
    if (match) return match;
    throw new StadionError("NotFound", await this.whyMissing(name));
  }

  /** It names a gap in which the record may have been dropped. */
  async whyMissing(name: string): Promise<string> {
    const message = `matches.stadion.dev ${shown(name)} not found`;
    if (!parseMatchName(name)) return message;
    const { pendingRecords } = new Moment(this.model);
    const gap = (await this.reader.read((view) => gapsSince(view, pendingRecords, placeOf(name)))).at(-1);
    return gap ? `${message}; ${describeGap(gap, "matches").message}` : message;
  }

  /** Newest first, by when they began. A page may be short, and still not be the last. */
  async list(filter: MatchFilter, limit: number, after = TOP): Promise<MatchPage> {
    const moment = new Moment(this.model);
    const { version, pending, pendingRecords } = moment;
    const running = moment.allRunning(filter, after, limit + 1);
    const read = async (view: LogView | undefined): Promise<MatchPage> => {
      const sources = { view, pending };
      const isLookUp = filter.requestId || (filter.name && filter.namespace);
      const itemsIn = (entries: KeptEntry[], era: number): Item[] => endedItems(entries, era, filter, moment);
      const { items, next } = await readPage(isLookUp ? undefined : view, {
        after,
        limit,
        known: running.concat(isLookUp ? await lookUp(sources, filter, moment) : itemsIn(pending, this.era)),
        select: selectTerms([filter.namespace, filter.fleet, filter.outcome], filter.since),
        itemsIn: ({ entries, era }) => itemsIn(entries, era),
      });
      const matches = (await completed(sources, items)).filter((match) => passes(filter, match));
      const hasGaps = view && !(isLookUp && matches.length > 0);
      const gaps = hasGaps ? await gapsSince(view, pendingRecords, next?.place ?? filter.since ?? 0) : [];
      return { items: matches, next, gaps, version };
    };
    return filter.outcome === "Running" && !filter.requestId ? read(undefined) : this.reader.read(read);
  }
}

function endedItems(entries: KeptEntry[], era: number, filter: MatchFilter, moment: Moment): Item[] {
  const items: Item[] = [];
  for (const { entry, version } of entries) {
    if (entry.type !== "match" || !passes(filter, entry.match)) continue;
    const { namespace, name } = subjectOf(entry);
    // Its host has returned, or a restore has brought it back.
    if (moment.running(namespace, name)) continue;
    items.push({ ...itemOf(entry.match), kept: { entry, version }, hasRival: mayHaveRival(entry.match, era) });
  }
  return items;
}

async function lookUp(sources: Sources, filter: MatchFilter, moment: Moment): Promise<Item[]> {
  const { namespace = "", name = "", requestId } = filter;
  const found = requestId ? await entriesWithRequest(sources, requestId) : undefined;
  const subjects = found?.map(({ entry }) => subjectOf(entry)) ?? [{ namespace, name }];
  const matches = await inTurns(
    subjects.filter((subject) => !namespace || subject.namespace === namespace),
    async (each) =>
      moment.running(each.namespace, each.name) ?? recordOf(await entriesOf(sources, each.namespace, each.name)),
  );
  return matches.flatMap((match) => (match && passes(filter, match) ? itemOf(match) : []));
}

/** With their files and corrections. */
async function completed(sources: Sources, items: Item[]): Promise<Match[]> {
  const ended = items.flatMap(({ kept, match }) => (kept ? match : []));
  const files = ended.length > 0 ? await filesOf(sources, ended) : undefined;
  return inTurns(items, async ({ match, kept, hasRival }) => {
    if (!kept) return match;
    const { namespace, name } = subjectOf(kept.entry);
    const entries = files && !hasRival ? (files.get(name) ?? []) : await entriesOf(sources, namespace, name);
    return recordOf([...entries, kept]) as Match;
  });
}
