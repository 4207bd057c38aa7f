import type { ActorRow } from "../../../protocol/console.js";
import type { StoredRecord } from "../../../protocol/records/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import type { SetRecord } from "../read-model/table.js";
import { actorRowOf } from "./actor-row.js";
import { Series } from "./series.js";

export interface FleetTrend {
  series: Series;
  /** Oldest first. Only what the page shows, since a server's record may be large. */
  ended: ActorRow[];
}

const ENDED_KEPT_MAX = 20;
const NO_SERVERS = { readyReplicas: 0, allocatedReplicas: 0, allocations: 0 };

/**
 * Each fleet's recent counts and ended servers, which the read model does not keep. It follows sets, whose counts
 * are coalesced, so an allocation adds no work here.
 */
export class FleetTrends {
  private readonly fleets = new Map<string, FleetTrend>();
  readonly stop: () => void;

  constructor(private readonly model: ReadModel) {
    if (model.isReady()) this.reset();
    this.stop = model.subscribe({
      changed: (_kind, before, after) => this.changed(before, after),
      reset: () => this.reset(),
    });
  }

  find(namespace: string, fleet: string): FleetTrend | undefined {
    return this.fleets.get(`${namespace}/${fleet}`);
  }

  private open(namespace: string, fleet: string): FleetTrend {
    const trend = this.find(namespace, fleet) ?? { series: new Series(Date.now()), ended: [] };
    this.fleets.set(`${namespace}/${fleet}`, trend);
    return trend;
  }

  private reset(): void {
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
      if (ended.push({ ...actorRowOf(record), since: Date.now() }) > ENDED_KEPT_MAX) ended.shift();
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
