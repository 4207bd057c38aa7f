import { SortedMap } from "../../sorted-map.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { AllocationRequest } from "../../../protocol/resources/index.js";

export type Waiter = RecordOf<"Waiter">;

const wishOf = ({ spec }: AllocationRequest): string => JSON.stringify(spec.selectors);

/** Waiting requests, first come first served. Those with the same selectors queue together, so only heads are tried. */
export class WaitingLine {
  size = 0;
  lastOrder = 0;
  private readonly queues = new Map<string, SortedMap<number, Waiter>>();

  /** How many different lists of selectors are waited for. */
  get wishes(): number {
    return this.queues.size;
  }

  /** Whether a request with the same selectors waits already. */
  has(request: AllocationRequest): boolean {
    return this.queues.has(wishOf(request));
  }

  replace(before: Waiter | undefined, after: Waiter | undefined): void {
    if (before) {
      const wish = wishOf(before.data.request);
      const queue = this.queues.get(wish);
      if (queue?.delete(before.data.order)) this.size--;
      if (queue?.isEmpty) this.queues.delete(wish);
    }
    if (after) {
      const wish = wishOf(after.data.request);
      const queue = this.queues.get(wish) ?? new SortedMap<number, Waiter>();
      if (queue.set(after.data.order, after)) this.size++;
      this.queues.set(wish, queue);
      this.lastOrder = Math.max(this.lastOrder, after.data.order);
    }
  }

  heads(): Waiter[] {
    const heads = [...this.queues.values()].flatMap((queue) => queue.get(queue.minKey() ?? 0) ?? []);
    return heads.sort((left, right) => left.data.order - right.data.order);
  }

  *[Symbol.iterator](): Generator<Waiter> {
    for (const queue of this.queues.values()) yield* queue.values();
  }
}
