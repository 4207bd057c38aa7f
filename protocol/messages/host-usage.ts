/** A gateway's question on a host's usage topic, and the agent's answer. */
import { z } from "zod";

const amount = z.number().nonnegative();
const amounts = z.object({ cpuMillis: amount, memoryBytes: amount });

export const usageRequestSchema = z.object({
  /** CPU use is the mean since the agent's last reading. If that is older than this, the agent watches for a second. */
  windowMs: amount,
});
export type UsageRequest = z.infer<typeof usageRequestSchema>;

export const usageReplySchema = z.object({
  machine: amounts,
  used: amounts,
  /** By uid. A server that could not be measured is absent. */
  servers: z.record(z.string(), amounts.extend({ throttled: amount.optional() })),
});
export type UsageReply = z.infer<typeof usageReplySchema>;
