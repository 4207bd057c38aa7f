/** A gateway's question on a host's usage topic, and the agent's answer. */
import { z } from "zod";

const amount = z.number().nonnegative();
const amounts = z.object({ cpuMillis: amount, memoryBytes: amount });
const use = amounts.extend({ throttled: amount.optional() });
export type ServerUse = z.infer<typeof use>;

export const usageRequestSchema = z.object({
  /** CPU use is the mean since the agent's last reading. If that is older than this, the agent watches for a second. */
  windowMs: amount,
  withServers: z.boolean().optional(),
});
export type UsageRequest = z.infer<typeof usageRequestSchema>;

/** Of those of a fleet's servers on this host that could be measured. The name is empty for servers without a fleet. */
const fleetUse = z.object({
  namespace: z.string().max(253),
  name: z.string().max(253),
  servers: amount,
  used: amounts,
  max: use,
  requests: amounts,
});
export type FleetUse = z.infer<typeof fleetUse>;

export const usageReplySchema = z.object({
  machine: amounts,
  used: amounts,
  fleets: z.array(fleetUse),
  /** By uid. A server that could not be measured is absent. */
  servers: z.record(z.string(), use).optional(),
});
export type UsageReply = z.infer<typeof usageReplySchema>;
