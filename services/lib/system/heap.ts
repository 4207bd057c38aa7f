import { PerformanceObserver } from "node:perf_hooks";
import { getHeapStatistics, setFlagsFromString } from "node:v8";

const GARBAGE_BYTES = 256 * 1024 * 1024;
const GROWTH_PERCENT = { least: 40, most: 300 };

function limitGrowth(): void {
  const percent = Math.round((100 * GARBAGE_BYTES) / getHeapStatistics().used_heap_size);
  const { least, most } = GROWTH_PERCENT;
  setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, least), most)}`);
}

/**
 * For processes that hold many servers. Left alone, V8 lets a heap grow to four times what it keeps before it
 * collects. It also allocates XState's short-lived snapshots in the old space, since each actor keeps its last.
 */
export function tuneHeap(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
  // V8 has more than four kinds of string, and gives up on a place that has seen more than four kinds of anything.
  // MessagePack's loop over a text's characters is such a place, and can then take twice as long.
  setFlagsFromString("--max-valid-polymorphic-map-count=12");
  limitGrowth();
  // A heap that grows is collected often, and an idle one is not, so this needs no timer.
  new PerformanceObserver(limitGrowth).observe({ entryTypes: ["gc"] });
}
