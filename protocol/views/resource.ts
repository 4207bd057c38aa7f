import type { RecordOf, StoredRecord, WritableMeta } from "../records/index.js";
import {
  findKind,
  REVISION_ANNOTATION,
  type GameServerSet,
  type HostState,
  type KindName,
  type Resource,
} from "../resources/index.js";
import { gameServerOf } from "./game-server.js";
import { metadataOf } from "./metadata.js";
import { DOCUMENT_KINDS } from "../addresses.js";

/** The kinds of record that the API shows. */
export type StoredKind = Extract<KindName, StoredRecord["kind"]>;
export type ResourceRecord = Extract<StoredRecord, { kind: StoredKind }>;

function gameServerSetOf(record: RecordOf<"GameServerSet">): Pick<GameServerSet, "metadata" | "spec" | "status"> {
  const { spec, status, reason, routing } = record.data;
  const { replicas, readyReplicas, reservedReplicas, allocatedReplicas, shutdownReplicas } = status;
  const metadata = metadataOf(record);
  if (routing) metadata.annotations = { ...metadata.annotations, [REVISION_ANNOTATION]: String(routing.revision) };
  const counts = { replicas, readyReplicas, reservedReplicas, allocatedReplicas, shutdownReplicas };
  const sums = { players: status.players, counters: status.counters, lists: status.lists };
  return { metadata, spec, status: { ...counts, ...sums, reason: reason?.code, message: reason?.message } };
}

function contentOf(record: ResourceRecord): object {
  switch (record.kind) {
    case "GameServerSet":
      return gameServerSetOf(record);
    case "Host": {
      const { meta, spec, status } = record.data;
      const labels = { ...status.labels, ...meta.labels };
      return { spec, status: { state: record.state as HostState, ...status, labels } };
    }
    case "HostPool": {
      const { spec, status } = record.data;
      const machines = record.data.machines.map(({ name, stage, since, message }) => {
        return { name, stage, since: new Date(since).toISOString(), message };
      });
      return { spec, status: { state: record.state, ...status, machines } };
    }
    case "Fleet":
    case "FleetAutoscaler":
    case "AnalysisRun":
      return { spec: record.data.spec, status: record.data.status };
    case "Namespace":
      return { spec: {}, ...record.data.spec, status: { phase: "Active" } };
    default:
      return { ...record.data.spec };
  }
}

/** The result shares its spec and status with the record: copy before changing them. */
export function resourceOf(record: ResourceRecord, set?: RecordOf<"GameServerSet">): Resource {
  if (record.kind === "GameServer") return gameServerOf(record, set);
  const { apiVersion, kind } = findKind(record.kind);
  return { apiVersion, kind, metadata: metadataOf(record), ...contentOf(record) } as Resource;
}

/** What a write of an admitted resource carries to its actor. */
export function writeOf(resource: Resource): { meta: WritableMeta; spec: unknown } {
  const { apiVersion, kind, metadata, ...content } = resource;
  const { labels, annotations, ownerReferences, managedFields } = metadata;
  const meta = Object.entries({ labels, annotations, ownerReferences, managedFields });
  return {
    meta: Object.fromEntries(meta.filter(([, value]) => Object.keys(value ?? {}).length > 0)),
    spec: DOCUMENT_KINDS.some((each) => each === kind) ? content : (content as { spec: unknown }).spec,
  };
}
