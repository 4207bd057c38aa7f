import { randomUUID } from "node:crypto";
import { z } from "zod";
import { NAMESPACE_CONTENTS } from "../../../actors/owners.js";
import { isFailure } from "../../../protocol/errors.js";
import type { ApiDelete, RecordReply } from "../../../protocol/messages/index.js";
import { findKind, INT32_MAX, type JsonObject } from "../../../protocol/resources/index.js";
import type { ResourceRecord, StoredKind } from "../../../protocol/views/resource.js";
import { counted } from "../../../protocol/words.js";
import { TimeSlice } from "../../lib/system/time-slices.js";
import { addWarning, sendJson } from "../http/messages.js";
import { ApiError, badRequest } from "../http/status.js";
import { DEFAULT_NAMESPACE } from "../read-model/namespaces.js";
import { mediaTypeOf, objectIn, parseJson } from "./body.js";
import { choiceOf, flagOf, isDryRun, requireRecord, shownTo, wholeNumberOf, type Call } from "./call.js";
import { conflict, detailsOf, refusedByActor } from "./errors.js";
import { formOf } from "./forms.js";
import { pageOf, sendPage } from "./list.js";
import { propagate, type Propagation } from "./propagation.js";
import { decodeProtobuf, PROTOBUF_TYPE } from "./protobuf.js";
import { resourceIn, sendWrite, setOf } from "./send.js";
import { afterSourceDeleted } from "./source-users.js";
import { baseVersion, WARNINGS_MAX } from "./write.js";

const DELETES_AT_ONCE = 32;

const deleteOptionsSchema = z.object({
  gracePeriodSeconds: z.int().min(0).max(INT32_MAX).nullish(),
  preconditions: z.object({ uid: z.string().nullish(), resourceVersion: z.string().nullish() }).nullish(),
  orphanDependents: z.boolean().nullish(),
  propagationPolicy: z.enum(["Background", "Foreground", "Orphan"]).nullish(),
  dryRun: z.array(z.literal("All")).nullish(),
});

export type DeleteOptions = Pick<ApiDelete, "dryRun" | "matches" | "graceSeconds" | "cause"> &
  Pick<z.infer<typeof deleteOptionsSchema>, "preconditions"> & { propagation?: Propagation };

function optionsInBody(call: Call): JsonObject {
  if (mediaTypeOf(call) === "application/yaml" && call.body.length > 0) return objectIn(call);
  if (mediaTypeOf(call) !== PROTOBUF_TYPE) return parseJson(call.body) as JsonObject;
  try {
    return decodeProtobuf(call.body);
  } catch {
    // The options are optional, and a client that cannot be told to send JSON must still be able to delete.
    return {};
  }
}

export function optionsOf(call: Call, sent = optionsInBody(call)): DeleteOptions {
  const { query, kind } = call;
  const parsed = deleteOptionsSchema.safeParse({
    gracePeriodSeconds: wholeNumberOf(query, "gracePeriodSeconds"),
    orphanDependents: flagOf(query, "orphanDependents"),
    propagationPolicy: query.get("propagationPolicy") || undefined,
    preconditions: {
      uid: query.get("uid"),
      // For a collection it says which list is meant.
      resourceVersion: call.name ? query.get("resourceVersion") : undefined,
    },
    ...sent,
  });
  if (!parsed.success) {
    throw badRequest(
      parsed.error.issues.map(({ path, message }) => `DeleteOptions.${path.join(".")}: ${message}`).join("; "),
    );
  }
  const { gracePeriodSeconds, preconditions, orphanDependents, propagationPolicy, dryRun } = parsed.data;
  const hasServers = ["Fleet", "GameServerSet", "Namespace"].includes(kind.kind);
  if (hasServers && (orphanDependents || propagationPolicy === "Orphan")) {
    const remedy = "to let matches finish, delete the Fleet with ?matches=drain";
    throw badRequest(`a ${kind.kind}'s servers cannot be orphaned: ${remedy}`);
  }
  return {
    dryRun: isDryRun(call) || Boolean(dryRun?.length),
    matches: choiceOf(query, "matches", ["end", "drain", "refuse"] as const),
    graceSeconds: gracePeriodSeconds ?? undefined,
    preconditions,
    propagation: orphanDependents
      ? "Orphan"
      : propagationPolicy === "Background"
        ? undefined
        : (propagationPolicy ?? undefined),
  };
}

function heldServersOf({ context }: Call, { kind, namespace, name }: ResourceRecord): number {
  const sets =
    kind === "Fleet" ? [...context.model.list("GameServerSet", namespace)].filter(({ pool }) => pool === name) : [];
  return sets.reduce((sum, { data: { status } }) => sum + status.allocatedReplicas + status.reservedReplicas, 0);
}

/** Undefined if the record was found gone, which is what a resent delete finds. */
export async function remove(
  call: Call,
  record: ResourceRecord,
  options: DeleteOptions,
): Promise<RecordReply | undefined> {
  const { preconditions, matches, propagation, ...rest } = options;
  const { uid } = record.data.meta;
  const own = { ...call, kind: findKind(record.kind), name: record.name };
  if (preconditions?.uid && preconditions.uid !== uid)
    throw conflict(own.kind, own.name, `the precondition failed: its uid is ${uid}`);
  const version = preconditions?.resourceVersion ? baseVersion(own, record, preconditions.resourceVersion) : undefined;
  const held = matches === "end" ? heldServersOf(call, record) : 0;
  const message: ApiDelete = {
    type: "api.delete",
    writeId: randomUUID(),
    uid,
    version,
    ...rest,
    // Only a Fleet can drain. Anything else spares its matches by refusing.
    matches: record.kind !== "Fleet" && matches === "drain" ? "refuse" : matches,
  };
  if (propagation && !options.dryRun && call.context.collector.dependentsOf(record).length > 0) {
    // What is done to dependents cannot be undone, so a delete that would be refused is refused first.
    const trial = await sendWrite(own, record, { ...message, writeId: randomUUID(), dryRun: true });
    if (isFailure(trial) && trial.error.code !== "NotFound") throw refusedByActor(own.kind, own.name, trial);
    await propagate(call, record, propagation);
  }
  const reply = await sendWrite(own, record, message);
  if (isFailure(reply) && reply.error.code !== "NotFound") throw refusedByActor(own.kind, own.name, reply);
  if (held > 0 && [call.response.getHeader("Warning")].flat().length < WARNINGS_MAX) {
    addWarning(
      call.response,
      `deleting Fleet "${record.name}" ends ${counted(held, "match", "matches")} in progress; stadion delete --drain lets matches finish`,
    );
  }
  if (call.kind.kind !== "Namespace") await afterSourceDeleted(call, record, options.dryRun);
  return isFailure(reply) ? undefined : reply;
}

/** After a refusal the other records are still deleted. The first refusal is thrown at the end. */
async function removeAll(
  call: Call,
  records: IterableIterator<ResourceRecord | undefined>,
  options: DeleteOptions,
): Promise<void> {
  let refusal: unknown;
  let isCutOff = false;
  const slice = new TimeSlice();
  async function work(): Promise<void> {
    for (const record of records) {
      // A delete yields anyway, while it waits for its answer.
      if (!record && slice.isOver()) await slice.next();
      if (!record) continue;
      await remove(call, record, options).catch((error: unknown) => {
        refusal ??= error;
        isCutOff ||= error instanceof ApiError && error.code === 503;
      });
      if (isCutOff) return;
    }
  }
  await Promise.all(Array.from({ length: DELETES_AT_ONCE }, work));
  if (refusal !== undefined) throw refusal;
}

async function emptyNamespace(call: Call, options: DeleteOptions): Promise<void> {
  if (call.name === DEFAULT_NAMESPACE)
    throw new ApiError(403, "Forbidden", `the namespace "${call.name}" cannot be deleted`);
  function* unowned(kind: StoredKind): Generator<ResourceRecord | undefined> {
    for (const record of call.context.model.list(kind, call.name) as Iterable<ResourceRecord>) {
      yield record.pool || (record.kind === "GameServer" && record.data.set) ? undefined : record;
    }
  }
  // The preconditions describe the namespace, and not what is in it.
  for (const kind of NAMESPACE_CONTENTS)
    await removeAll(call, unowned(kind), { ...options, preconditions: undefined, propagation: undefined });
}

function sendSuccess({ response, kind, name }: Call, uid?: string): void {
  sendJson(response, 200, {
    kind: "Status",
    apiVersion: "v1",
    metadata: {},
    status: "Success",
    details: { ...detailsOf(kind, name), uid },
  });
}

export async function serveDelete(call: Call): Promise<void> {
  const options = optionsOf(call);
  const record = requireRecord(call);
  const set = setOf(call, record);
  if (record.kind === "Namespace") {
    // The namespace's preconditions are checked first, because deleting its contents cannot be undone.
    await remove(call, record, { ...options, dryRun: true });
    await emptyNamespace(call, options);
  }
  const reply = await remove(call, record, options);
  if (reply && !reply.removed) sendJson(call.response, 200, shownTo(call, resourceIn(reply, set)));
  else sendSuccess(call, record.data.meta.uid);
}

/** Deletes what the same request would list, and answers with that list. */
export async function serveDeleteCollection(call: Call): Promise<void> {
  const [options, page, form] = [optionsOf(call), pageOf(call), formOf(call)];
  await removeAll(call, page.rows() as IterableIterator<ResourceRecord | undefined>, options);
  await sendPage(call, page, form);
}
