/** Who owns which field, for server-side apply. As in Agones' schemas, a list is one field. */
import { isSame } from "../../../actors/metadata.js";
import { getOwn, isJsonObject, setOwn, type JsonObject } from "../../../protocol/resources/index.js";

const UPDATERS_MAX = 10;
const CLIENT_SIDE_APPLY = "kubectl-client-side-apply";

export interface Manager {
  manager: string;
  operation: "Apply" | "Update";
  subresource?: string;
  apiVersion: string;
  time: string;
}

/** Each is a path, as JSON. */
type Fields = Set<string>;
export type Owner = Manager & { fields: Fields };

const pathOf = (field: string): string[] => JSON.parse(field) as string[];

/** What a client may write, and so may own. */
export function ownablePart({ apiVersion, kind, status, metadata, ...content }: JsonObject): JsonObject {
  const { labels, annotations, ownerReferences } = isJsonObject(metadata) ? metadata : ({} as JsonObject);
  return { ...content, metadata: { labels, annotations, ownerReferences } };
}

export function fieldsOf(value: unknown, path: string[] = [], fields: Fields = new Set()): Fields {
  if (value === undefined || value === null) return fields;
  if (!isJsonObject(value)) return fields.add(JSON.stringify(path));
  for (const [key, member] of Object.entries(value)) fieldsOf(member, [...path, key], fields);
  return fields;
}

function valueAt(object: unknown, field: string): unknown {
  return pathOf(field).reduce((at, key) => (isJsonObject(at) ? getOwn(at, key) : undefined), object);
}

function readFields(tree: unknown, path: string[], fields: Fields): Fields {
  const members = Object.entries(isJsonObject(tree) ? tree : {}).filter(([key]) => key.startsWith("f:"));
  if (members.length === 0 && path.length > 0) fields.add(JSON.stringify(path));
  for (const [key, member] of members) readFields(member, [...path, key.slice(2)], fields);
  return fields;
}

function writeFields(fields: Fields): JsonObject {
  const tree: JsonObject = {};
  for (const field of [...fields].sort())
    pathOf(field).reduce((at, key) => (at[`f:${key}`] ??= {}) as JsonObject, tree);
  return tree;
}

/** Entries that are not well formed are dropped, so `[{}]` clears the list, as in Kubernetes. */
export function readOwners(managedFields: unknown): Owner[] {
  return (Array.isArray(managedFields) ? managedFields : []).filter(isJsonObject).flatMap((entry): Owner[] => {
    const { manager, operation, subresource, apiVersion, time, fieldsV1 } = entry;
    if (typeof manager !== "string" || typeof apiVersion !== "string" || typeof time !== "string") return [];
    if ((operation !== "Apply" && operation !== "Update") || !/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(time)) return [];
    const fields = readFields(fieldsV1, [], new Set());
    return [{ manager, operation, apiVersion, time, fields, ...(typeof subresource === "string" && { subresource }) }];
  });
}

export function writeOwners(owners: Owner[]): JsonObject[] {
  return owners.map(({ fields, ...manager }) => ({
    ...manager,
    fieldsType: "FieldsV1",
    fieldsV1: writeFields(fields),
  }));
}

function isSameManager(left: Manager, right: Manager): boolean {
  return left.manager === right.manager && left.operation === right.operation && left.subresource === right.subresource;
}

function without(object: JsonObject, [key = "", ...rest]: string[]): JsonObject {
  const member = getOwn(object, key);
  if (rest.length > 0 && !isJsonObject(member)) return object;
  const left = rest.length > 0 ? without(member as JsonObject, rest) : {};
  const copy = { ...object };
  if (Object.keys(left).length > 0) setOwn(copy, key, left);
  else delete copy[key];
  return copy;
}

/** Takes out what the manager applied last time and has now left out, unless somebody else owns it too. */
export function withoutAbandoned(live: JsonObject, owners: Owner[], manager: Manager, applied: Fields): JsonObject {
  const others = owners.filter((owner) => !isSameManager(owner, manager));
  const before = owners.find((owner) => isSameManager(owner, manager))?.fields ?? [];
  const abandoned = [...before].filter(
    (field) => !applied.has(field) && !others.some(({ fields }) => fields.has(field)),
  );
  return abandoned.reduce((object, field) => without(object, pathOf(field)), live);
}

export interface FieldChange {
  before: unknown;
  /** After defaulting, so that two spellings of one value are no change. */
  after: unknown;
  /** The fields that the client itself sent. */
  written: Fields;
}

const isChanged = ({ before, after }: FieldChange, field: string): boolean =>
  !isSame(valueAt(before, field), valueAt(after, field));

export interface FieldConflict {
  owner: Manager;
  field: string;
}

export function conflictsOf(owners: Owner[], manager: Manager, change: FieldChange): FieldConflict[] {
  // kubectl may move an object from client-side apply to server-side without forcing.
  const isConflicting = (owner: Owner): boolean =>
    !isSameManager(owner, manager) && !(manager.manager === "kubectl" && owner.manager === CLIENT_SIDE_APPLY);
  return owners
    .filter(isConflicting)
    .flatMap((owner) =>
      [...owner.fields]
        .filter((field) => change.written.has(field) && isChanged(change, field))
        .map((field) => ({ owner, field: `.${pathOf(field).join(".")}` })),
    );
}

/** A manager that changes a field becomes its only owner. One that applies an unchanged value shares the field. */
export function ownersAfter(owners: Owner[], manager: Manager, change: FieldChange): Owner[] {
  const { after, written } = change;
  const exists = (field: string): boolean => valueAt(after, field) !== undefined;
  const previous = owners.find((owner) => isSameManager(owner, manager));
  const changed = new Set([...written].filter((field) => isChanged(change, field)));
  const claimed = manager.operation === "Apply" ? [...written] : [...(previous?.fields ?? []), ...changed];
  const fields = new Set(claimed.filter(exists));
  const isAsBefore = previous?.fields.size === fields.size && [...fields].every((field) => previous.fields.has(field));
  // A write that changes nothing must leave the time alone, or it would be a change after all.
  const own = isAsBefore && changed.size === 0 ? previous : { ...manager, fields };

  const kept = (owner: Owner): Owner => ({
    ...owner,
    fields: new Set([...owner.fields].filter((field) => exists(field) && !changed.has(field))),
  });
  const all = [...owners.map((owner) => (owner === previous ? own : kept(owner))), ...(previous ? [] : [own])];
  const owning = all.filter((owner) => owner.fields.size > 0);
  const forgotten = owning.filter(({ operation }) => operation === "Update").slice(0, -UPDATERS_MAX);
  return owning.filter((owner) => !forgotten.includes(owner));
}
