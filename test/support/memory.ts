import { setImmediate as nextPass } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

export const MIB = 1024 * 1024;

setFlagsFromString("--expose-gc");
const collect: () => void = runInNewContext("gc");

/** What this process holds after a full collection, buffers included. */
export async function heldBytes(): Promise<number> {
  // Buffers are freed a moment after the collection that finds them dead.
  for (let round = 0; round < 2; round++) {
    collect();
    await nextPass();
  }
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}
