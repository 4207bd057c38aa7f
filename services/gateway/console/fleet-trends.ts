import type { RecordOf, StoredRecord } from "../../../protocol/records/index.js";
import type { ReadModel } from "../index.js";
import { Series } from "./series.js";

type SetRecord = RecordOf<"GameServerSet">;

export interface FleetPast {
  series: Series;
  /** Oldest first. */
  ended: { server: RecordOf<"GameServer">; at: number }[];
}

const ENDED_KEPT_MAX = 20;
const NO_SERVERS = { readyReplicas: 0, allocatedReplicas: 0, allocations: 0 };

/**
 * What the read model forgets, kept so that it is there when somebody comes to look. It follows sets, whose counts
 * are coalesced, so an allocation adds no work here.
 */
export class RecentPast {
  private readonly fleets = new Map<string, FleetPast>();
  readonly stop: () => void;

  constructor(private readonly model: ReadModel) {
    if (model.isReady()) this.startAfresh();
    this.stop = model.subscribe({
      changed: (_kind, before, after) => this.changed(before, after),
      reset: () => this.startAfresh(),
    });
  }

  find(namespace: string, fleet: string): FleetPast | undefined {
    return this.fleets.get(`${namespace}/${fleet}`);
  }

  private open(namespace: string, fleet: string): FleetPast {
    const past = this.find(namespace, fleet) ?? { series: new Series(Date.now()), ended: [] };
    this.fleets.set(`${namespace}/${fleet}`, past);
    return past;
  }

  private startAfresh(): void {
    this.fleets.clear();
    for (const set of this.model.list("GameServerSet")) this.setChanged(undefined, set);
  }

  private changed(before: StoredRecord | undefined, after: StoredRecord | undefined): void {
    const record = after ?? before;
    if (record?.kind === "GameServerSet")
      this.setChanged(before as SetRecord | undefined, after as typeof record | undefined);
    else if (after) return;
    else if (record?.kind === "GameServer") {
      const { ended = [] } = this.find(record.namespace, record.pool ?? "") ?? {};
      if (ended.push({ server: record, at: Date.now() }) > ENDED_KEPT_MAX) ended.shift();
    } else if (record?.kind === "Fleet") this.fleets.delete(`${record.namespace}/${record.name}`);
  }

  private setChanged(before: SetRecord | undefined, after: SetRecord | undefined): void {
    const { namespace, pool } = (after ?? before) as SetRecord;
    if (!pool) return;
    const [was, is] = [before?.data.status ?? NO_SERVERS, after?.data.status ?? NO_SERVERS];
    const allocations = before && after ? Math.max(0, is.allocations - was.allocations) : 0;
    const [ready, allocated] = [is.readyReplicas - was.readyReplicas, is.allocatedReplicas - was.allocatedReplicas];
    this.open(namespace, pool).series.add(Date.now(), ready, allocated, allocations);
  }
}
