import { markOfHost, type ActorRow, type ListedKind } from "../../../protocol/console.js";
import type { StoredRecord } from "../../../protocol/records/index.js";

function detailsOf(record: StoredRecord): Partial<ActorRow> {
  switch (record.kind) {
    case "GameServer": {
      const { host, address, ports, since, reason, hostNote } = record.data;
      const port = ports?.[0]?.port;
      return { host, address: port ? `${address}:${port}` : address, since, note: reason?.message ?? hostNote };
    }
    case "GameServerSet":
      return { note: (record.data.waiting ?? record.data.reason)?.message };
    case "Fleet": {
      const { phase, message } = record.data.status;
      return { mark: phase, note: message };
    }
    case "AnalysisRun":
    case "HostPool":
      return { note: record.data.status.message };
    case "Host":
      return {
        address: record.data.status.address,
        note: record.data.status.message,
        mark: markOfHost(record.data.spec),
      };
    case "FleetAutoscaler":
      return { fleet: record.data.spec.fleetName, note: record.data.status.message };
    default:
      return {};
  }
}

export function actorRowOf(record: StoredRecord): ActorRow {
  const { kind, namespace, name, state, pool, data } = record;
  const since = "meta" in data ? data.meta.createdAt : undefined;
  return { kind: kind as ListedKind, namespace, name, state, fleet: pool || undefined, since, ...detailsOf(record) };
}
