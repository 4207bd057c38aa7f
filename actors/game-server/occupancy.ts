/** Changes to a server's counters, lists and players. The refusals are worded as Agones' SDK clients expect. */
import type { SdkCall } from "../../protocol/messages/index.js";
import type { Occupancy } from "../../protocol/records/index.js";
import {
  getOwn,
  LIST_CAPACITY_MAX,
  type AllocationSpec,
  type CounterAction,
  type CounterStatus,
  type ListAction,
  type ListStatus,
} from "../../protocol/resources/index.js";

type Call<Name extends SdkCall["call"]> = Extract<SdkCall, { call: Name }>;
type OccupancyCall = Exclude<
  SdkCall,
  Call<"ready" | "reserve" | "allocate" | "shutdown" | "endEmpty" | "hookEnded" | "label" | "annotation">
>;

function updatedCounter(counter: CounterStatus, call: Call<"updateCounter">): CounterStatus | string {
  const capacity = call.capacity ?? counter.capacity;
  if (capacity < 0) return `out of range. Capacity must be greater than or equal to 0. Found Capacity: ${capacity}`;
  const count = (call.count ?? Math.min(counter.count, capacity)) + (call.countDiff ?? 0);
  if (count >= 0 && count <= capacity) return { count, capacity };
  return `out of range. Count must be within range [0,Capacity]. Found Count: ${count}, Capacity: ${capacity}`;
}

function updatedList(
  list: ListStatus,
  call: Call<"updateList" | "addListValue" | "removeListValue">,
): ListStatus | string {
  const { capacity, values } = list;
  if (call.call === "updateList") {
    const newCapacity = call.capacity ?? capacity;
    if (newCapacity < 0 || newCapacity > LIST_CAPACITY_MAX) {
      return `out of range. Capacity must be within range [0,${LIST_CAPACITY_MAX}]. Found Capacity: ${newCapacity}`;
    }
    const wanted = new Set(call.values ?? values);
    const survivorsFirst = new Set([...values.filter((value) => wanted.has(value)), ...wanted]);
    return { capacity: newCapacity, values: [...survivorsFirst].slice(0, newCapacity) };
  }
  if (call.call === "removeListValue") {
    if (!values.includes(call.value)) return `not found: value ${call.value} not in list ${call.name}`;
    return { capacity, values: values.filter((value) => value !== call.value) };
  }
  if (values.length >= capacity) {
    return `out of range. No available capacity. Current Capacity: ${capacity}, List Size: ${values.length}`;
  }
  if (values.includes(call.value)) return `already exists. Value: ${call.value} already in List: ${call.name}`;
  return { capacity, values: [...values, call.value] };
}

function updatedPlayers(
  { players = { count: 0, capacity: 0, ids: [] } }: Occupancy,
  call: Call<"playerConnect" | "playerDisconnect" | "playerCapacity" | "playerCount">,
): Occupancy | string {
  if (call.call === "playerCount") {
    const { count, capacity = players.capacity } = call;
    return { players: { ...players, count, capacity: Math.max(count, capacity) } };
  }
  if (call.call === "playerCapacity") return { players: { ...players, capacity: Math.max(0, call.capacity) } };
  const others = players.ids.filter((id) => id !== call.id);
  if (call.call === "playerDisconnect") return { players: { ...players, count: others.length, ids: others } };
  if (others.length < players.ids.length) return {};
  if (others.length >= players.capacity) return "players are already at capacity";
  return { players: { ...players, count: others.length + 1, ids: [...others, call.id] } };
}

/** The fields that change, or why the call is refused. */
export function applySdkCall(occupancy: Occupancy, call: OccupancyCall): Occupancy | string {
  if (call.call === "updateCounter") {
    const before = getOwn(occupancy.counters, call.name);
    const after = before ? updatedCounter(before, call) : `counter not found: ${call.name}`;
    return typeof after === "string" ? after : { counters: { ...occupancy.counters, [call.name]: after } };
  }
  if (!("name" in call)) return updatedPlayers(occupancy, call);
  const before = getOwn(occupancy.lists, call.name);
  const after = before ? updatedList(before, call) : `list not found: ${call.name}`;
  return typeof after === "string" ? after : { lists: { ...occupancy.lists, [call.name]: after } };
}

function actOnCounter(counter: CounterStatus, change: CounterAction): Acted<CounterStatus> {
  const { action, amount = 0, capacity = counter.capacity } = change;
  const wanted = Math.min(counter.count, capacity) + (action === "Decrement" ? -amount : amount);
  const count = Math.max(0, Math.min(wanted, capacity));
  return { value: { count, capacity }, cut: count !== wanted };
}

/** Deletes come before adds, so that a swap works on a full list. */
function actOnList(list: ListStatus, change: ListAction): Acted<ListStatus> {
  const { capacity = list.capacity, addValues = [], deleteValues } = change;
  const deleted = new Set(deleteValues);
  const kept = list.values.slice(0, capacity);
  const values = [...new Set([...kept, ...addValues])].filter((value) => !deleted.has(value));
  return { value: { capacity, values: values.slice(0, capacity) }, cut: values.length > capacity };
}

interface Acted<Value> {
  value: Value;
  cut: boolean;
}

function actOnAll<Value, Action>(
  noun: string,
  values: Record<string, Value> | undefined,
  actions: Record<string, Action> | undefined,
  act: (value: Value, action: Action) => Acted<Value>,
  warnings: string[],
): Record<string, Value> | undefined {
  let result = values;
  for (const [name, action] of Object.entries(actions ?? {})) {
    const before = getOwn(values, name);
    if (!before) {
      warnings.push(`the server has no ${noun} "${name}"; add it to the template`);
      continue;
    }
    const { value, cut } = act(before, action);
    if (cut) warnings.push(`the change to ${noun} "${name}" was cut to fit; select servers with minAvailable`);
    result = { ...result, [name]: value };
  }
  return result;
}

/** As in Agones, an action that does not fit is cut to the capacity and does not fail the allocation. */
export function applyAllocationActions(
  occupancy: Occupancy,
  spec: Pick<AllocationSpec, "counters" | "lists">,
): Occupancy & { warnings: string[] } {
  const warnings: string[] = [];
  const counters = actOnAll("counter", occupancy.counters, spec.counters, actOnCounter, warnings);
  const lists = actOnAll("list", occupancy.lists, spec.lists, actOnList, warnings);
  return { counters, lists, warnings };
}
