import {
  findKind,
  getOwn,
  isJsonObject,
  matchesFields,
  matchesLabelQuery,
  openApiSchemaOf,
  parseFieldSelector,
  parseLabelSelector,
  shown,
  STADION_API_VERSION,
  type FieldSelector,
  type KubeEvent,
  type LabelQuery,
  type Labels,
  type ParsedSelector,
  type Region,
  type Resource,
  type ResourceKind,
  type Shard,
} from "../../../protocol/resources/index.js";
import { soundsSecret } from "../../../protocol/secrets/index.js";
import { labelsOf } from "../../../protocol/views/game-server.js";
import { timestampOf } from "../../../protocol/views/metadata.js";
import { resourceOf, type ResourceRecord, type StoredKind } from "../../../protocol/views/resource.js";
import { badRequest } from "../http/status.js";
import type { EventRow } from "../read-model/events.js";
import type { RegionRow } from "../read-model/regions.js";
import type { ShardRow } from "../read-model/shards.js";
import type { Store } from "../read-model/store.js";
import { rowKey, type Row, type Rows, type SetRecord, type Table } from "../read-model/table.js";
import { shownTo, type Call } from "./call.js";
import type { ServedKind } from "./views/view.js";

function eventOf({ namespace, name, version, event, firstAt, count }: EventRow): KubeEvent {
  const { about, uid } = event;
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name, namespace, uid: name, resourceVersion: String(version), creationTimestamp: timestampOf(firstAt) },
    involvedObject: {
      apiVersion: findKind(about.kind)?.apiVersion ?? STADION_API_VERSION,
      kind: about.kind,
      namespace: about.namespace || undefined,
      name: about.name,
      uid,
    },
    type: event.warning ? "Warning" : "Normal",
    reason: event.reason,
    message: event.message,
    count,
    firstTimestamp: timestampOf(firstAt),
    lastTimestamp: timestampOf(event.at),
    source: { component: `${about.kind.toLowerCase()}-actor` },
  };
}

function shardOf({ name, version, createdAt, state, owner, since, sequence }: ShardRow): Shard {
  return {
    apiVersion: STADION_API_VERSION,
    kind: "Shard",
    metadata: {
      name,
      uid: `shard-${name}`,
      resourceVersion: String(version),
      creationTimestamp: timestampOf(createdAt),
    },
    status: { state, owner, since: since === undefined ? undefined : timestampOf(since), sequence },
  };
}

function regionOf({ name, version, createdAt, status }: RegionRow): Region {
  const metadata = { name, uid: `region-${name}`, resourceVersion: String(version) };
  return {
    apiVersion: STADION_API_VERSION,
    kind: "Region",
    metadata: { ...metadata, creationTimestamp: timestampOf(createdAt) },
    status,
  };
}

export function tableOf(store: Store, { kind, view }: ServedKind): Table<Row> {
  if (view?.table) return view.table;
  if (kind === "Event") return store.events.table;
  if (kind === "Region") return store.regions.table;
  return kind === "Shard" ? store.shards.table : store.table(kind as StoredKind);
}

function resourceOfRow({ kind, apiVersion }: ResourceKind, row: Row, set: SetRecord | undefined): Resource {
  if (kind === "Event") return eventOf(row as EventRow);
  if (kind === "Region") return regionOf(row as RegionRow);
  if (kind === "Shard") return shardOf(row as ShardRow);
  // A kind may be served under a second version.
  return Object.assign(resourceOf(row as ResourceRecord, set), { apiVersion });
}

export function render(call: Call, row: Row, set: SetRecord | undefined): Resource {
  const { kind, view } = call.kind;
  if (!view) return shownTo(call, resourceOfRow(call.kind, row, set));
  return view.of(row, () => shownTo(call, resourceOfRow(findKind(kind), row, set))) as Resource;
}

export function setIn(sets: Rows<SetRecord>, row: Row): SetRecord | undefined {
  const record = row as ResourceRecord;
  if (record.kind !== "GameServer" || record.data.set === undefined) return undefined;
  return sets.get(rowKey(record.namespace, record.data.set));
}

export function renderNow(call: Call, row: Row): Resource {
  return render(call, row, setIn(call.context.model.store.table("GameServerSet").rows, row));
}

function labelsOfRow(row: Row, set: SetRecord | undefined): Labels | undefined {
  const record = row as ResourceRecord | { kind?: undefined };
  if (record.kind === undefined) return undefined;
  return record.kind === "GameServer" ? labelsOf(record, set) : record.data.meta.labels;
}

/** The commonest selectors are answered from these, because rendering every server costs many times more. */
function outlineFields({ kind }: ResourceKind): string[] {
  return ["metadata.name", "metadata.namespace", ...(kind === "GameServer" ? ["status.state"] : [])];
}

function outlineOf({ name, namespace, state }: Row & { state?: string }): object {
  return { metadata: { name, namespace }, status: { state } };
}

export interface Filter {
  /** Every row that matches has a key that starts with this. */
  prefix: string;
  matches(row: Row, set: SetRecord | undefined): boolean;
}

function selectorOf<Selector>(parsed: ParsedSelector<Selector>): Selector {
  if (!parsed.ok) throw badRequest(parsed.message);
  return parsed.selector;
}

/** A misspelt field equals nothing, so with `!=` it would select, and might delete, everything. */
function checkFields(kind: ServedKind, selector: FieldSelector): void {
  for (const { field } of selector) {
    if (kind.view) {
      const fields = ["metadata.name", "metadata.namespace", ...kind.view.fields];
      if (fields.includes(field)) continue;
      throw badRequest(`field label not supported: ${shown(field)}: use ${fields.join(", ")}`);
    }
    const schema = field.split(".").reduce<unknown>((at, key) => {
      if (!isJsonObject(at)) return undefined;
      return isJsonObject(at.properties) ? getOwn(at.properties, key) : at.additionalProperties;
    }, openApiSchemaOf(kind));
    if (!isJsonObject(schema) || schema.type === "object" || schema.type === "array") {
      throw badRequest(`field label not supported: ${shown(field)}: name a text, number or flag of ${kind.kind}`);
    }
  }
}

interface Selectors {
  labelText: string;
  labels: LabelQuery;
  fields: FieldSelector;
  /** The value that a field must equal, if there is one. */
  wanted(this: void, field: string): string | undefined;
}

export function selectorsOf({ kind, query }: Call): Selectors {
  const labelText = query.get("labelSelector") ?? "";
  const labels = selectorOf(parseLabelSelector(labelText));
  const fields = selectorOf(parseFieldSelector(query.get("fieldSelector") ?? ""));
  checkFields(kind, fields);
  const wanted = (field: string): string | undefined =>
    fields.find((each) => each.field === field && each.operator === "=")?.value;
  return { labelText, labels, fields, wanted };
}

export function filterOf(call: Call): Filter {
  const { kind, namespace, name } = call;
  const { labelText, labels, fields, wanted } = selectorsOf(call);
  const onlyName = name || wanted("metadata.name");
  const needsResource = fields.some(({ field }) => !outlineFields(kind).includes(field));
  // A selector matches what its caller is shown, or it would confirm a guess at the rest.
  const namesSecret = soundsSecret(labelText);
  const labelsShown = (row: Row, set: SetRecord | undefined): Labels | undefined => {
    if (kind.view) return render(call, row, set).metadata.labels;
    return namesSecret ? shownTo(call, labelsOfRow(row, set)) : labelsOfRow(row, set);
  };
  // An event's name starts with its object's.
  const namePrefix = onlyName ?? wanted("involvedObject.name") ?? "";
  return {
    prefix: namespace || !kind.namespaced ? rowKey(namespace, namePrefix) : "",
    matches: (row, set) =>
      (namespace === "" || row.namespace === namespace) &&
      (onlyName === undefined || row.name === onlyName) &&
      kind.view?.has?.(row) !== false &&
      (labelText === "" || matchesLabelQuery(labels, labelsShown(row, set))) &&
      (fields.length === 0 || matchesFields(fields, needsResource ? render(call, row, set) : outlineOf(row))),
  };
}
