import type { RecordOf } from "../../../protocol/records/index.js";
import type { Priority } from "../../../protocol/resources/index.js";
import { isClosed } from "../../../protocol/views/game-server.js";
import { groupOf, isHeld, type Group, type ServerRecord } from "../../game-server/states.js";
import { CounterIndex } from "./counter-index.js";
import { MatchTally } from "./match-tally.js";
import { orderBy, Selection } from "./selection.js";
import { OccupancySums } from "./sums.js";

/** Each kept selection or posting list costs a little at every change of a server. */
const SELECTIONS_MAX = 32;
const POSTINGS_MAX = 16;
/** A selector is worth an index once it has been asked twice among this many that have none. */
const RECENT_KEYS_MAX = 32;

/** The words under which a server is found in one posting list, such as its value of one label. */
export type Terms = (server: ServerRecord) => readonly string[];

export interface SelectionQuery {
  /** Equal for queries that select the same servers in the same order. */
  key: string;
  passes(server: ServerRecord): boolean;
  priorities?: Priority[];
  /** Servers among which are all that pass. Read only when the selection is first made. */
  source(): Iterable<ServerRecord>;
}

interface Postings {
  terms: Terms;
  servers: Map<string, Set<ServerRecord>>;
}

const perGroup = <Value>(make: () => Value): Record<Group, Value> => ({
  unplaced: make(),
  starting: make(),
  ready: make(),
  reserved: make(),
  allocated: make(),
  lost: make(),
  failed: make(),
  stopping: make(),
});

/** One set's servers, indexed. It is derived from the records, and never stored. */
export class SetInventory {
  /** Absent for the servers that have no set. */
  record: RecordOf<"GameServerSet"> | undefined;
  readonly groups = perGroup(() => new Set<ServerRecord>());
  readonly sums = perGroup(() => new OccupancySums());
  /** Of the held servers that are closed. */
  closedSums = new OccupancySums();
  /** The servers on each host, in any state, and the free ones among them. */
  readonly onHost = new Map<string, { all: number; free: number }>();
  /** What most requests ask for. It is always kept, so that none of them waits for it to be made. */
  readonly anyReady = new Selection((server) => groupOf(server) === "ready");
  readyWithOwnLabels = 0;
  size = 0;
  /** Running totals. The set stores them at each review, so a crash forgets the last moment's. */
  allocations = 0;
  ordinaryAllocations = 0;
  readonly matchesBegun = new MatchTally();
  /** When the newest server that has been Ready, or held, was created. */
  newestReady = 0;
  newestHeld = 0;

  private readonly selections = new Map<string, Selection>();
  private readonly recentKeys = new Set<string>();
  private readonly counterIndexes = new Map<string, CounterIndex>();
  private readonly postings = new Map<string, Postings>();

  setRecord(record: RecordOf<"GameServerSet"> | undefined): void {
    if (record && !this.record) {
      ({ allocations: this.allocations, ordinaryAllocations: this.ordinaryAllocations } = record.data.status);
      this.matchesBegun.load(record.data.status);
    }
    // The set's template and routing are part of the servers' labels, which selections and sums test.
    const isRelabelled = !record || !this.record || record.data.routing !== this.record.data.routing;
    this.record = record;
    if (!isRelabelled) return;
    this.selections.clear();
    this.postings.clear();
    this.closedSums = new OccupancySums();
    for (const server of this.all(["allocated", "reserved"]))
      if (isClosed(server, record)) this.closedSums.add(server.data, 1n);
  }

  replace(before: ServerRecord | undefined, after: ServerRecord | undefined): void {
    if (before) this.count(before, -1);
    if (after) this.count(after, 1);
    this.matchesBegun.replace(before, after);
    if (!before || !after) return;
    // Negative when a turn is undone.
    const allocations = after.data.allocations - before.data.allocations;
    this.allocations += allocations;
    const wasReady = (allocations > 0 ? before : after).state === "Ready";
    if (wasReady && this.record?.data.routing?.ready !== "preview") this.ordinaryAllocations += allocations;
  }

  private count(server: ServerRecord, sign: 1 | -1): void {
    const { data } = server;
    const group = groupOf(server);
    this.size += sign;
    if (sign > 0) {
      this.groups[group].add(server);
      for (const selection of this.selections.values()) selection.add(server);
      if (group === "ready") this.newestReady = Math.max(this.newestReady, data.meta.createdAt);
      else if (isHeld(server.state)) this.newestHeld = Math.max(this.newestHeld, data.meta.createdAt);
    } else {
      this.groups[group].delete(server);
      for (const selection of this.selections.values()) selection.delete(server);
    }
    if (group === "ready") {
      if (sign > 0) this.anyReady.add(server);
      else this.anyReady.delete(server);
      if (data.meta.labels) this.readyWithOwnLabels += sign;
    }
    for (const postings of this.postings.values()) post(postings, server, sign);
    for (const index of this.counterIndexes.values()) index.post(server, sign);
    if (data.counters || data.lists || data.players) {
      this.sums[group].add(data, sign > 0 ? 1n : -1n);
      if ((group === "allocated" || group === "reserved") && isClosed(server, this.record))
        this.closedSums.add(data, sign > 0 ? 1n : -1n);
    }
    if (data.host === undefined) return;
    const here = this.onHost.get(data.host) ?? { all: 0, free: 0 };
    here.all += sign;
    if (group === "ready" || group === "starting") here.free += sign;
    if (here.all === 0) this.onHost.delete(data.host);
    else this.onHost.set(data.host, here);
  }

  /** Costs a pass over the query's source the first time, and nothing after that. */
  select(query: SelectionQuery): Selection {
    const known = this.selections.get(query.key);
    if (known) return known;
    const selection = new Selection(query.passes, query.priorities);
    for (const server of query.source()) selection.add(server);
    if (this.selections.size >= SELECTIONS_MAX) this.dropSmallestSelection();
    this.selections.set(query.key, selection);
    return selection;
  }

  /**
   * The query's index or else, for a query that only one caller asks, the first server on each host that passes. To
   * make an index for one caller's window of ratings costs many times what it costs to look at its source once.
   */
  selectionOrHeads(query: SelectionQuery): Selection | ServerRecord[] {
    if (this.selections.has(query.key) || this.recentKeys.delete(query.key)) return this.select(query);
    if (this.recentKeys.size >= RECENT_KEYS_MAX) this.recentKeys.clear();
    this.recentKeys.add(query.key);
    const order = orderBy(query.priorities);
    const heads = new Map<string | undefined, ServerRecord>();
    for (const server of query.source()) {
      const head = heads.get(server.data.host);
      if ((!head || order(server, head) < 0) && query.passes(server)) heads.set(server.data.host, server);
    }
    return [...heads.values()];
  }

  /** The servers whose count of `counter` is in this range. The index is made on first use. */
  withCount(counter: string, least: number, most: number): ServerRecord[] {
    let index = this.counterIndexes.get(counter);
    if (!index) {
      index = new CounterIndex(counter);
      for (const server of this.all()) index.post(server, 1);
      if (this.counterIndexes.size >= POSTINGS_MAX) this.counterIndexes.clear();
      this.counterIndexes.set(counter, index);
    }
    return index.between(least, most);
  }

  /** The smallest is the cheapest to make again, and one-off selectors, such as a match's id, are small. */
  private dropSmallestSelection(): void {
    const [key] = [...this.selections].reduce((least, next) => (next[1].size < least[1].size ? next : least));
    this.selections.delete(key);
  }

  /** The servers that have `term` in the posting list `key`, which is made on first use. */
  find(key: string, terms: Terms, term: string): ReadonlySet<ServerRecord> {
    let postings = this.postings.get(key);
    if (!postings) {
      postings = { terms, servers: new Map() };
      for (const server of this.all()) post(postings, server, 1);
      if (this.postings.size >= POSTINGS_MAX) this.postings.clear();
      this.postings.set(key, postings);
    }
    return postings.servers.get(term) ?? new Set();
  }

  named(name: string): ReadonlySet<ServerRecord> {
    return this.find("name", (server) => [server.name], name);
  }

  *all(groups: Group[] = Object.keys(this.groups) as Group[]): Generator<ServerRecord> {
    for (const group of groups) yield* this.groups[group];
  }
}

function post({ terms, servers }: Postings, server: ServerRecord, sign: 1 | -1): void {
  for (const term of terms(server)) {
    const found = servers.get(term) ?? new Set();
    if (sign > 0) found.add(server);
    else found.delete(server);
    if (found.size === 0) servers.delete(term);
    else servers.set(term, found);
  }
}
