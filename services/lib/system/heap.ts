import { getHeapStatistics, setFlagsFromString } from "node:v8";

const GARBAGE_BYTES = 256 * 1024 * 1024;
const GROWTH_PERCENT = { least: 40, most: 300 };
const CHECK_MS = 1000;

let timer: NodeJS.Timeout | undefined;

function limitGrowth(): void {
  const percent = Math.round((100 * GARBAGE_BYTES) / getHeapStatistics().used_heap_size);
  const { least, most } = GROWTH_PERCENT;
  setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, least), most)}`);
}

/**
 * For processes that hold many servers. Left alone, V8 lets a heap grow to four times what it keeps before it
 * collects. It also takes XState's passing snapshots for long-lived, since each actor keeps its last.
 */
export function tuneHeap(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
  timer ??= setInterval(limitGrowth, CHECK_MS).unref();
}
