/** How the time that a spot notice leaves is shared between play, the games' grace period and the last uploads. */
import type { SpotNotice } from "../../../../protocol/messages/host-reports.js";
import { timestampOf } from "../../../../protocol/views/metadata.js";

/** Half of what EC2 gives. */
const ENDING_MS_MAX = 60_000;
const UPLOADS_SHARE = 0.25;

/** Matches keep at least half of the time that is left. */
export function noticeOf(action: string, goesAt: number, now: number): SpotNotice {
  const endingMs = Math.min(ENDING_MS_MAX, Math.max(0, goesAt - now) / 2);
  return { action, time: timestampOf(goesAt), deadline: timestampOf(goesAt - endingMs) };
}

/** The longest grace period after which a game's files can still be stored. There is no limit once the time has passed. */
export function graceSecondsLeft(notice: SpotNotice | undefined, now: number): number | undefined {
  if (!notice) return undefined;
  const [goesAt, deadline] = [Date.parse(notice.time), Date.parse(notice.deadline)];
  if (now >= goesAt) return undefined;
  return Math.max(0, Math.floor((goesAt - (goesAt - deadline) * UPLOADS_SHARE - now) / 1000));
}
