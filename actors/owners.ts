/** What `metadata.ownerReferences` ask for, as in Kubernetes: an object goes when all its owners have gone. */
import type { ApiDelete, ApiUpdate } from "../protocol/messages/index.js";
import type { KeptKind, RecordOf, StoredRecord } from "../protocol/records/index.js";
import { findKind, type OwnerReference } from "../protocol/resources/index.js";
import { NODE_UID_PREFIX } from "../protocol/views/node.js";
import { hasPod, POD_UID_PREFIX } from "../protocol/views/pod.js";
import type { ResourceRecord, StoredKind } from "../protocol/views/resource.js";
import { isHeld } from "./game-server/states.js";

export interface Records {
  get<Kind extends KeptKind>(kind: Kind, namespace: string, name: string): RecordOf<Kind> | undefined;
  list<Kind extends KeptKind>(kind: Kind, namespace?: string): Iterable<RecordOf<Kind>>;
}

/** Autoscalers first, so that none acts on a fleet that is going. */
export const NAMESPACE_CONTENTS: StoredKind[] = [
  "FleetAutoscaler",
  "Fleet",
  "GameServerSet",
  "GameServer",
  "AnalysisTemplate",
  "GameServerAllocationPolicy",
  "Secret",
  "ConfigMap",
];
export const DEPENDENT_KINDS: StoredKind[] = [...NAMESPACE_CONTENTS, "Namespace", "Host", "Credential"];
const OWNER_KINDS: StoredKind[] = [...DEPENDENT_KINDS, "AnalysisRun", "HostPool"];
const VIEWS = new Map([
  ["Pod", { kind: "GameServer", prefix: POD_UID_PREFIX }],
  ["Node", { kind: "Host", prefix: NODE_UID_PREFIX }],
]);

/** False for what a Fleet or a set has made, and ends itself. */
export function standsAlone(record: StoredRecord): record is ResourceRecord {
  if (record.pool || (record.kind === "GameServer" && record.data.set !== undefined)) return false;
  return DEPENDENT_KINDS.includes(record.kind as StoredKind);
}

export function ownersOf(record: StoredRecord | undefined): OwnerReference[] {
  return (record && standsAlone(record) && record.data.meta.ownerReferences) || [];
}

/** The uid of the record behind an owner, which may be a Pod or a Node. */
export function recordUidOf({ kind, uid }: OwnerReference): string {
  const prefix = VIEWS.get(kind)?.prefix ?? "";
  return uid.startsWith(prefix) ? uid.slice(prefix.length) : uid;
}

/** False also where Stadion cannot know: for a kind that it lacks, and a namespaced owner of a cluster-wide object. */
export function hasGone(owner: OwnerReference, namespace: string, records: Pick<Records, "get">): boolean {
  const view = owner.apiVersion === "v1" ? VIEWS.get(owner.kind) : undefined;
  const kind = OWNER_KINDS.find((each) => each === (view?.kind ?? owner.kind));
  if (!kind || !owner.uid) return false;
  const { apiVersion, otherApiVersions, namespaced } = findKind(kind);
  if ((!view && ![apiVersion, ...otherApiVersions].includes(owner.apiVersion)) || (namespaced && !namespace))
    return false;
  const record = records.get(kind, namespaced ? namespace : "", owner.name) as ResourceRecord | undefined;
  // One that exists only through its contents gets another uid when it is created.
  if (kind === "Namespace") return record === undefined;
  if (record?.data.meta.uid !== recordUidOf(owner)) return true;
  return owner.kind === "Pod" && record.kind === "GameServer" && !hasPod(record);
}

/** It names the version that it was planned from, so it fails if somebody has given the object a new owner. */
export interface Step {
  record: ResourceRecord;
  message: Omit<ApiDelete, "writeId"> | Omit<ApiUpdate, "writeId">;
}

function updating(record: ResourceRecord, change: { owners?: OwnerReference[]; spec?: object }): Step {
  const { uid, labels, annotations, managedFields, ownerReferences } = record.data.meta;
  const { owners = ownerReferences, spec = record.data.spec } = change;
  const meta = { labels, annotations, managedFields, ownerReferences: owners?.length ? owners : undefined };
  return { record, message: { type: "api.update", uid, version: record.version, meta, spec } };
}

export function withOwners(record: ResourceRecord, owners: OwnerReference[]): Step {
  return updating(record, { owners });
}

/** The next steps in deleting an object without ending a match. There are none while it waits for one. */
function planRemoval(record: ResourceRecord, records: Records): Step[] {
  const { uid, deletedAt } = record.data.meta;
  const deleting = (options: Pick<ApiDelete, "matches" | "cause"> = {}): Step[] => [
    { record, message: { type: "api.delete", uid, version: record.version, ...options } },
  ];
  if (deletedAt !== undefined) return [];
  switch (record.kind) {
    case "Fleet":
      return deleting({ matches: "drain" });
    case "GameServer":
      return isHeld(record.state) ? [] : deleting({ matches: "refuse", cause: "OwnerDeleted" });
    case "GameServerSet": {
      const { spec, status } = record.data;
      if (spec.replicas > 0) return [updating(record, { spec: { ...spec, replicas: 0 } })];
      const servers = status.replicas > 0 ? undefined : [...records.list("GameServer", record.namespace)];
      return servers?.every(({ data }) => data.set !== record.name) ? deleting({ matches: "refuse" }) : [];
    }
    case "Host": {
      const holdsMatch = ({ state, data }: RecordOf<"GameServer">): boolean =>
        data.host === record.name && isHeld(state);
      return record.state === "Ready" || [...records.list("GameServer")].some(holdsMatch) ? [] : deleting();
    }
    case "Namespace": {
      if (record.name === "default") return [];
      const contents = NAMESPACE_CONTENTS.flatMap((kind) => [...records.list(kind, record.name)] as StoredRecord[]);
      if (contents.length === 0) return deleting();
      return contents.filter(standsAlone).flatMap((each) => planRemoval(each, records));
    }
    default:
      return deleting();
  }
}

/** Undefined if all its owners are there. `going` are uids to be taken as gone already. */
export function planCollection(record: ResourceRecord, records: Records, going: string[] = []): Step[] | undefined {
  const owners = ownersOf(record);
  const left = owners.filter((owner) => !going.includes(owner.uid) && !hasGone(owner, record.namespace, records));
  if (left.length === owners.length) return undefined;
  return left.length > 0 ? [withOwners(record, left)] : planRemoval(record, records);
}
