import type { Occupancy } from "../../../protocol/records/index.js";
import { getOwn, INT64_MAX, setOwn, type AggregateStatus } from "../../../protocol/resources/index.js";

/** Sums are big integers: a float would not return to 0 once a capacity near 2^63 had been added and taken away. */
interface Sum {
  count: bigint;
  capacity: bigint;
}

const whole = (amount: number): bigint => BigInt(Math.trunc(amount));
const capped = (sum: bigint): number => Math.min(Number(sum), INT64_MAX);

function addTo(sums: Map<string, Sum>, key: string, count: number, capacity: number, sign: bigint): void {
  const sum = sums.get(key) ?? { count: 0n, capacity: 0n };
  sum.count += sign * whole(count);
  sum.capacity += sign * whole(capacity);
  sums.set(key, sum);
}

/** The counters, lists and players of some servers, added up. */
export class OccupancySums {
  private readonly sums = {
    counters: new Map<string, Sum>(),
    lists: new Map<string, Sum>(),
    players: new Map<string, Sum>(),
  };

  add({ counters, lists, players }: Occupancy, sign: 1n | -1n): void {
    for (const [key, { count, capacity }] of Object.entries(counters ?? {}))
      addTo(this.sums.counters, key, count, capacity, sign);
    for (const [key, { values, capacity }] of Object.entries(lists ?? {}))
      addTo(this.sums.lists, key, values.length, capacity, sign);
    if (players) addTo(this.sums.players, "", players.count, players.capacity, sign);
  }

  static total(
    parts: OccupancySums[],
    of: "counters" | "lists" | "players",
    key = "",
  ): { count: number; capacity: number } {
    let [count, capacity] = [0n, 0n];
    for (const part of parts) {
      count += part.sums[of].get(key)?.count ?? 0n;
      capacity += part.sums[of].get(key)?.capacity ?? 0n;
    }
    return { count: capped(count), capacity: capped(capacity) };
  }

  /** The room that is left, under each key that has some. */
  static room(parts: OccupancySums[], of: "counters" | "lists" | "players"): Record<string, number> | undefined {
    const keys = new Set(parts.flatMap((part) => [...part.sums[of].keys()]));
    const entries = [...keys].sort().flatMap((key): [string, number][] => {
      const { count, capacity } = OccupancySums.total(parts, of, key);
      return capacity > count ? [[key, capacity - count]] : [];
    });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  /** Every key of the template appears, also with no servers. */
  static aggregate(
    of: "counters" | "lists",
    template: Record<string, unknown> | undefined,
    parts: OccupancySums[],
    allocated: OccupancySums,
  ): Record<string, AggregateStatus> | undefined {
    if (!template) return undefined;
    const entries = Object.keys(template).map((key): [string, AggregateStatus] => {
      const { count, capacity } = OccupancySums.total([allocated], of, key);
      return [key, { ...OccupancySums.total(parts, of, key), allocatedCount: count, allocatedCapacity: capacity }];
    });
    return Object.fromEntries(entries);
  }
}

type Aggregates = Record<string, AggregateStatus>;

export const addCapped = (left: number, right: number): number => Math.min(left + right, INT64_MAX);

export function sumAggregates(parts: (Aggregates | undefined)[]): Aggregates | undefined {
  let total: Aggregates | undefined;
  for (const [name, part] of parts.flatMap((each) => Object.entries(each ?? {}))) {
    total ??= {};
    const sum = getOwn(total, name) ?? { count: 0, capacity: 0, allocatedCount: 0, allocatedCapacity: 0 };
    setOwn(total, name, {
      count: addCapped(sum.count, part.count),
      capacity: addCapped(sum.capacity, part.capacity),
      allocatedCount: addCapped(sum.allocatedCount, part.allocatedCount),
      allocatedCapacity: addCapped(sum.allocatedCapacity, part.allocatedCapacity),
    });
  }
  return total;
}
