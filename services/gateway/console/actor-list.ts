import type { StoredRecord } from "../../../protocol/records/index.js";
import { shown } from "../../../protocol/resources/index.js";
import { badRequest } from "../http/status.js";
import { pageOf, textIn, type DataRequest } from "./data-request.js";
import { LISTED_KINDS, type ActorRow, type ListedKind, type Page } from "../../../protocol/console.js";

function detailsOf(record: StoredRecord): Partial<ActorRow> {
  switch (record.kind) {
    case "GameServer": {
      const { host, address, ports, since, reason, hostNote } = record.data;
      const port = ports?.[0]?.port;
      return { host, address: port ? `${address}:${port}` : address, since, note: reason?.message ?? hostNote };
    }
    case "GameServerSet":
      return { note: (record.data.waiting ?? record.data.reason)?.message };
    case "Fleet":
    case "AnalysisRun":
      return { note: record.data.status.message };
    case "Host":
      return { address: record.data.status.address, note: record.data.status.message };
    case "FleetAutoscaler":
      return { fleet: record.data.spec.fleetName };
    default:
      return {};
  }
}

export function actorRowOf(record: StoredRecord): ActorRow {
  const { kind, namespace, name, state, pool, data } = record;
  const since = "meta" in data ? data.meta.createdAt : undefined;
  return { kind: kind as ListedKind, namespace, name, state, fleet: pool || undefined, since, ...detailsOf(record) };
}

export function listActors(request: DataRequest): Promise<Page<ActorRow>> {
  const { model } = request.context;
  const [namespace, set, state] = ["namespace", "set", "state"].map((name) => textIn(request, name));
  const kind = LISTED_KINDS.find((each) => each === textIn(request, "kind"));
  if (!kind) throw badRequest(`kind is ${shown(textIn(request, "kind"))}: use ${LISTED_KINDS.join(", ")}`);
  if (kind === "Shard") {
    const shards = model.store.shards.table.rows.valuesArray().sort((left, right) => +left.name - +right.name);
    return pageOf(request, shards, ({ name, state, since, owner }) => {
      return { kind, namespace: "", name, state, since, note: owner && `run by ${owner}` };
    });
  }
  const matches = (record: StoredRecord): boolean =>
    record.name !== "" &&
    (!state || record.state === state) &&
    (!set || (record.kind === "GameServer" && record.data.set === set));
  return pageOf(request, model.list(kind, namespace) as Iterable<StoredRecord>, actorRowOf, matches);
}
