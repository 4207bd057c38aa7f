/** What matchmakers ask about matches, over NATS and REST. */
import { z } from "zod";
import type { Gap, HistoryLog } from "../records/index.js";
import type { Match } from "../resources/index.js";

export const ENDED_WAIT_SECONDS_MAX = 60;

export const matchRequestSchema = z.strictObject({ name: z.string() });

export const endedRequestSchema = z.strictObject({
  fleet: z.string().optional(),
  /** A cursor. Without one, the answer is empty, and has the cursor of this moment. */
  after: z.string().optional(),
  waitSeconds: z.number().min(0).max(ENDED_WAIT_SECONDS_MAX).optional(),
});
export type EndedRequest = z.infer<typeof endedRequestSchema>;

/** Entries are missing. How many, and from when, is not known if they have expired. */
export interface ShownGap {
  message: string;
  dropped?: number;
  since?: string;
  until?: string;
}

export interface EndedItem {
  match: Match;
  /** To go on after this match. */
  cursor: string;
  /** It was HostLost, and its host has returned. */
  corrects?: true;
}

export interface EndedPage {
  /** They come before all of the items. */
  gaps: ShownGap[];
  items: EndedItem[];
  /** To go on after this page. */
  cursor: string;
}

export function describeGap({ dropped, ...times }: Gap, log: HistoryLog): ShownGap {
  const [since, until] = [new Date(times.since).toISOString(), new Date(times.until).toISOString()];
  const what = log === "audit" ? "the audit log" : "the history of matches";
  const count = dropped === 1 ? "1 entry" : `${dropped} entries`;
  const message = `${what} lacks ${count} from between ${since} and ${until}, when it could not store them in time`;
  return { message, dropped, since, until };
}
