import { z } from "zod";
import { flag, int64, integer, noted, text, textMap, texts } from "./fields.js";
import { counterStatusSchema, listStatusSchema, statusAddressSchema, statusPortSchema } from "./game-server.js";
import type { RegionChoice } from "./latencies.js";
import { ALLOCATION_SELECTORS_MAX, LIST_CAPACITY_MAX, PRIORITIES_MAX } from "./limits.js";
import {
  ALLOCATION_API_VERSION,
  resourceSchema,
  labelSelectorSchema,
  metadataPatchSchema,
  prioritySchema,
  schedulingSchema,
} from "./metadata.js";

const room = {
  minAvailable: int64.optional().describe("The least room left."),
  maxAvailable: int64.optional().describe("The most room left. 0 is no limit."),
};

export const counterSelectorSchema = z.object({
  minCount: int64.optional(),
  maxCount: int64.optional().describe("0 is no limit."),
  ...room,
});
export type CounterSelector = z.infer<typeof counterSelectorSchema>;

export const listSelectorSchema = z.object({ containsValue: text.optional(), ...room });

const narrowing = <Schema extends z.ZodType>(map: Schema): z.ZodOptional<Schema> =>
  noted(map, { narrows: true }).optional();

export const allocationSelectorSchema = labelSelectorSchema.extend({
  matchLabels: narrowing(textMap).describe("Labels that must have exactly these values."),
  gameServerState: z.enum(["Ready", "Allocated"]).default("Ready").describe("Allocated joins a match in progress."),
  gameServerName: text.optional().describe("That server alone, if it matches the rest of the selector."),
  counters: narrowing(z.record(text, counterSelectorSchema)).describe("Counters that must exist and be in range."),
  lists: narrowing(z.record(text, listSelectorSchema)).describe("Lists that must exist and be in range."),
  players: z.object(room).optional().describe("The room for players that must be left."),
});
export type AllocationSelector = z.infer<typeof allocationSelectorSchema>;

export const counterActionSchema = z.object({
  action: z.enum(["Increment", "Decrement"]).optional().describe("Goes together with amount."),
  amount: int64.optional(),
  capacity: int64.optional().describe("A new capacity, applied first."),
});
export type CounterAction = z.infer<typeof counterActionSchema>;

export const listActionSchema = z.object({
  capacity: integer(0, LIST_CAPACITY_MAX).optional().describe("A new capacity, applied first."),
  addValues: texts.optional(),
  deleteValues: texts.optional(),
});
export type ListAction = z.infer<typeof listActionSchema>;

const selectorsSchema = z.array(allocationSelectorSchema).max(ALLOCATION_SELECTORS_MAX);

/** As admitted: `selectors` has at least one entry, and the older fields are gone. */
export const allocationSpecSchema = z.object({
  selectors: selectorsSchema,
  scheduling: schedulingSchema.default("Packed").describe("Packed prefers the busiest host; Distributed spreads."),
  priorities: z.array(prioritySchema).max(PRIORITIES_MAX).optional().describe("The order among servers that match."),
  metadata: metadataPatchSchema.optional().describe("Put on the server as it is allocated."),
  counters: z.record(text, counterActionSchema).optional().describe("Changes to the server's counters."),
  lists: z.record(text, listActionSchema).optional().describe("Changes to the server's lists."),
  multiClusterSetting: z
    .object({
      enabled: flag.optional().describe("True asks the clusters that GameServerAllocationPolicies name."),
      policySelector: labelSelectorSchema.optional().describe("Which of the namespace's policies. Default: all."),
    })
    .optional()
    .describe("Allocation across clusters."),
});
/** It has `multiClusterSetting` only if that is enabled, and `regions` only if the request gave latencies. */
export type AllocationSpec = z.infer<typeof allocationSpecSchema> & { regions?: RegionChoice };

export const writtenAllocationSpecSchema = allocationSpecSchema.extend({
  selectors: selectorsSchema.optional().describe("Tried in order; the first that matches a server wins."),
  preferred: selectorsSchema.optional().describe("Older form, used if selectors is empty: tried before required."),
  required: allocationSelectorSchema.optional().describe("Older form, used if selectors is empty."),
});
/** What a caller may send. */
export type AllocationSpecInput = z.input<typeof writtenAllocationSpecSchema>;

export const allocationStatusSchema = z.object({
  state: z.enum(["Allocated", "UnAllocated"]),
  gameServerName: text.optional(),
  matchName: text.optional().describe("The Match that the allocation began or joined."),
  ports: z.array(statusPortSchema).optional(),
  address: text.optional(),
  addresses: z.array(statusAddressSchema).optional(),
  nodeName: text.optional(),
  region: text.optional().describe("The region of the server's fleet, or else of its cluster's policy."),
  source: text.optional().describe("local, or the endpoint of the cluster that gave the server."),
  metadata: metadataPatchSchema.optional().describe("The server's labels and annotations, after the allocation."),
  counters: z.record(text, counterStatusSchema).optional(),
  lists: z.record(text, listStatusSchema).optional(),
  loaded: flag.optional().describe("Only if the request waited for it: whether the game has loaded this match."),
  reason: text.optional().describe("Why no server was given."),
  clusterTime: z
    .number()
    .optional()
    .describe("Only if the deadline had passed: the cluster's clock, in Unix milliseconds."),
});
export type AllocationStatus = z.infer<typeof allocationStatusSchema>;

export const gameServerAllocationSchema = resourceSchema(ALLOCATION_API_VERSION, "GameServerAllocation", {
  spec: writtenAllocationSpecSchema.prefault({}).describe("Which server to take, and what to change on it."),
  status: allocationStatusSchema.optional().describe("The answer."),
}).describe("A request for one GameServer. It is answered, and not stored.");
export type GameServerAllocation = Omit<z.infer<typeof gameServerAllocationSchema>, "spec"> & { spec: AllocationSpec };

export interface AllocationRequest {
  spec: AllocationSpec;
  requestId?: string;
  waitSeconds?: number;
  /** Whoever received the request holds the grant back. No actor reads it. */
  waitLoadedSeconds?: number;
  /** Unix milliseconds. */
  deadline?: number;
  /** Names one attempt of a Ticket that searches clusters. By it, that Ticket can give the grant back. */
  claim?: string;
  /** It only asks whether its id has a grant already. */
  recallOnly?: boolean;
  /** That Ticket is of this cluster, so the metrics count its answer and not this one. */
  isInner?: boolean;
}
