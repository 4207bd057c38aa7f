/** Who made each revision current, and why. Each function takes the record once that revision is the current one. */
import type { RecordFound } from "../../protocol/messages/index.js";
import type { FleetData, RevisionOrigin, WritableMeta } from "../../protocol/records/index.js";
import { CHANGE_CAUSE_ANNOTATION } from "../../protocol/resources/index.js";
import { withoutCredentials } from "../../protocol/secrets/index.js";
import { cutTo } from "../../protocol/words.js";
import { currentOf, withRevision } from "./revisions.js";

/** Every kept revision has one, in a record that must fit in a batch. */
const CAUSE_LENGTH_MAX = 200;

export function causeIn({ annotations }: WritableMeta): string | undefined {
  const cause = annotations?.[CHANGE_CAUSE_ANNOTATION];
  // Hidden before it is cut: half a URL no longer looks like one with a password.
  return cause ? cutTo(withoutCredentials(cause), CAUSE_LENGTH_MAX) : undefined;
}

function withOrigin(data: FleetData, origin: RevisionOrigin): FleetData {
  return withRevision(data, currentOf(data).set, { origin });
}

export function creditWrite(data: FleetData, by: string | undefined): FleetData {
  return withOrigin(data, { by, cause: causeIn(data.meta) });
}

/** The Fleet's annotation describes the release that is undone, so the revision keeps the cause that it had. */
export function creditUndo(data: FleetData, by: string | undefined, undoneTo: number | undefined): FleetData {
  return withOrigin(data, { by, cause: currentOf(data).origin?.cause, undoneTo });
}

export function creditConfig(data: FleetData, { address: { name }, record }: RecordFound): FleetData {
  const configMap = record?.kind === "ConfigMap" ? record.data : undefined;
  const asker = data.config?.asker;
  const by = asker?.configMap === name ? asker.by : configMap?.changedBy;
  return withOrigin(data, { by, cause: configMap && causeIn(configMap.meta), configMap: name });
}

/** As in Kubernetes, `kubectl annotate` after a release gives that release its cause. */
export function takeLateCause(data: FleetData, before: FleetData): FleetData {
  const cause = causeIn(data.meta);
  const isLateCause = cause !== undefined && cause !== causeIn(before.meta) && data.spec === before.spec;
  return isLateCause ? withOrigin(data, { ...currentOf(data).origin, cause }) : data;
}
