/** The events that follow from a change of a Fleet's record. */
import type { FleetData } from "../../protocol/records/index.js";
import { announce, explain, warn, type Effects } from "../effects.js";
import { versionOf } from "./config-versions.js";
import { currentOf, HISTORY_BYTES_MAX } from "./revisions.js";

export function* announceRevision(after: FleetData, before: FleetData): Effects {
  const earlier = (set: string) => before.revisions.find((revision) => revision.set === set);
  const { set, number, fingerprint, config = [] } = currentOf(after);
  const kept = earlier(set);
  const was = currentOf(before);
  const changed = config
    .filter(({ name, digest }) => digest !== versionOf(was.config, name)?.digest)
    .map(({ name }) => name);
  const novelty =
    fingerprint === was.fingerprint ? `has new values of ConfigMap ${changed.join(", ")}` : "has a new template";
  const origin = kept
    ? `returns to the template${config.length > 0 ? " and the values" : ""} of revision ${kept.number}`
    : novelty;
  yield announce("NewRevision", `Revision ${number} ${origin}`);
  for (const bad of after.revisions) {
    if (bad.closed && !earlier(bad.set)?.closed)
      yield warn("UndoneAtOnce", `Revision ${bad.number} takes no more allocations, and loses its free servers now`);
  }
}

export function* announceFailures(after: FleetData, before: FleetData): Effects {
  for (const [index, { number, counts }] of after.revisions.entries()) {
    const fault = counts?.lastFailure;
    if (fault && fault.code !== before.revisions[index]?.counts?.lastFailure?.code)
      yield warn("ServerFailed", `A server of revision ${number} failed: ${fault.message}`);
  }
}

export function* announceUpkeep(after: FleetData, before: FleetData): Effects {
  const { restart, attempt, spec } = after;
  if (restart && (restart.phase !== before.restart?.phase || restart.at !== before.restart.at)) {
    if (restart.phase === "replacing")
      yield announce("Restarting", `Replacing free servers created before ${restart.at}`);
    if (restart.phase === "done") yield announce("Restarted", `No free server is older than ${restart.at}`);
  }
  for (const { set, number, template } of after.revisions) {
    if (template || !before.revisions.some((revision) => revision.set === set && revision.template)) continue;
    const limit = `a fleet keeps ${HISTORY_BYTES_MAX / 1024} KiB of templates`;
    yield warn("HistoryTrimmed", `Undo can no longer return to revision ${number}: ${limit}`);
  }
  if (attempt.progress?.exceeded && !before.attempt.progress?.exceeded) {
    const message = `Revision ${currentOf(after).number} has made no progress for ${spec.progressDeadlineSeconds} s`;
    yield warn("ProgressDeadlineExceeded", message);
  }
}

export function* explainStatus({ status }: FleetData, before: FleetData): Effects {
  if (status.message !== before.status.message)
    yield explain(status.message ?? `revision ${status.currentRevision} is stable`);
}
