import { randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../../protocol/addresses.js";
import { backOffMs, jittered } from "../../../protocol/back-off.js";
import { isFailure, type Failure } from "../../../protocol/errors.js";
import type { ApiCreate, ApiUpdate, RecordReply } from "../../../protocol/messages/index.js";
import {
  admit,
  changesOccupancy,
  shown,
  type Admitted,
  type CountersAndLists,
  type JsonObject,
  type Resource,
} from "../../../protocol/resources/index.js";
import { templateWarnings } from "../../../protocol/resources/pod-verdicts.js";
import { ownMeta } from "../../../protocol/views/game-server.js";
import { resourceOf, writeOf, type ResourceRecord } from "../../../protocol/views/resource.js";
import { addWarning } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { rowKey } from "../read-model/table.js";
import { metadataIn, placed } from "./body.js";
import { choiceOf, findRecord, isDryRun, type Call } from "./call.js";
import { alreadyExists, conflict, notAdmitted, notFound, refusedByActor } from "./errors.js";
import { managedFieldsAfter, type Draft } from "./ownership.js";
import { resourceIn, sendWrite, setOf } from "./send.js";

const RETRY_MS_MAX = 15_000;
const RACE_BACK_OFF = { firstMs: 2, maxMs: 256 };
const NAME_ATTEMPTS_MAX = 8;
/** Kubernetes' alphabet: without vowels it spells no words. */
const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const NAME_SHOWN_MAX = 300;
export const WARNINGS_MAX = 16;

export interface Written {
  resource: Resource;
  before?: ResourceRecord;
  after: ResourceRecord;
}

export function fieldValidationOf({ query }: Call): "Warn" | "Strict" | "Ignore" {
  return choiceOf(query, "fieldValidation", ["Warn", "Strict", "Ignore"]);
}

function admitDraft(call: Call, draft: Draft, live: Resource | undefined): Admitted {
  const object = placed(call, draft.object);
  const admission = admit(object, {
    previous: live,
    fieldValidation: fieldValidationOf(call),
    requireStrategy: draft.isJsonPatch,
  });
  const { name } = metadataIn(object);
  if (!admission.ok)
    throw notAdmitted(call.kind, typeof name === "string" ? name.slice(0, NAME_SHOWN_MAX) : "", admission);
  const { resource } = admission;
  // It would let its writer allocate there.
  if (resource.kind === "GameServerAllocationPolicy" && !resource.spec.connectionInfo.allocationEndpoints)
    call.context.authorize(call.identity, "create", "GameServerAllocation", resource.spec.connectionInfo.namespace);
  const metadata = { ...resource.metadata, managedFields: managedFieldsAfter(call, draft, live, resource) };
  const warnings = [...admission.warnings, ...templateWarnings(resource, live)];
  return { ...admission, warnings, resource: { ...resource, metadata } } as Admitted;
}

function written(
  call: Call,
  { warnings, requestedState }: Admitted,
  reply: RecordReply,
  before?: ResourceRecord,
  set = setOf(call, before),
): Written {
  for (const warning of warnings.slice(0, WARNINGS_MAX)) addWarning(call.response, warning);
  let resource = resourceIn(reply, set);
  // The chart passes through RequestReady within one turn, but a client expects to be shown what it wrote.
  if (before && requestedState === "RequestReady" && resource.kind === "GameServer" && resource.status)
    resource = { ...resource, status: { ...resource.status, state: requestedState } };
  return { resource, before, after: reply.record as ResourceRecord };
}

function sendCreate(call: Call, { resource }: Admitted): Promise<RecordReply | Failure> {
  const { name, generateName } = resource.metadata;
  const write = { writeId: randomUUID(), dryRun: isDryRun(call), uid: randomUUID() };
  const create: ApiCreate = { type: "api.create", ...write, generateName, ...writeOf(resource) };
  return sendWrite(call, { kind: resource.kind, namespace: call.namespace, name } as Address, create);
}

function withGeneratedName({ kind }: Call, object: JsonObject, prefix: string): JsonObject {
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () => SUFFIX_LETTERS[randomInt(SUFFIX_LETTERS.length)]).join("");
  const name = prefix.slice(0, kind.nameLengthMax - SUFFIX_LENGTH) + suffix;
  return { ...object, metadata: { ...metadataIn(object), name } };
}

export async function create(call: Call, object: JsonObject): Promise<Written> {
  const { name: givenName, generateName } = metadataIn(object);
  const prefix = !givenName && typeof generateName === "string" ? generateName : "";
  for (let attempt = 1; ; attempt++) {
    const admitted = admitDraft(call, { object: prefix ? withGeneratedName(call, object, prefix) : object }, undefined);
    const { name } = admitted.resource.metadata;
    // A server or a set of this name may live in a fleet's pool, where the loose pool's shard cannot see it.
    const reply = findRecord({ ...call, name }) ? undefined : await sendCreate(call, admitted);
    if (reply && !isFailure(reply)) return written(call, admitted, reply);
    if (reply && reply.error.code !== "AlreadyExists") throw refusedByActor(call.kind, name, reply);
    if (!prefix || attempt === NAME_ATTEMPTS_MAX) throw alreadyExists(call.kind, name);
  }
}

/** The version to base a write on, given the one that the client named. Throws if spec or metadata has changed since. */
export function baseVersion({ context, kind, name }: Call, record: ResourceRecord, named: unknown): number {
  if (!named) return record.version;
  if (typeof named !== "string" || !/^\d{1,16}$/.test(named)) {
    throw badRequest(`metadata.resourceVersion is ${shown(named)}: send back the text that the server gave`);
  }
  const version = Number(named);
  if (version < record.edited || version > context.model.store.version) throw conflict(kind, name);
  // A watcher sees a relabelled server at its set's version, which is later than the server's own.
  return Math.min(version, record.version);
}

const NEEDS_VERSION =
  "a change of status.state, counters or lists needs the current metadata.resourceVersion, so that a stale copy cannot free a match or a seat";

/** Counters and lists that the client did not edit are not written, even if they have changed since it read them. */
function occupancyAskedFor(
  call: Call,
  draft: Draft,
  version: number,
  { requestedOccupancy }: Admitted,
): CountersAndLists | undefined {
  if (!requestedOccupancy || !draft.basedOn || call.verb === "patch") return requestedOccupancy;
  const read = call.context.model.store.table("GameServer").snapshotAt(version)?.get(rowKey(call.namespace, call.name));
  return read && !changesOccupancy(requestedOccupancy, read.data) ? undefined : requestedOccupancy;
}

function updateOf(call: Call, record: ResourceRecord, draft: Draft, version: number, admitted: Admitted): ApiUpdate {
  const { meta, spec } = writeOf(admitted.resource);
  const write = { writeId: randomUUID(), dryRun: isDryRun(call), uid: record.data.meta.uid };
  const update: ApiUpdate = { type: "api.update", ...write, version, meta, spec };
  if (draft.subresource === "scale") update.via = "scale";
  if (record.kind !== "GameServer") return update;
  const state = admitted.requestedState === record.state ? undefined : admitted.requestedState;
  const occupancy = occupancyAskedFor(call, draft, version, admitted);
  if ((state || occupancy) && !draft.basedOn) throw conflict(call.kind, call.name, NEEDS_VERSION);
  if ((state || occupancy) && version !== record.version) throw conflict(call.kind, call.name);
  return { ...update, meta: ownMeta(meta, record, setOf(call, record)), state, occupancy };
}

/**
 * Reads, edits and writes. When another write gets in between, it starts again from the newer object: a client that
 * named a version then gets its Conflict, and one that did not never sees the race.
 */
export async function update(call: Call, edit: (live: Resource) => Draft, ifAbsent?: () => Draft): Promise<Written> {
  const { kind, name, context } = call;
  const giveUpAt = performance.now() + RETRY_MS_MAX;
  for (let attempt = 0; ; attempt++) {
    const record = findRecord(call);
    const set = setOf(call, record);
    const live = record && resourceOf(record, set);
    const draft = live ? edit(live) : ifAbsent?.();
    if (!draft || (!live && draft.basedOn)) throw notFound(kind, name);
    const { uid } = metadataIn(draft.object);
    if (live && uid && uid !== live.metadata.uid) {
      throw conflict(
        kind,
        name,
        `the write is for uid ${shown(uid)}, an earlier object of this name: remove metadata.uid`,
      );
    }
    const version = record ? baseVersion(call, record, draft.basedOn) : 0;
    const admitted = admitDraft(call, draft, live);

    const isStored = record && (record.kind !== "Namespace" || context.model.store.namespaces.hasRecord(name));
    const reply = await (isStored
      ? sendWrite(call, record, updateOf(call, record, draft, version, admitted))
      : sendCreate(call, admitted));
    if (!isFailure(reply)) return written(call, admitted, reply, record, set);
    const lostRace = reply.error.code === (isStored ? "Conflict" : "AlreadyExists");
    if (!lostRace || performance.now() >= giveUpAt || call.response.destroyed) throw refusedByActor(kind, name, reply);
    await sleep(jittered(backOffMs(RACE_BACK_OFF, attempt), Math.random()));
    await context.model.sync();
  }
}
