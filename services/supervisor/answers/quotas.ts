import type { Address } from "../../../protocol/addresses.js";
import type { QuotaUse } from "../../../protocol/records/index.js";
import type { SupervisorSettings } from "../ports.js";

/** How many grants each fleet has remembered, and each namespace's searches. */
export class AnswerQuotas {
  grants = 0;
  private readonly used = new Map<string, { grants: number; bytes: number }>();

  count(uses: QuotaUse[], sign: 1 | -1): void {
    for (const [scope, grants, bytes] of uses) {
      let used = this.used.get(scope);
      if (!used) this.used.set(scope, (used = { grants: 0, bytes: 0 }));
      used.grants += sign * grants;
      used.bytes += sign * bytes;
      this.grants += sign * grants;
      if (used.grants === 0) this.used.delete(scope);
    }
  }

  /** From 0 up, and 1 when a Pool or a Ticket may remember no more. */
  shareUsedBy({ kind, namespace, name }: Address, { rememberedMax, rememberedBytesMax }: SupervisorSettings): number {
    const used = this.used.get(`${namespace}/${kind === "Ticket" ? "*" : name}`);
    return used ? Math.max(used.grants / rememberedMax, used.bytes / rememberedBytesMax) : 0;
  }
}
