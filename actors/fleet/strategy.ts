/** What a Fleet's strategy says, with its defaults. */
import type { Allowance, SizeRule } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import {
  DEFAULT_MAX_UNAVAILABLE,
  parsePauseDuration,
  type BlueGreenStrategy,
  type CanaryStep,
  type CanaryStrategy,
} from "../../protocol/resources/index.js";
import { isCurrentActive } from "./revisions.js";

export function blueGreenOf({ spec: { strategy } }: FleetData): BlueGreenStrategy | undefined {
  return strategy.type === "BlueGreen" ? strategy.blueGreen : undefined;
}

export function canaryOf({ spec: { strategy } }: FleetData): CanaryStrategy | undefined {
  return strategy.type === "Canary" ? strategy.canary : undefined;
}

/** The settings that BlueGreen and Canary share. RollingUpdate and Recreate have no gates, and none of these. */
export function gatesOf(data: FleetData): BlueGreenStrategy | CanaryStrategy | undefined {
  return blueGreenOf(data) ?? canaryOf(data);
}

export function restartAllowanceOf(data: FleetData): Allowance {
  const { type, rollingUpdate } = data.spec.strategy;
  return (type === "RollingUpdate" ? rollingUpdate : gatesOf(data))?.maxUnavailable ?? DEFAULT_MAX_UNAVAILABLE;
}

export const stepsOf = (data: FleetData): CanaryStep[] => canaryOf(data)?.steps ?? [];

/** The canary step that the release has reached, until it has run out of steps or has left them. */
export function currentStep(data: FleetData): CanaryStep | undefined {
  const { step, abort, fastTrack } = data.attempt;
  return step === undefined || abort || fastTrack || isCurrentActive(data) ? undefined : stepsOf(data)[step];
}

function stepsSoFar(data: FleetData): CanaryStep[] {
  return stepsOf(data).slice(0, (data.attempt.step ?? 0) + 1);
}

/** The weight that the steps so far ask for. It takes effect once the canary is filled. */
export function wantedWeight(data: FleetData): number {
  return stepsSoFar(data).findLast((step) => step.setWeight !== undefined)?.setWeight ?? 0;
}

export function canarySize(data: FleetData): SizeRule {
  const scale = stepsSoFar(data).findLast((step) => step.setCanaryScale)?.setCanaryScale;
  if (scale?.replicas !== undefined) return { rule: "count", servers: scale.replicas };
  return { rule: "share", percent: scale?.weight ?? wantedWeight(data), atLeastOne: true };
}

export function pausesForPromotion(data: FleetData): boolean {
  const blueGreen = blueGreenOf(data);
  return blueGreen !== undefined && (!blueGreen.autoPromotionEnabled || blueGreen.autoPromotionSeconds > 0);
}

/** When the present pause ends by itself, if it does. */
export function pauseEndOf(data: FleetData): number | undefined {
  const { pausedAt } = data.attempt;
  if (pausedAt === undefined) return undefined;
  const blueGreen = blueGreenOf(data);
  if (blueGreen) return blueGreen.autoPromotionEnabled ? pausedAt + blueGreen.autoPromotionSeconds * 1000 : undefined;
  const duration = currentStep(data)?.pause?.duration;
  return duration === undefined ? undefined : pausedAt + Math.ceil(parsePauseDuration(duration) ?? 0);
}
