import { parsePauseDuration } from "../durations.js";
import type { Fleet } from "../fleet.js";
import type { GameServerSet, GameServerSetSpec } from "../game-server-set.js";
import { changedField, templateMeaning } from "../identity.js";
import { RELEASED_CONFIG_MAPS_MAX } from "../limits.js";
import { configMapsOf } from "../pod-sources.js";
import type { Field } from "../problems.js";
import { parsePercent } from "../quantities.js";
import {
  blueGreenSchema,
  canarySchema,
  rollingUpdateSchema,
  type BlueGreenStrategy,
  type CanaryStep,
  type CanaryStrategy,
  type FleetStrategy,
} from "../strategy.js";
import { checkAnalysisReference } from "./analysis.js";
import { checkExactlyOne, checkPriorities, checkServerMetadata, type RuleContext } from "./common.js";
import { admitTemplate } from "./game-server.js";

function admitSetSpec<Spec extends GameServerSetSpec>(spec: Spec, at: Field): Spec {
  const template = admitTemplate(spec.template, at.child("template"));
  checkServerMetadata(spec.allocationOverflow, at.child("allocationOverflow"));
  checkPriorities(spec.priorities, at.child("priorities"));
  return { ...spec, template };
}

export function admitGameServerSet(set: GameServerSet, { at, previous }: RuleContext<GameServerSet>): GameServerSet {
  const spec = admitSetSpec(set.spec, at.child("spec"));
  if (!previous) return { ...set, spec };
  const here = at.child("spec", "template");
  const change = changedField(templateMeaning(previous.spec.template), templateMeaning(spec.template), here);
  if (here.isSound)
    change?.forbidden(
      undefined,
      "a GameServerSet's template cannot be changed",
      "change the Fleet's template, or create another set",
    );
  return { ...set, spec: { ...spec, template: previous.spec.template } };
}

function checkNumberOrPercent(value: number | string | undefined, percentMax: number, at: Field): void {
  if (value === undefined) return;
  const percent = parsePercent(value) ?? 0;
  if (typeof value === "number" ? value >= 1 : percent >= 1 && percent <= percentMax) return;
  at.invalid(
    value,
    `must be a whole number above 0, or between 1% and ${percentMax}%`,
    "write a value such as 2 or 25%",
  );
}

function checkRelease(release: BlueGreenStrategy | CanaryStrategy, historyLimit: number, at: Field): void {
  const { scaleDownDelayRevisionLimit: limit = 0, maxUnavailable } = release;
  checkNumberOrPercent(maxUnavailable, 100, at.child("maxUnavailable"));
  if (limit <= historyLimit) return;
  at.child("scaleDownDelayRevisionLimit").invalid(
    limit,
    "may not exceed spec.revisionHistoryLimit",
    `lower it to ${historyLimit}, or raise revisionHistoryLimit`,
  );
}

function checkBlueGreen(blueGreen: BlueGreenStrategy, at: Field): void {
  for (const key of ["prePromotionAnalysis", "postPromotionAnalysis"] as const)
    checkAnalysisReference(blueGreen[key], at.child(key));
  for (const key of ["activeMetadata", "previewMetadata"] as const) checkServerMetadata(blueGreen[key], at.child(key));
}

function checkStep(step: CanaryStep, at: Field): void {
  checkExactlyOne(step, ["setWeight", "pause", "analysis", "setCanaryScale"], at);
  checkAnalysisReference(step.analysis, at.child("analysis"));
  const duration = step.pause?.duration;
  if (duration !== undefined && (parsePauseDuration(duration) ?? -1) < 0) {
    at.child("pause", "duration").invalid(
      duration,
      "must be seconds, or a duration in s, m or h",
      "write a value such as 30 or 10m",
    );
  }
  if (!step.setCanaryScale) return;
  const { matchTrafficWeight, ...sizes } = step.setCanaryScale;
  const given = matchTrafficWeight ? step.setCanaryScale : sizes;
  checkExactlyOne(given, ["replicas", "weight", "matchTrafficWeight"], at.child("setCanaryScale"));
}

function checkCanary(canary: CanaryStrategy, at: Field): void {
  canary.steps.forEach((step, index) => checkStep(step, at.child("steps", index)));
  checkAnalysisReference(canary.analysis, at.child("analysis"));
  const startingStep = canary.analysis?.startingStep ?? 0;
  if (startingStep > 0 && startingStep >= canary.steps.length && at.child("steps").isSound) {
    at.child("analysis", "startingStep").invalid(
      startingStep,
      "there is no such step, so the analysis would never run",
      `count the ${canary.steps.length} steps from 0`,
    );
  }
  for (const key of ["canaryMetadata", "stableMetadata"] as const) checkServerMetadata(canary[key], at.child(key));
}

/**
 * Keeps only the block that `type` names. Another is a mistake, unless a merge left it behind from the stored Fleet.
 * Agones accepts a stray rollingUpdate, so that is dropped in any case.
 */
function selectedStrategy(strategy: FleetStrategy, stored: FleetStrategy | undefined, at: Field): FleetStrategy {
  const { type, rollingUpdate, recreate, blueGreen, canary } = strategy;
  for (const [key, itsType] of [
    ["recreate", "Recreate"],
    ["blueGreen", "BlueGreen"],
    ["canary", "Canary"],
  ] as const) {
    if (!strategy[key] || type === itsType || stored?.type === itsType || !at.child("type").isSound) continue;
    at.child(key).forbidden(undefined, `has no effect when type is ${type}`, `set type: ${itsType}, or remove ${key}`);
  }
  if (type === "RollingUpdate") return { type, rollingUpdate: rollingUpdate ?? rollingUpdateSchema.parse({}) };
  if (type === "BlueGreen") return { type, blueGreen: blueGreen ?? blueGreenSchema.parse({}) };
  if (type === "Canary") return { type, canary: canary ?? canarySchema.parse({}) };
  return { type, ...(recreate && { recreate }) };
}

function checkReleasedConfig({ releaseOnConfigChange, template }: Fleet["spec"], at: Field): void {
  const count =
    releaseOnConfigChange && at.child("template").isSound ? configMapsOf(template.spec.template.spec).length : 0;
  if (count <= RELEASED_CONFIG_MAPS_MAX) return;
  at.child("releaseOnConfigChange").invalid(
    true,
    `the template names ${count} ConfigMaps, and a revision keeps ${RELEASED_CONFIG_MAPS_MAX} at most`,
    "merge some of them",
  );
}

export function admitFleet(fleet: Fleet, { at, previous }: RuleContext<Fleet>): Fleet {
  const here = at.child("spec", "strategy");
  const strategy = selectedStrategy(fleet.spec.strategy, previous?.spec.strategy, here);
  const { rollingUpdate, blueGreen, canary } = strategy;
  for (const key of ["maxUnavailable", "maxSurge"] as const)
    checkNumberOrPercent(rollingUpdate?.[key], 99, here.child("rollingUpdate", key));
  if (blueGreen) {
    checkRelease(blueGreen, fleet.spec.revisionHistoryLimit, here.child("blueGreen"));
    checkBlueGreen(blueGreen, here.child("blueGreen"));
  }
  if (canary) {
    checkRelease(canary, fleet.spec.revisionHistoryLimit, here.child("canary"));
    checkCanary(canary, here.child("canary"));
  }
  checkReleasedConfig(fleet.spec, at.child("spec"));
  return { ...fleet, spec: admitSetSpec({ ...fleet.spec, strategy }, at.child("spec")) };
}
