/** Whether a release verb applies is for the chart to say. This asks it, and words the refusal. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { FleetVerb } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import { releaseSeenIn } from "../../protocol/revisions.js";
import type { Delivered } from "../env.js";
import { snapshotOf } from "../state-names.js";
import { eventOfVerb } from "./behaviour.js";
import { fleetChart } from "./chart.js";
import { isClosing } from "./plan.js";
import { beingDeleted, busy, undoTarget } from "./requests.js";
import { HISTORY_BYTES_MAX, isCurrentActive, isCurrentStable } from "./revisions.js";
import { blueGreenOf, gatesOf } from "./strategy.js";

const STATUS_FIELDS = {
  revision: "status.currentRevision",
  step: "status.currentStepIndex",
  state: "status.releaseState",
  paused: "spec.paused",
};

function whyNotUndo(data: FleetData, verb: FleetVerb): string | undefined {
  const target = undoTarget(data, verb);
  if (target?.template) return undefined;
  if (target) {
    return `the template of revision ${target.number} did not fit in ${HISTORY_BYTES_MAX / 1024} KiB of history: apply its manifest`;
  }
  const kept = data.revisions.filter(({ template }) => template).map(({ number }) => number);
  if (!verb.toRevision) {
    const aborted = kept.slice(0, -1);
    if (aborted.length === 0) return "it has no earlier revision";
    return `every earlier revision was aborted; to release one all the same, name it with --to-revision: ${aborted.join(", ")}`;
  }
  return `it has no revision ${verb.toRevision}; choose one of ${kept.join(", ")}`;
}

export function whyVerbIsRefused(fleet: { state: string; data: FleetData }, request: FleetVerb): string | undefined {
  const { state, data } = fleet;
  const { verb } = request;
  if (verb === "undo") return whyNotUndo(data, request);
  if (snapshotOf(fleetChart, fleet).can({ type: eventOfVerb(request) })) return undefined;
  if (verb === "pause") return "it is already paused";
  if (verb === "resume")
    return `it was not halted by pause${data.status.pauseConditions ? "; it waits at a gate, which promote passes" : ""}`;
  if (!gatesOf(data))
    return `its strategy is ${data.spec.strategy.type}, which has no gates; use pause, resume or undo`;
  if (verb === "retry") return "no release is aborted";
  if (isCurrentActive(data) && isCurrentStable(data))
    return `no release is in flight${verb === "abort" ? "; use undo to go back" : ""}`;
  if (state === "Aborted") return "the release is aborted; use retry, or promote --full";
  const skipped = blueGreenOf(data) ? "; promote --full skips the remaining gates" : "";
  return `the release is not paused (${data.status.message})${skipped}`;
}

/** An abort or a pause is held to its revision alone: a release that moves on must not outrun the brake. */
function changeSinceSeen({ spec, status }: FleetData, { verb, expect = {} }: FleetVerb): string | undefined {
  const present = releaseSeenIn(status, spec.paused);
  const isBrake = verb === "abort" || verb === "pause";
  const fields = isBrake ? (["revision"] as const) : (["revision", "step", "state", "paused"] as const);
  const field = fields.find((each) => expect[each] !== undefined && expect[each] !== present[each]);
  return field && `expect.${field} is ${expect[field]}, but ${STATUS_FIELDS[field]} is ${present[field] ?? "unset"}`;
}

export function verbRefusal(data: FleetData, request: Delivered<FleetVerb>): Failure | undefined {
  const { env } = request;
  if (isClosing(data)) return beingDeleted(env);
  const cannot = `cannot ${request.verb} fleet ${env.self.name}`;
  const change = changeSinceSeen(data, request);
  if (change) return failure("Conflict", `${cannot}: ${change}. Nothing was changed; look at the release again`);
  const reason = whyVerbIsRefused({ state: env.state, data }, request);
  if (reason === undefined) return busy(data);
  return failure("NotApplicable", `${cannot}: ${reason}`);
}
