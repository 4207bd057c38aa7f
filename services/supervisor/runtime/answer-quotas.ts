import { ACROSS_FLEETS, type Address } from "../../../protocol/addresses.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { SupervisorSettings } from "../ports.js";

const keyOfScope = (namespace: string, pool: string): string => `${namespace}/${pool}`;

/**
 * How many grants each fleet has remembered, and each namespace's searches. Refusals do not count: a search of every
 * fleet would otherwise use up the quotas of those that gave it nothing.
 */
export class AnswerQuotas {
  private readonly used = new Map<string, { grants: number; bytes: number }>();

  count({ namespace, name, pool = "", data: { granted } }: RecordOf<"Answer">, sign: 1 | -1): void {
    if (!granted) return;
    const key = keyOfScope(namespace, name.startsWith(ACROSS_FLEETS) ? ACROSS_FLEETS : pool);
    let used = this.used.get(key);
    if (!used) this.used.set(key, (used = { grants: 0, bytes: 0 }));
    used.grants += sign;
    used.bytes += sign * granted.length;
    if (used.grants === 0) this.used.delete(key);
  }

  /** From 0 up, and 1 when a Pool or a Ticket may remember no more. */
  shareUsedBy({ kind, namespace, name }: Address, { rememberedMax, rememberedBytesMax }: SupervisorSettings): number {
    const used = this.used.get(keyOfScope(namespace, kind === "Ticket" ? ACROSS_FLEETS : name));
    return used ? Math.max(used.grants / rememberedMax, used.bytes / rememberedBytesMax) : 0;
  }
}
