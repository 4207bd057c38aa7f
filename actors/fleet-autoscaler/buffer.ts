import type { FleetView, ScalingDecision } from "../../protocol/records/index.js";
import { parsePercent, type BufferPolicy } from "../../protocol/resources/index.js";

/** What to keep spare beside `used`. A percentage is of the total that results, not of `used`. */
export function spareFor(bufferSize: string | number, used: number): number {
  const percent = parsePercent(bufferSize);
  return percent === undefined ? Number(bufferSize) : Math.ceil((used * 100) / (100 - percent)) - used;
}

export function planBuffer(policy: BufferPolicy, fleet: FleetView): ScalingDecision {
  const { bufferSize, minReplicas = 0, maxReplicas } = policy;
  const { allocatedReplicas, reservedReplicas } = fleet.status;
  const demand = allocatedReplicas + fleet.waiting;
  const buffer = spareFor(bufferSize, demand);
  // Reserved servers use up the buffer, but they must not use up the servers that waiting requests need.
  const isCrowdedOut = fleet.waiting > 0 && reservedReplicas > buffer;
  const wanted = demand + (isCrowdedOut ? reservedReplicas : buffer);

  const waiting = fleet.waiting > 0 ? ` + ${fleet.waiting} waiting` : "";
  const spare = isCrowdedOut ? `${reservedReplicas} Reserved` : `a buffer of ${buffer}`;
  const sum = `${allocatedReplicas} Allocated${waiting} + ${spare} = ${wanted}`;
  const size = { outcome: "size", reactsAtOnce: true } as const;
  if (wanted > maxReplicas) {
    const message = `at its maximum: ${sum}, but maxReplicas is ${maxReplicas}`;
    return { ...size, replicas: maxReplicas, limit: "maximum", reason: { code: "AtMaximum", message } };
  }
  if (wanted < minReplicas) {
    const message = `at its minimum: ${sum}, but minReplicas is ${minReplicas}`;
    return { ...size, replicas: minReplicas, limit: "minimum", reason: { code: "AtMinimum", message } };
  }
  return { ...size, replicas: wanted, reason: { code: "KeepingBuffer", message: sum } };
}
