import { SortedMap } from "../../sorted-map.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { AllocationRequest } from "../../../protocol/resources/index.js";

export type Waiter = RecordOf<"Waiter">;

function selectorsKey({ spec: { selectors, regions } }: AllocationRequest): string {
  return JSON.stringify(regions ? [selectors, regions.order, regions.isOfCluster === true] : selectors);
}

/** Waiting requests, first come first served. Those with the same selectors queue together, so only heads are tried. */
export class WaitQueue {
  size = 0;
  lastOrder = 0;
  private readonly queues = new Map<string, SortedMap<number, Waiter>>();

  /** How many different lists of selectors are waited for. */
  get selectorLists(): number {
    return this.queues.size;
  }

  /** Whether a request with the same selectors waits already. */
  has(request: AllocationRequest): boolean {
    return this.queues.has(selectorsKey(request));
  }

  replace(before: Waiter | undefined, after: Waiter | undefined): void {
    if (before) {
      const key = selectorsKey(before.data.request);
      const queue = this.queues.get(key);
      if (queue?.delete(before.data.order)) this.size--;
      if (queue?.isEmpty) this.queues.delete(key);
    }
    if (after) {
      const key = selectorsKey(after.data.request);
      const queue = this.queues.get(key) ?? new SortedMap<number, Waiter>();
      if (queue.set(after.data.order, after)) this.size++;
      this.queues.set(key, queue);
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
