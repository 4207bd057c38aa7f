/** What users ask of a Fleet: whether it applies, and if not, why. */
import { failure, type Failure } from "../../protocol/errors.js";
import type { ApiDelete, ApiUpdate, FleetVerb } from "../../protocol/messages/index.js";
import type { FleetData, Revision } from "../../protocol/records/index.js";
import type { FleetSpec } from "../../protocol/resources/index.js";
import { afterUpdate, isSame } from "../metadata.js";
import { sumOf } from "../pool/sizing-counts.js";
import type { Delivered, Env } from "../env.js";
import { creditUndo, takeLateCause } from "./authors.js";
import { isClosing } from "./plan.js";
import { AWAITED_REPLIES_MAX, matchesRunning } from "./pool-link.js";
import { takeTemplate, takeTemplateAtOnce } from "./release.js";
import { currentOf, hasTemplate, previousOf } from "./revisions.js";
import { stepsOf } from "./strategy.js";

export type Update = Delivered<ApiUpdate<FleetSpec>>;

/** A change of spec that the Fleet makes for someone else. It counts as an edit like any other. */
export function withSpec(data: FleetData, change: Partial<FleetSpec>): FleetData {
  return { ...data, ...afterUpdate(data, { meta: data.meta, spec: { ...data.spec, ...change } }) };
}

export const unpause = (data: FleetData): FleetData =>
  data.spec.paused ? withSpec(data, { paused: undefined }) : data;

export function storeUpdate(data: FleetData, update: Update): FleetData {
  const stored = takeLateCause({ ...data, ...afterUpdate(data, update) }, data);
  if (update.spec.replicas <= data.spec.replicas) return stored;
  const { set, counts } = currentOf(data);
  return { ...stored, growing: { set, allocationsBefore: counts?.ordinaryAllocations ?? 0 } };
}

export function changesTemplate(data: FleetData, { spec }: { spec: FleetSpec }): boolean {
  return !isSame(spec.template, data.spec.template) && !hasTemplate(spec.template)(currentOf(data));
}

export function changesSteps(data: FleetData, { spec }: Update): boolean {
  const { abort, fastTrack } = data.attempt;
  const isStepping = !abort && !fastTrack && currentOf(data).set !== data.active;
  return isStepping && !isSame(stepsOf(data), stepsOf({ ...data, spec }));
}

export function updateRefusal(data: FleetData, { spec, env }: Update): Failure | undefined {
  if (isClosing(data) && !isSame(spec, data.spec)) return beingDeleted(env);
  const [from, to] = [data.spec.strategy.type, spec.strategy.type];
  if (from === to || env.state === "Stable") return undefined;
  return failure(
    "Invalid",
    `spec.strategy.type is ${to}, but revision ${currentOf(data).number} is being released by ${from}: ` +
      `keep ${from} until that release has finished, or undo it first`,
    "spec.strategy.type",
  );
}

export function beingDeleted({ self }: Env): Failure {
  return failure("NotApplicable", `fleet ${self.name} is being deleted: create it again once it has gone`);
}

export function busy(data: FleetData): Failure | undefined {
  if (data.replies.length < AWAITED_REPLIES_MAX) return undefined;
  return failure("Busy", `${AWAITED_REPLIES_MAX} requests are already waiting for the fleet's pool: retry shortly`);
}

export function undoTarget(data: FleetData, { toRevision }: FleetVerb): Revision | undefined {
  return toRevision ? data.revisions.find(({ number }) => number === toRevision) : previousOf(data);
}

export function undo(data: FleetData, request: Delivered<FleetVerb>): FleetData {
  const target = undoTarget(data, request);
  const restored = withSpec(data, { template: target?.template ?? data.spec.template });
  const released = (request.now ? takeTemplateAtOnce : takeTemplate)(restored, request.env, target);
  return creditUndo(released, request.by, target?.number);
}

/** Reported counts settle this only where the pool cannot be asked: in a dry run, or once it is closing anyway. */
export function deleteRefusal(data: FleetData, { matches, dryRun, env }: Delivered<ApiDelete>): Failure | undefined {
  if (matches !== "refuse") return undefined;
  if (!dryRun && !isClosing(data)) return busy(data);
  const held = sumOf(data.revisions, ({ counts }) => counts?.held ?? 0);
  return held > 0 && data.close !== "end" ? matchesRunning(held, env) : undefined;
}

export function beginClosing(data: FleetData, close: "end" | "drain", env: Env): FleetData {
  return { ...data, close, meta: { ...data.meta, deletedAt: data.meta.deletedAt ?? env.now } };
}

export function beginEnding(data: FleetData, { by, env }: Delivered<ApiDelete>): FleetData {
  return { ...beginClosing(data, "end", env), endedBy: by };
}
