/** What users ask of a Fleet: whether it applies, and if not, why. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { ApiDelete, ApiUpdate, FleetVerb } from "../../protocol/messages/index.js";
import type { FleetData, Revision } from "../../protocol/records/index.js";
import type { FleetSpec } from "../../protocol/resources/index.js";
import { afterUpdate, isSame } from "../metadata.js";
import { sumOf } from "../pool/sizing-counts.js";
import type { Delivered, Turn } from "../turn.js";
import { isClosing } from "./plan.js";
import { AWAITED_REPLIES_MAX, awaitPool, matchesRunning } from "./pool-link.js";
import { takeTemplate, takeTemplateAtOnce } from "./release.js";
import { currentOf, findRevision, HISTORY_BYTES_MAX } from "./revisions.js";
import { blueGreenOf, gatesOf, stepsOf } from "./strategy.js";

export type Update = Delivered<ApiUpdate<FleetSpec>>;

/** A change of spec that the Fleet makes for someone else. It counts as an edit like any other. */
export function withSpec(data: FleetData, change: Partial<FleetSpec>): FleetData {
  return { ...data, ...afterUpdate(data, { meta: data.meta, spec: { ...data.spec, ...change } }) };
}

export const unpause = (data: FleetData): FleetData =>
  data.spec.paused ? withSpec(data, { paused: undefined }) : data;
export const storeUpdate = (data: FleetData, update: Update): FleetData => ({ ...data, ...afterUpdate(data, update) });

export function changesTemplate(data: FleetData, { spec }: { spec: FleetSpec }): boolean {
  return !isSame(spec.template, data.spec.template) && findRevision(data, spec.template) !== currentOf(data);
}

export function changesSteps(data: FleetData, { spec }: Update): boolean {
  const { stage, abort, fastTrack } = data.attempt;
  const isStepping = stage !== "Stable" && !abort && !fastTrack && currentOf(data).set !== data.active;
  return isStepping && !isSame(stepsOf(data), stepsOf({ ...data, spec }));
}

export function releaseUpdate(data: FleetData, update: Update): FleetData {
  const released = takeTemplate(storeUpdate(data, update), update.turn);
  const mayWait = !update.dryRun && data.replies.length < AWAITED_REPLIES_MAX;
  return mayWait ? awaitPool(released, "update", update.turn) : released;
}

export function updateRefusal(data: FleetData, { spec, turn }: Update): Failure | undefined {
  if (isClosing(data) && !isSame(spec, data.spec)) return beingDeleted(turn);
  const [from, to] = [data.spec.strategy.type, spec.strategy.type];
  if (from === to || data.attempt.stage === "Stable") return undefined;
  return failure(
    "Invalid",
    `spec.strategy.type is ${to}, but revision ${currentOf(data).number} is being released by ${from}: ` +
      `keep ${from} until that release has finished, or undo it first`,
    "spec.strategy.type",
  );
}

function beingDeleted({ self }: Turn): Failure {
  return failure("NotApplicable", `fleet ${self.name} is being deleted: create it again once it has gone`);
}

function busy(data: FleetData): Failure | undefined {
  if (data.replies.length < AWAITED_REPLIES_MAX) return undefined;
  return failure("Busy", `${AWAITED_REPLIES_MAX} requests are already waiting for the fleet's pool: retry shortly`);
}

/** The emergency brake passes over revisions that never finished a release, unless one is named. */
export function undoTarget(data: FleetData, { toRevision, now }: FleetVerb): Revision | undefined {
  if (toRevision) return data.revisions.find(({ number }) => number === toRevision);
  const earlier = data.revisions.slice(0, -1);
  return (now ? earlier.findLast(({ stableAs }) => stableAs !== undefined) : undefined) ?? earlier.at(-1);
}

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

export function whyNot(data: FleetData, request: FleetVerb): string | undefined {
  const { verb, full } = request;
  const { stage, abort, pausedAt, inconclusiveAt } = data.attempt;
  if (verb === "undo") return whyNotUndo(data, request);
  if (!gatesOf(data))
    return `its strategy is ${data.spec.strategy.type}, which has no gates; use pause, resume or undo`;
  if (verb === "retry") return abort ? undefined : "no release is aborted";
  const isReleased = stage === "Stable" || (currentOf(data).set === data.stable && data.active === data.stable);
  if (isReleased) return `no release is in flight${verb === "abort" ? "; use undo to go back" : ""}`;
  if (verb === "abort" || full) return undefined;
  if (abort) return "the release is aborted; use retry, or promote --full";
  if (data.spec.paused || pausedAt !== undefined || inconclusiveAt !== undefined || stage === "Stepping")
    return undefined;
  const skipped = blueGreenOf(data) ? "; promote --full skips the remaining gates" : "";
  return `the release is not paused (${data.status.message})${skipped}`;
}

export function verbRefusal(data: FleetData, request: Delivered<FleetVerb>): Failure | undefined {
  if (isClosing(data)) return beingDeleted(request.turn);
  const reason = whyNot(data, request);
  if (reason === undefined) return busy(data);
  return failure("NotApplicable", `cannot ${request.verb} fleet ${request.turn.self.name}: ${reason}`);
}

export function undo(data: FleetData, request: Delivered<FleetVerb>): FleetData {
  const restored = withSpec(data, { template: undoTarget(data, request)?.template ?? data.spec.template });
  return (request.now ? takeTemplateAtOnce : takeTemplate)(restored, request.turn);
}

/** Reported counts settle this only where the pool cannot be asked: in a dry run, or once it is closing anyway. */
export function deleteRefusal(data: FleetData, { matches, dryRun, turn }: Delivered<ApiDelete>): Failure | undefined {
  if (matches !== "refuse") return undefined;
  if (!dryRun && !isClosing(data)) return busy(data);
  const held = sumOf(data.revisions, ({ counts }) => counts?.held ?? 0);
  return held > 0 && data.close !== "end" ? matchesRunning(held, turn) : undefined;
}

export function askPoolIfIdle(data: FleetData, { turn }: Delivered<ApiDelete>): FleetData {
  return awaitPool({ ...data, close: "if-idle" }, "delete", turn);
}

export function beginClosing(data: FleetData, close: "end" | "drain", turn: Turn): FleetData {
  turn.event(
    "Deleting",
    close === "end" ? "Ending every server" : "Ending free servers, and waiting for matches to end",
  );
  return { ...data, close, meta: { ...data.meta, deletedAt: data.meta.deletedAt ?? turn.now } };
}
