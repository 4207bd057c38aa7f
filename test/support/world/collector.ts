import { keyOf, type RecordKind } from "../../../protocol/addresses.js";
import type { KeptKind, StoredRecord } from "../../../protocol/records/index.js";
import { Collector, type CollectorParts } from "../../../services/gateway/collector.js";
import type { ModelListener } from "../../../services/gateway/read-model/read-model.js";
import type { World } from "../world.js";
import { Process } from "./clock.js";

const LAG_MS = 200;

/** A gateway's own collector, on a read model that lags behind the journal. Returns what kills it. */
export function startCollector(world: World): () => void {
  const clock = new Process("collector", world.clock);
  let records = new Map<string, StoredRecord>(world.journal.records);
  let listener: ModelListener;
  function catchUp(): void {
    const before = records;
    records = new Map(world.journal.records);
    for (const key of new Set([...before.keys(), ...records.keys()])) {
      const [was, is] = [before.get(key), records.get(key)];
      if (was !== is) listener.changed((was ?? is)!.kind as KeptKind, was, is);
    }
  }
  const follow = (): unknown => clock.after(LAG_MS, () => (catchUp(), follow()));
  const model = {
    get: (kind: RecordKind, namespace: string, name: string) => records.get(keyOf({ kind, namespace, name })),
    list: (kind: RecordKind, namespace?: string) =>
      [...records.values()].filter((each) => each.kind === kind && (namespace ?? each.namespace) === each.namespace),
    sync: async () => catchUp(),
    subscribe: (given: ModelListener) => ((listener = given), () => {}),
  };
  const parts = { model, actors: { ask: world.send.bind(world) }, clock, log: world.log, newUid: () => world.newUid() };
  const collector = new Collector(parts as unknown as CollectorParts);
  listener!.reset();
  follow();
  return () => {
    collector.stop();
    clock.isDead = true;
  };
}
