import type { FleetView, ScalingDecision } from "../../protocol/records/index.js";
import { getOwn, REPLICAS_MAX, type AggregateStatus, type CapacityPolicy } from "../../protocol/resources/index.js";
import { spareFor } from "./buffer.js";

const NOTHING_COUNTED: AggregateStatus = { count: 0, capacity: 0, allocatedCount: 0, allocatedCapacity: 0 };

/** Capacity, and the part of it that is not in use. */
interface Supply {
  capacity: number;
  room: number;
}

interface Situation {
  total: Supply;
  /** What a new server brings, and what removing one takes away on average. */
  perNew: Supply;
  perRemoved: Supply;
  /** Servers that are not held: a scale-down removes no others. */
  removable: number;
  /** Those of them that are not Ready yet. */
  starting: number;
  roomWanted: number;
  minCapacity: number;
  maxCapacity: number;
}

interface Step {
  change: number;
  limit?: "minimum" | "maximum";
}

/** How many times `each` fits in `amount`. The nudge keeps an average such as 10/3 from losing a whole server. */
function timesWithin(amount: number, each: number): number {
  return each > 0 ? Math.floor(amount / each + 1e-9) : Infinity;
}

function timesToCover(amount: number, each: number): number {
  return Math.ceil(amount / each - 1e-9);
}

function grow({ total, perNew, roomWanted, maxCapacity }: Situation): Step {
  const needed = timesToCover(roomWanted - total.room, perNew.room);
  const allowed = timesWithin(maxCapacity - total.capacity, perNew.capacity);
  return needed > allowed ? { change: allowed, limit: "maximum" } : { change: needed };
}

/**
 * How many servers can go before `part` falls below `least`, if the set removes ones that are as good as new. To remove
 * more would bring the same servers back, for ever. Where games set a far lower capacity, none stays as good as new,
 * except one that is still starting, and the set removes those first.
 */
function removableIfNew({ total, perNew, perRemoved, starting }: Situation, part: keyof Supply, least: number): number {
  const isNoneAsNew = starting === 0 && perRemoved.capacity * 2 < perNew.capacity;
  return isNoneAsNew ? Infinity : timesWithin(total[part] - least, perNew[part]);
}

function removableAbove(situation: Situation, capacity: number): number {
  const onAverage = timesWithin(situation.total.capacity - capacity, situation.perRemoved.capacity);
  return Math.min(onAverage, removableIfNew(situation, "capacity", capacity));
}

function shrink(situation: Situation): Step {
  const { total, perRemoved, removable, roomWanted, minCapacity } = situation;
  // Room comes in whole units, so a removal is taken to cost its average rounded down.
  const surplus = perRemoved.room > 0 ? timesToCover(total.room - roomWanted + 1, perRemoved.room) - 1 : Infinity;
  const wanted = Math.min(removable, surplus, removableIfNew(situation, "room", roomWanted));
  const allowed = removableAbove(situation, minCapacity);
  return wanted > allowed ? { change: -allowed, limit: "minimum" } : { change: -wanted };
}

/** Never below the minimum, which would add the server again at once; and never the last server. */
function shrinkToMaximum(situation: Situation): Step {
  const { total, perRemoved, removable, minCapacity, maxCapacity } = situation;
  const excess = timesToCover(total.capacity - maxCapacity, perRemoved.capacity);
  const allowed = removableAbove(situation, Math.max(1, minCapacity));
  return { change: -Math.min(removable, excess, allowed), limit: "maximum" };
}

/** Undefined where the fleet must grow and a new server would not help. */
function chooseStep(situation: Situation): Step | undefined {
  const { total, perNew, roomWanted, minCapacity, maxCapacity } = situation;
  if (total.capacity < minCapacity) {
    const change = timesToCover(minCapacity - total.capacity, perNew.capacity);
    return perNew.capacity > 0 ? { change, limit: "minimum" } : undefined;
  }
  if (total.room > roomWanted) return shrink(situation);
  if (total.capacity > maxCapacity) return shrinkToMaximum(situation);
  if (total.room === roomWanted) return { change: 0 };
  return perNew.room > 0 ? grow(situation) : undefined;
}

/** A request may be waiting although there is room, because it needs a Ready server. So one is kept coming. */
function withServerForWaiters(step: Step, { total, perNew, perRemoved, removable, maxCapacity }: Situation): Step {
  if (removable + step.change > 0) return step;
  const heldCapacity = total.capacity - removable * perRemoved.capacity;
  return heldCapacity + perNew.capacity > maxCapacity ? { ...step, limit: "maximum" } : { change: 1 - removable };
}

function supplyOfNewServer(noun: "counter" | "list", key: string, { perServer }: FleetView): Supply | undefined {
  const [counter, list] = [getOwn(perServer.counters, key), getOwn(perServer.lists, key)];
  const entry = noun === "counter" ? counter : list;
  const used = noun === "counter" ? counter?.count : list?.values?.length;
  return entry && { capacity: entry.capacity ?? 0, room: (entry.capacity ?? 0) - (used ?? 0) };
}

/** The Counter and List policies. The result is a level: planned again from the fleet that it leads to, it stands. */
export function planCapacity(noun: "counter" | "list", policy: CapacityPolicy, fleet: FleetView): ScalingDecision {
  const { key, bufferSize, minCapacity = 0, maxCapacity } = policy;
  const { replicas, readyReplicas, allocatedReplicas, reservedReplicas, counters, lists } = fleet.status;
  const perNew = supplyOfNewServer(noun, key, fleet);
  if (!perNew) {
    const message = `the fleet's template has no ${noun} "${key}": add it, or correct the policy's key`;
    return { outcome: "failed", reason: { code: "KeyMissing", message } };
  }

  const sums = getOwn(noun === "counter" ? counters : lists, key) ?? NOTHING_COUNTED;
  const closed = getOwn(fleet.closedRoom?.[noun === "counter" ? "counters" : "lists"], key) ?? 0;
  const total = { capacity: sums.capacity, room: Math.max(0, sums.capacity - sums.count - closed) };
  const unallocated = Math.max(1, replicas - allocatedReplicas);
  const perRemoved = {
    capacity: (total.capacity - sums.allocatedCapacity) / unallocated,
    room: (sums.capacity - sums.count - (sums.allocatedCapacity - sums.allocatedCount)) / unallocated,
  };
  const removable = Math.max(0, replicas - allocatedReplicas - reservedReplicas);
  const starting = Math.max(0, removable - readyReplicas);
  const roomWanted = fleet.waiting + spareFor(bufferSize, sums.allocatedCount + fleet.waiting);
  const situation = { total, perNew, perRemoved, removable, starting, roomWanted, minCapacity, maxCapacity };

  const step = chooseStep(situation);
  if (!step) {
    const message = `a new server adds no room to ${noun} "${key}": raise its capacity in the fleet's template`;
    return { outcome: "failed", reason: { code: "NoRoomInTemplate", message } };
  }
  const { change, limit } = fleet.waiting > 0 ? withServerForWaiters(step, situation) : step;
  const size = { outcome: "size", replicas: Math.min(replicas + change, REPLICAS_MAX), reactsAtOnce: true } as const;
  const waiting = fleet.waiting > 0 ? ` (${fleet.waiting} for waiting requests)` : "";
  const apart = closed > 0 ? ` (without ${closed} in matches that nobody can join)` : "";
  const facts = `${noun} "${key}" has ${total.room} of ${total.capacity} free${apart}, and ${roomWanted} should be${waiting}`;
  if (!limit) return { ...size, reason: { code: "KeepingBuffer", message: facts } };
  const code = limit === "maximum" ? "AtMaximum" : "AtMinimum";
  const bound = limit === "maximum" ? `maxCapacity is ${maxCapacity}` : `minCapacity is ${minCapacity}`;
  return { ...size, limit, reason: { code, message: `at its ${limit}: ${facts}, but ${bound}` } };
}
