import { z } from "zod";
import { int64, integer, text, texts, timestamp, whole } from "./fields.js";
import { counterStatusSchema, listStatusSchema, playerStatusSchema } from "./game-server.js";
import { resourceSchema, STADION_API_VERSION } from "./metadata.js";

export const MATCH_OUTCOMES = [
  "Running",
  "Finished",
  "Crashed",
  "Unhealthy",
  "OOMKilled",
  "Expired",
  "Drained",
  "Ended",
  "HostLost",
] as const;
export type MatchOutcome = (typeof MATCH_OUTCOMES)[number];

/** A match shows this many of its request ids. A search finds it by any. */
export const REQUEST_IDS_SHOWN = 100;

const matchFileSchema = z.object({
  path: text.describe("Relative to the game's working folder."),
  bytes: int64,
});
export type MatchFile = z.infer<typeof matchFileSchema>;

const matchStatusSchema = z.object({
  outcome: z.enum(MATCH_OUTCOMES).describe("Running, or how it ended. Only HostLost can be corrected later."),
  message: text.optional().describe("How it ended, as a sentence."),
  exitCode: whole.optional().describe("The game's exit code, if it exited."),
  fleet: text.optional().describe("Absent for a server without a fleet."),
  revision: integer().optional().describe("The fleet's revision that the server ran."),
  gameServerName: text.describe("The server that held it."),
  nodeName: text.describe("The host that ran the server."),
  requestIds: texts.describe(`The first ${REQUEST_IDS_SHOWN} ids of its allocations. A search finds it by any.`),
  allocations: integer().describe("The allocation that began it, and those that joined it."),
  startedAt: timestamp,
  endedAt: timestamp.optional(),
  files: z.array(matchFileSchema).optional().describe("The files that were kept when its server ended."),
  filesMessage: text.optional().describe("What of its log and files was left out or dropped, or is not stored yet."),
  counters: z.record(text, counterStatusSchema).optional().describe("As they last were."),
  lists: z.record(text, listStatusSchema).optional().describe("As they last were."),
  players: playerStatusSchema.optional().describe("As they last were."),
});
export type MatchStatus = z.infer<typeof matchStatusSchema>;

export const matchSchema = resourceSchema(STADION_API_VERSION, "Match", {
  status: matchStatusSchema,
}).describe("One stay of a game server in Allocated, and how it ended.");
export type Match = z.infer<typeof matchSchema>;
