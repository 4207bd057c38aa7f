/** What the audit log says of a write: its verb, and one line. */
import type { ApiDelete, ApiUpdate, FleetVerb } from "../../protocol/messages/index.js";
import type { AuditRecord, FleetData, RecordOf } from "../../protocol/records/index.js";
import type { JsonObject } from "../../protocol/resources/index.js";
import { resourceOf, type ResourceRecord } from "../../protocol/views/resource.js";
import { counted } from "../../protocol/words.js";
import { currentOf } from "../fleet/revisions.js";
import { stepsOf } from "../fleet/strategy.js";
import { differences, nameOf, showsValue, valueText, type Difference } from "./differences.js";

export type Deed = Pick<AuditRecord, "verb" | "summary">;
type SetRecord = RecordOf<"GameServerSet">;

const PATHS_SHOWN_MAX = 8;
const CAUSES = { PodDeleted: "by deleting its Pod", Evicted: "by evicting its Pod", OwnerDeleted: "with its owner" };

/** The part of a record that users write. */
function writtenPart(record: ResourceRecord, set?: SetRecord): JsonObject {
  const { apiVersion, kind, metadata, status, ...content } = resourceOf(record, set) as JsonObject;
  const { labels, annotations, ownerReferences } = metadata as JsonObject;
  const written = { ...content, metadata: { labels, annotations, ownerReferences } };
  if (record.kind !== "GameServer") return written;
  const { counters, lists } = record.data;
  return { ...written, status: { state: record.state, counters, lists } };
}

function listOf(paths: string[]): string {
  const rest = paths.length - PATHS_SHOWN_MAX;
  return paths.slice(0, PATHS_SHOWN_MAX).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

const clauses = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join("; ");

function changesText(changes: Difference[]): string {
  const others = changes.filter((change) => !showsValue(change));
  const wordFor = ({ before, after }: Difference): string =>
    before === undefined ? "added" : after === undefined ? "removed" : "changed";
  const groups = ["changed", "added", "removed"].map((word) => {
    const paths = others.filter((change) => wordFor(change) === word).map(({ path }) => path);
    return paths.length > 0 && `${word} ${listOf(paths)}`;
  });
  const values = changes
    .filter(showsValue)
    .map((each) => `${nameOf(each)} ${valueText(each.before)} -> ${valueText(each.after)}`);
  return clauses(...values, ...groups);
}

/** What an object is, in the values that may be shown. */
function outlineOf(record: ResourceRecord, set?: SetRecord): string {
  const fields = differences(undefined, writtenPart(record, set));
  const keys = fields.flatMap(({ path }) => /^(?:data|binaryData)\.(.*)/s.exec(path)?.[1] ?? []);
  const values = fields.filter(showsValue).map((each) => `${nameOf(each)} ${valueText(each.after)}`);
  return clauses(...values, keys.length > 0 && `keys ${listOf(keys)}`);
}

export function describeCreate(record: ResourceRecord): Deed {
  return { verb: "create", summary: outlineOf(record) || "created" };
}

/** Commands such as `cordon` and `rollout pause` are patches, and are known by the one thing that they change. */
function commandBehind(changes: Difference[], after: ResourceRecord): string | undefined {
  const only = (pattern: RegExp): boolean => changes.every(({ path }) => pattern.test(path));
  if (after.kind === "Host" && only(/^spec\b/)) {
    const { drain, unschedulable, retire } = after.data.spec;
    if (retire && changes.some(({ path }) => path === "spec.retire")) return "retire";
    return drain ? "drain" : unschedulable ? "cordon" : "uncordon";
  }
  if (after.kind !== "Fleet") return undefined;
  if (only(/^spec\.paused$/)) return after.data.spec.paused ? "pause" : "resume";
  return only(/^spec\.restartAt$/) && after.data.spec.restartAt ? "restart" : undefined;
}

/** Undefined for a write that changed nothing. */
export function describeUpdate(
  { via = "update", state }: ApiUpdate,
  before: ResourceRecord,
  // A server without a process is gone as soon as it is told to shut down.
  after = { ...before, state: state ?? before.state },
  set?: SetRecord,
): Deed | undefined {
  const changes = differences(writtenPart(before, set), writtenPart(after, set));
  if (changes.length === 0) return undefined;
  const [was, is] = [before, after].map(({ kind, data }) => (kind === "Fleet" ? currentOf(data).number : undefined));
  const summary = clauses(was !== is && `revision ${is}`, changesText(changes));
  return { verb: commandBehind(changes, after) ?? via, summary };
}

export function describeDelete(
  { via, matches = "end", cause }: Pick<ApiDelete, "via" | "matches" | "cause">,
  record: ResourceRecord,
  set?: SetRecord,
): Deed {
  const { kind, data } = record;
  const held = kind === "Fleet" || kind === "GameServerSet" ? data.status.allocatedReplicas : 0;
  const inPlay = counted(held, "match", "matches");
  const summary = clauses(
    held > 0 && matches !== "refuse" && (matches === "end" ? `ends ${inPlay}` : `lets ${inPlay} finish`),
    cause && CAUSES[cause],
    via === "deletecollection" && "as part of a collection",
    outlineOf(record, set),
  );
  return { verb: "delete", summary: summary || "deleted" };
}

export function describeVerb(
  { verb, full, now }: FleetVerb,
  before: RecordOf<"Fleet">,
  after: RecordOf<"Fleet"> = before,
): Deed {
  const [was, is] = [currentOf(before.data), currentOf(after.data)];
  const flag = (verb === "promote" && full && "--full") || (verb === "undo" && now && "--now");
  const subject =
    was.number === is.number
      ? `revision ${was.number}, ${positionOf(before.data, before.state)}`
      : `from revision ${was.number} to ${is.origin?.undoneTo}, which is now revision ${is.number}`;
  return { verb, summary: clauses(subject, flag, changesText(differences(writtenPart(before), writtenPart(after)))) };
}

function positionOf(data: FleetData, state: string): string {
  const { step = 0 } = data.attempt;
  return state === "Stepping" ? `at step ${step + 1} of ${stepsOf(data).length}` : `in the state ${state}`;
}
