import { z } from "zod";
import { int64, integer, text } from "./fields.js";
import { gameServerTemplateSchema } from "./game-server.js";
import { PRIORITIES_MAX, REPLICAS_MAX } from "./limits.js";
import {
  AGONES_API_VERSION,
  metadataPatchSchema,
  prioritySchema,
  resourceSchema,
  schedulingSchema,
} from "./metadata.js";

export const gameServerSetSpecSchema = z.object({
  replicas: integer(0, REPLICAS_MAX).default(0).describe("How many servers to keep, Allocated ones included."),
  scheduling: schedulingSchema.default("Packed").describe("Packed fills hosts; Distributed spreads over them."),
  priorities: z.array(prioritySchema).max(PRIORITIES_MAX).optional().describe("Which servers a scale-down ends first."),
  allocationOverflow: metadataPatchSchema
    .optional()
    .describe("Put on Allocated servers beyond replicas, after a scale-down or an update."),
  template: gameServerTemplateSchema.describe("The GameServer to make copies of."),
});
export type GameServerSetSpec = z.infer<typeof gameServerSetSpecSchema>;

const aggregateStatusSchema = z.object({
  count: int64,
  capacity: int64,
  allocatedCount: int64.describe("The count over Allocated servers alone."),
  allocatedCapacity: int64.describe("The capacity over Allocated servers alone."),
});
export type AggregateStatus = z.infer<typeof aggregateStatusSchema>;

/** What a set and a Fleet both report. */
export const replicaCountsSchema = z.object({
  replicas: integer().describe("Servers that are not being deleted."),
  readyReplicas: integer().describe("Servers that are Ready."),
  reservedReplicas: integer().describe("Servers that are Reserved."),
  allocatedReplicas: integer().describe("Servers that are Allocated."),
  players: z.object({ count: int64, capacity: int64 }).nullish().describe("Summed over servers that have started."),
  counters: z.record(text, aggregateStatusSchema).optional().describe("Each counter, summed over the servers."),
  lists: z.record(text, aggregateStatusSchema).optional().describe("Each list's length, summed over the servers."),
});
export type ReplicaCounts = z.infer<typeof replicaCountsSchema>;

const gameServerSetStatusSchema = replicaCountsSchema.extend({
  shutdownReplicas: integer().describe("Servers that are being deleted."),
  reason: text.optional().describe("Why the set is at this size, as one word."),
  message: text.optional().describe("Why the set is at this size, as a sentence."),
});
export type GameServerSetStatus = z.infer<typeof gameServerSetStatusSchema>;

export const gameServerSetSchema = resourceSchema(AGONES_API_VERSION, "GameServerSet", {
  spec: gameServerSetSpecSchema.describe("How many servers of which template. The template cannot be changed."),
  status: gameServerSetStatusSchema.optional().describe("How many servers there are."),
}).describe("A number of GameServers made from one template. A Fleet has one for each revision.");
export type GameServerSet = z.infer<typeof gameServerSetSchema>;
