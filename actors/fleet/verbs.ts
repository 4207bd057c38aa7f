/** Whether a release verb applies is for the chart to say. This asks it, and words the refusal. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { FleetVerb } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import type { Delivered } from "../env.js";
import { snapshotOf } from "../state-names.js";
import { eventOfVerb } from "./behaviour.js";
import { fleetChart } from "./chart.js";
import { isClosing } from "./plan.js";
import { beingDeleted, busy, undoTarget } from "./requests.js";
import { HISTORY_BYTES_MAX, isCurrentActive, isCurrentStable } from "./revisions.js";
import { blueGreenOf, gatesOf } from "./strategy.js";

function whyNotUndo(data: FleetData, verb: FleetVerb): string | undefined {
  const target = undoTarget(data, verb);
  if (target?.template) return undefined;
  if (target) {
    return `the template of revision ${target.number} did not fit in ${HISTORY_BYTES_MAX / 1024} KiB of history: apply its manifest`;
  }
  if (!verb.toRevision) return "it has no earlier revision";
  const kept = data.revisions.filter(({ template }) => template).map(({ number }) => number);
  return `it has no revision ${verb.toRevision}; choose one of ${kept.join(", ")}`;
}

export function whyVerbIsRefused(fleet: { state: string; data: FleetData }, request: FleetVerb): string | undefined {
  const { state, data } = fleet;
  const { verb } = request;
  if (verb === "undo") return whyNotUndo(data, request);
  if (snapshotOf(fleetChart, fleet).can({ type: eventOfVerb(request) })) return undefined;
  if (!gatesOf(data))
    return `its strategy is ${data.spec.strategy.type}, which has no gates; use pause, resume or undo`;
  if (verb === "retry") return "no release is aborted";
  if (isCurrentActive(data) && isCurrentStable(data))
    return `no release is in flight${verb === "abort" ? "; use undo to go back" : ""}`;
  if (state === "Aborted") return "the release is aborted; use retry, or promote --full";
  const skipped = blueGreenOf(data) ? "; promote --full skips the remaining gates" : "";
  return `the release is not paused (${data.status.message})${skipped}`;
}

export function verbRefusal(data: FleetData, request: Delivered<FleetVerb>): Failure | undefined {
  const { env } = request;
  if (isClosing(data)) return beingDeleted(env);
  const reason = whyVerbIsRefused({ state: env.state, data }, request);
  if (reason === undefined) return busy(data);
  return failure("NotApplicable", `cannot ${request.verb} fleet ${env.self.name}: ${reason}`);
}
