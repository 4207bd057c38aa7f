import { nextCronTime } from "../../protocol/conditions/index.js";
import type { ScheduleWindow } from "../../protocol/records/index.js";
import { parseDuration, type SchedulePolicy } from "../../protocol/resources/index.js";

/** As in Agones, a period begins this long before its cron time, which lets servers start before players arrive. */
const PERIOD_LEAD_MS = 90_000;

function periodWindow(period: NonNullable<SchedulePolicy["activePeriod"]>, now: number): ScheduleWindow {
  const { startCron, timezone, duration = "" } = period;
  const durationMs = Math.ceil(parseDuration(duration) ?? 0);
  if (!startCron || durationMs <= 0) return { active: true };
  // The earliest period that has not ended. Where periods overlap, the next is found when this one ends.
  const start = nextCronTime(startCron, timezone, now - durationMs);
  if (start === undefined) return { active: false };
  const opensAt = start - PERIOD_LEAD_MS;
  return now < opensAt ? { active: false, until: opensAt } : { active: true, until: start + durationMs };
}

/** Whether a schedule is active at `now`, and the next time, always later, at which that may change. */
export function scheduleWindow({ between, activePeriod = {} }: SchedulePolicy, now: number): ScheduleWindow {
  const start = between?.start ? Date.parse(between.start) : -Infinity;
  const end = between?.end ? Date.parse(between.end) : Infinity;
  if (now < start) return { active: false, until: start };
  if (now >= end) return { active: false };
  const { active, until = Infinity } = periodWindow(activePeriod, now);
  if (until < end) return { active, until };
  return active && end < Infinity ? { active, until: end } : { active };
}
