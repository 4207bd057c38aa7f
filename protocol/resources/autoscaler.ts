import { z } from "zod";
import { flag, int64, integer, intOrString, noted, portNumber, refused, text, timestamp } from "./fields.js";
import { CHAIN_ENTRIES_MAX, REPLICAS_MAX } from "./limits.js";
import { AUTOSCALING_API_VERSION, resourceSchema } from "./metadata.js";

const bufferPolicySchema = z.object({
  bufferSize: intOrString.describe("Servers to keep beyond the Allocated ones: a number, or 1% to 99% of the fleet."),
  minReplicas: integer(0, REPLICAS_MAX).optional().describe("The smallest size of the fleet. Default 0."),
  maxReplicas: integer(0, REPLICAS_MAX).describe("The largest size of the fleet."),
});
export type BufferPolicy = z.infer<typeof bufferPolicySchema>;

const capacityPolicySchema = z.object({
  key: text.describe("The name of the counter or list in the fleet's template."),
  bufferSize: intOrString.describe("Room to keep free: a number, or 1% to 99% of the capacity."),
  minCapacity: int64.optional().describe("The least capacity over the fleet. Default 0."),
  maxCapacity: int64.describe("The most capacity over the fleet."),
});
export type CapacityPolicy = z.infer<typeof capacityPolicySchema>;

const webhookPolicySchema = z.object({
  url: text.optional().describe("Where to POST the fleet's status."),
  service: z
    .object({ name: text, namespace: text.optional(), path: text.optional(), port: portNumber.optional() })
    .optional()
    .describe("In place of url: <name>.<namespace>.svc, port 8000 by default."),
  caBundle: text.optional().describe("The authority of the webhook's certificate, as PEM in base64."),
});
export type WebhookPolicy = z.infer<typeof webhookPolicySchema>;

const policyTypeSchema = z.enum(["Buffer", "Counter", "List", "Webhook", "Schedule", "Chain"]);
export type PolicyType = z.infer<typeof policyTypeSchema>;

const basicPolicySchema = z.object({
  type: policyTypeSchema.describe("Which of the other fields applies."),
  buffer: bufferPolicySchema.optional().describe("Keeps a number of servers free."),
  counter: capacityPolicySchema.optional().describe("Keeps room free in a counter."),
  list: capacityPolicySchema.optional().describe("Keeps room free in a list."),
  webhook: webhookPolicySchema.optional().describe("Asks a service of yours for the size."),
  wasm: refused("Wasm policies are not supported", "serve the same function over HTTP, and use a Webhook policy"),
});

const schedulePolicySchema = z.object({
  between: z
    .object({ start: timestamp.optional(), end: timestamp.optional() })
    .optional()
    .describe("The schedule is inactive outside these times."),
  activePeriod: z
    .object({
      timezone: text.optional().describe("An IANA zone such as Europe/Paris. Default UTC."),
      startCron: text.optional().describe("When each period starts: five cron fields, or a word such as @daily."),
      duration: text.optional().describe("How long each period lasts, such as 2h45m."),
    })
    .optional(),
  policy: basicPolicySchema.describe("Applies while the schedule is active. Not a Schedule or a Chain."),
});
export type SchedulePolicy = z.infer<typeof schedulePolicySchema>;

const scheduledPolicySchema = basicPolicySchema.extend({
  schedule: schedulePolicySchema.optional().describe("Applies another policy at set times."),
});

const chainEntrySchema = scheduledPolicySchema.extend({
  id: text.default("").describe("Names the entry in status and events. Default: its index."),
});

/** Once admitted, the block named after `type` is present. A chain's entry and a schedule's policy fit this type too. */
const fleetAutoscalerPolicySchema = scheduledPolicySchema.extend({
  chain: z.array(chainEntrySchema).max(CHAIN_ENTRIES_MAX).optional().describe("The first entry that applies wins."),
});
export type FleetAutoscalerPolicy = z.infer<typeof fleetAutoscalerPolicySchema>;

const fleetAutoscalerSpecSchema = z.object({
  fleetName: text.describe("The Fleet to scale, in the same namespace."),
  policy: fleetAutoscalerPolicySchema.describe("How to work out the size."),
  sync: z
    .object({
      type: z.enum(["FixedInterval"]).default("FixedInterval"),
      fixedInterval: z.object({ seconds: noted(integer(1), { zeroIsUnset: true }).default(30) }).prefault({}),
    })
    .prefault({})
    .describe("How often a webhook is asked. Policies that read only the fleet react at once."),
  scaleDownDelaySeconds: integer().optional().describe("How long a smaller size must be wanted before it applies."),
});
export type FleetAutoscalerSpec = z.infer<typeof fleetAutoscalerSpecSchema>;

const fleetAutoscalerStatusSchema = z.object({
  currentReplicas: integer().describe("The fleet's size when last looked at."),
  desiredReplicas: integer().describe("The size that the policy asks for."),
  lastScaleTime: timestamp.nullish(),
  ableToScale: flag.describe("False if the fleet is missing or the policy fails."),
  scalingLimited: flag.describe("True if a minimum or maximum changed the result."),
  lastAppliedPolicy: text.optional().describe("The type, or Chain:<id>:<type>."),
  reason: text.optional().describe("Why this size, as one word."),
  message: text.optional().describe("Why this size, as a sentence."),
});
export type FleetAutoscalerStatus = z.infer<typeof fleetAutoscalerStatusSchema>;

export const fleetAutoscalerSchema = resourceSchema(AUTOSCALING_API_VERSION, "FleetAutoscaler", {
  spec: fleetAutoscalerSpecSchema.describe("Which fleet to scale, and how."),
  status: fleetAutoscalerStatusSchema.optional().describe("The last decision."),
}).describe("Sets a Fleet's replicas to follow demand.");
export type FleetAutoscaler = z.infer<typeof fleetAutoscalerSchema>;
