import { isSame } from "../../../actors/metadata.js";
import { DOCUMENT_KINDS } from "../../../protocol/addresses.js";
import {
  type KeptKind,
  BATCH_CHANGES_MAX,
  changesOf,
  isRewrite,
  versionAt,
  type Batch,
  type Change,
  type RecordOf,
  type StoredRecord,
} from "../../../protocol/records/index.js";
import { Events } from "./events.js";
import { KeptSnapshots } from "./kept-snapshots.js";
import { Namespaces } from "./namespaces.js";
import { Regions } from "./regions.js";
import { Shards } from "./shards.js";
import { Table, type Row, type SetRecord } from "./table.js";

export type ChangeListener = (kind: KeptKind, before?: StoredRecord, after?: StoredRecord) => void;

/** How many changes a watch may fall behind, or resume from. */
export const SERVER_HISTORY_LENGTH = 32_768;
export const SERVER_HISTORY_BYTES_MAX = 64 * 1024 * 1024;
export const HISTORY_LENGTH = 4096;

const PLAIN_ACTORS: KeptKind[] = [
  "Fleet",
  "Pool",
  "GameServerSet",
  "Host",
  "HostPool",
  "FleetAutoscaler",
  "AnalysisRun",
];

function derivedLabels({ data: { routing } }: SetRecord): unknown {
  return [routing?.role, routing?.revision, routing?.allocated, routing?.metadata];
}

/** The records from one read of the journal with no gap. After a gap, a new Store replaces it. */
export class Store {
  /** The last stream sequence read. */
  position = 0;
  isLoading = true;
  readonly events = new Events();
  readonly snapshots = new KeptSnapshots();
  readonly regions = new Regions();
  readonly namespaces: Namespaces;
  readonly shards: Shards;
  private readonly tables = new Map<string, Table<Row>>();

  constructor(
    { shardCount, era }: { shardCount: number; era: number },
    private readonly onChange: ChangeListener,
  ) {
    this.namespaces = new Namespaces(era);
    this.shards = new Shards(shardCount, era);
    for (const kind of [...PLAIN_ACTORS, ...DOCUMENT_KINDS, "ConfigSnapshot", "MatchCounts", "Debt"])
      this.tables.set(kind, new Table(HISTORY_LENGTH));
    this.tables.set("GameServer", new Table(SERVER_HISTORY_LENGTH, SERVER_HISTORY_BYTES_MAX));
    this.tables.set("PendingMatch", new Table(SERVER_HISTORY_LENGTH));
    this.tables.set("PendingAudit", new Table(1));
    this.tables.set("Namespace", this.namespaces.table);
  }

  /** At or above the version of every change read, and below that of any other. */
  get version(): number {
    return versionAt(this.position, BATCH_CHANGES_MAX - 1);
  }

  table<Kind extends KeptKind>(kind: Kind): Table<RecordOf<Kind>> {
    return this.tables.get(kind) as Table<RecordOf<Kind>>;
  }

  finishLoading(): void {
    this.isLoading = false;
    for (const { history } of this.allTables()) history.open(this.version);
  }

  close(): void {
    for (const { history } of this.allTables()) history.close();
  }

  /** False, with nothing changed, if batches before this one were missed. */
  apply(batch: Batch): boolean {
    if (!this.shards.follows(batch, this.isLoading)) return false;
    this.shards.apply(batch);
    const servers = this.table("GameServer");
    const changes = changesOf(batch, ({ namespace, name }) => servers.get(namespace, name));
    const findSet = this.setFinder(changes);
    for (const change of changes) {
      // A rewritten record matters only while loading, when the original may have been purged.
      if (this.tables.has(change.kind) && (this.isLoading || !isRewrite(change, batch))) {
        this.applyChange(change, batch.at, findSet);
      }
    }
    if (batch.events) this.events.apply(batch);
    return true;
  }

  /** A batch may hold a server before its new set, or after its set's removal. */
  private setFinder(changes: Change[]): (server: RecordOf<"GameServer">) => SetRecord | undefined {
    const sets = this.table("GameServerSet");
    const inBatch: SetRecord[] = [];
    for (const change of changes) {
      if (change.kind !== "GameServerSet") continue;
      const set = change.data ? (change as SetRecord) : sets.get(change.namespace, change.name);
      if (set) inBatch.push(set);
    }
    return ({ namespace, data: { set: name } }) =>
      name === undefined
        ? undefined
        : (sets.get(namespace, name) ?? inBatch.find((set) => set.name === name && set.namespace === namespace));
  }

  private applyChange(change: Change, at: number, findSet: ReturnType<Store["setFinder"]>): void {
    const { namespace, name, version } = change;
    const kind = change.kind as KeptKind;
    const table = this.table(kind) as Table<StoredRecord>;
    const before = table.get(namespace, name);
    const after = change.data === null ? undefined : change;
    const subject = after ?? before;
    // A removal in one pool says nothing of a record of that name in another.
    if (!subject || (!after && (before?.pool ?? "") !== (change.pool ?? ""))) return;

    let replacedBytes = 0;
    if (subject.kind === "Namespace") this.namespaces.setRecord(name, after && subject, version, at);
    else {
      const set = subject.kind === "GameServer" ? findSet(subject) : undefined;
      replacedBytes = table.change({ version, before, after, set });
    }

    if (subject.kind === "Host") this.regions.hostChanged(before as RecordOf<"Host">, after && subject, version);
    if (namespace !== "" && kind !== "Pool" && kind !== "MatchCounts" && !(before && after)) {
      const createdAt = "meta" in subject.data ? subject.data.meta.createdAt : at;
      this.namespaces.count(namespace, after ? 1 : -1, version, createdAt);
    }
    if (this.isLoading) return;
    if (before?.kind === "GameServerSet" && after?.kind === "GameServerSet") this.relabelServers(before, after);
    // Servers' changes keep their set as it was.
    if (kind === "GameServerSet") this.table("GameServer").history.charge(replacedBytes);
    this.onChange(kind, before, after);
  }

  /** True if a table has more to sort. */
  sortAhead(): boolean {
    return this.allTables()
      .map((table) => table.sortAhead())
      .includes(true);
  }

  private relabelServers(setBefore: SetRecord, set: SetRecord): void {
    if (isSame(derivedLabels(setBefore), derivedLabels(set))) return;
    const { rows, history } = this.table("GameServer");
    history.push({ version: set.version, set, relabel: { setBefore, servers: rows.clone() } });
  }

  private allTables(): Table<Row>[] {
    return [...this.tables.values(), this.events.table, this.shards.table, this.regions.table];
  }
}
