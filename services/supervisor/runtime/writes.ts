/** The checks that every API write passes before its chart sees it. */
import { afterUpdate, createdMeta } from "../../../actors/metadata.js";
import type { Address } from "../../../protocol/addresses.js";
import type { ReplyRoute } from "../../../protocol/codec.js";
import { failure, type Failure } from "../../../protocol/errors.js";
import type { Message } from "../../../protocol/messages/index.js";
import {
  isAllocation,
  isEdit,
  sequenceOf,
  type DocumentData,
  type StoredRecord,
} from "../../../protocol/records/index.js";
import { sourceValues } from "../../../protocol/resources/pod-sources.js";

const WRITES_REMEMBERED = 8;

export type Write = Extract<Message, { writeId: string }>;

/** A verb names no version, so a late copy of one that was refused could otherwise apply to a later state. */
export const refusedWrite = (writeId: string): string => `${writeId}!`;

export function notFound({ kind, name }: Address): Failure {
  return failure("NotFound", `${kind} "${name}" not found`);
}

function wasAllocatedSince(version: number, record: StoredRecord, committed: StoredRecord): boolean {
  return isAllocation(committed, record) || (committed.allocated ?? 0) > version;
}

/** `done` and `pending` are resends: of a write that was answered, and of one whose answer is deferred. */
export function checkWrite(
  write: Write,
  record: StoredRecord,
  committed: StoredRecord | undefined,
  lastSequence: number,
): "new" | "done" | "pending" | Failure {
  if (record.writes?.includes(write.writeId)) return "done";
  if (record.writes?.some((known) => known.startsWith(`${write.writeId} `))) return "pending";
  if (record.writes?.includes(refusedWrite(write.writeId))) {
    return failure("NotApplicable", "this request was refused when it first arrived; send a new one to see why");
  }
  const uid = "meta" in record.data ? record.data.meta.uid : undefined;
  const what = `${record.kind} "${record.name}"`;
  if (write.type === "api.create")
    return write.uid === uid ? "done" : failure("AlreadyExists", `${what} already exists`);
  if (write.type !== "api.update" && write.type !== "api.delete") return "new";
  if (write.uid !== uid) return failure("Conflict", `${what} was deleted and made again; read it again`);
  if (write.version === undefined) return "new";
  const isCommitted = committed?.data === record.data && committed.state === record.state;
  // A gateway can read a batch before its writer hears that it is stored. The resend finds the version known.
  if (!isCommitted && sequenceOf(write.version) > lastSequence) return "pending";
  const isStale = !committed || isEdit(committed, record) || committed.edited > write.version;
  if (write.type === "api.delete" && committed && wasAllocatedSince(write.version, record, committed))
    return failure("Conflict", `${what} has been allocated since that version; read it again, and then decide`);
  const isLatest = isCommitted && committed.version === write.version;
  const writesStatus =
    write.type === "api.update" && ((write.state ?? record.state) !== record.state || write.occupancy !== undefined);
  if (!isStale && (isLatest || !writesStatus)) return "new";
  return failure(
    "Conflict",
    "the object has been modified; please apply your changes to the latest version and try again",
  );
}

export function withWrite(writes: string[] = [], writeId: string, deferredTo: ReplyRoute | undefined): string[] {
  return [...writes, deferredTo ? `${writeId} ${deferredTo.subject}` : writeId].slice(-WRITES_REMEMBERED);
}

/** A deferred write that succeeded is done from now on; one that was refused is forgotten. */
export function withWriteSettled(
  writes: string[] | undefined,
  route: ReplyRoute,
  succeeded: boolean,
): string[] | undefined {
  const suffix = ` ${route.subject}`;
  if (!writes?.some((known) => known.endsWith(suffix))) return writes;
  return writes.flatMap((known) => (!known.endsWith(suffix) ? known : succeeded ? known.slice(0, -suffix.length) : []));
}

/** A document has no chart: a write simply replaces it. */
export function documentAfter(data: DocumentData | undefined, write: Write, now: number): DocumentData | undefined {
  if (write.type === "api.create")
    return { meta: createdMeta(write, now), spec: write.spec as DocumentData["spec"], changedBy: write.by };
  if (write.type === "api.update" && data) {
    const after = afterUpdate(data, { meta: write.meta, spec: write.spec as DocumentData["spec"] });
    const hasSameValues = sourceValues(after.spec) === sourceValues(data.spec);
    return hasSameValues ? { ...data, ...after } : { ...after, changedAt: now, changedBy: write.by };
  }
  return write.type === "api.delete" ? undefined : data;
}
