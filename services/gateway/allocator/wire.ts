/** Between the messages of Agones' allocator, over REST and gRPC, and a GameServerAllocation's spec and status. */
import { StadionError } from "../../../protocol/errors.js";
import { unquotedNumber } from "../../../protocol/go-json.js";
import {
  getOwn,
  isJsonObject,
  mapValues,
  type AllocationStatus,
  type JsonObject,
} from "../../../protocol/resources/index.js";
import { mayBeIgnored } from "./unknown-fields.js";

/** Reshapes a value. Whatever it passes on unchanged is validated later, as part of the spec. */
type Reader = (value: unknown, path: string) => unknown;

function refuse(path: string, value: unknown, remedy: string): never {
  const shown = typeof value === "object" && value !== null ? "of the wrong type" : JSON.stringify(value).slice(0, 100);
  throw new StadionError("Invalid", `${path || "the body"} is ${shown}: ${remedy}`);
}

function objectAt(value: unknown, path: string): JsonObject {
  return isJsonObject(value) ? value : refuse(path, value, "write an object");
}

function message(fields: Record<string, Reader>): (value: unknown, path: string) => JsonObject {
  return (value, path) => {
    const result: JsonObject = {};
    for (const [key, field] of Object.entries(objectAt(value, path))) {
      const at = path === "" ? key : `${path}.${key}`;
      const read = getOwn(fields, key);
      if (field === null || (!read && mayBeIgnored(at))) continue;
      if (!read) throw new StadionError("Invalid", `${at.slice(0, 200)} is not a field: use ${oneOf(fields)}`);
      result[key] = read(field, at);
    }
    return result;
  };
}

function oneOf(names: object): string {
  return `one of ${Object.keys(names).join(", ")}`;
}

function repeated(read: Reader): Reader {
  return (value, path) =>
    Array.isArray(value) ? value.map((each, at) => read(each, `${path}[${at}]`)) : refuse(path, value, "write a list");
}

function mapOf(read: Reader): Reader {
  return (value, path) =>
    Object.fromEntries(Object.entries(objectAt(value, path)).map(([key, each]) => [key, read(each, `${path}.${key}`)]));
}

/**
 * By name or by number. `names` maps each name on the wire, in the order of their numbers, to the spec's. Agones takes
 * any other name for the first, which is what its writer meant only if it is blank, or the first in another case.
 */
function enumOf(names: Record<string, string>): Reader {
  const values = Object.values(names);
  const meaningFirst = ["", values[0]?.toLowerCase()];
  return (value, path) =>
    (typeof value === "number" ? values[value] : undefined) ??
    (typeof value === "string" ? getOwn(names, value) : undefined) ??
    (typeof value === "string" && meaningFirst.includes(value.toLowerCase()) ? values[0] : undefined) ??
    refuse(path, value, `use ${oneOf(names)}`);
}

const asIs: Reader = (value) => value;
const int64: Reader = unquotedNumber;

function requestReader(wrapped: (read: Reader, zero: unknown) => Reader): ReturnType<typeof message> {
  const room = { minAvailable: int64, maxAvailable: int64 };
  const operator = enumOf({ In: "In", NotIn: "NotIn", Exists: "Exists", DoesNotExist: "DoesNotExist" });
  const expression = message({ key: asIs, operator, values: asIs });
  const selector = message({
    matchLabels: asIs,
    // An enum's first value is left out on the wire.
    matchExpressions: repeated((value, path) => ({ operator: "In", ...expression(value, path) })),
    gameServerState: enumOf({ READY: "Ready", ALLOCATED: "Allocated" }),
    players: message(room),
    counters: mapOf(message({ minCount: int64, maxCount: int64, ...room })),
    lists: mapOf(message({ containsValue: asIs, ...room })),
  });
  const priority = message({
    type: enumOf({ Counter: "Counter", List: "List" }),
    key: asIs,
    order: enumOf({ Ascending: "Ascending", Descending: "Descending" }),
  });
  const metaPatch = message({ labels: asIs, annotations: asIs });
  const number = wrapped(int64, 0);
  return message({
    namespace: asIs,
    gameServerSelectors: repeated(selector),
    scheduling: enumOf({ Packed: "Packed", Distributed: "Distributed" }),
    priorities: repeated((value, path) => ({ type: "Counter", ...priority(value, path) })),
    metadata: metaPatch,
    counters: mapOf(message({ action: wrapped(asIs, ""), amount: number, capacity: number })),
    lists: mapOf(message({ addValues: asIs, capacity: number, deleteValues: asIs })),
    preferredGameServerSelectors: repeated(selector),
    requiredGameServerSelector: selector,
    metaPatch,
    multiClusterSetting: message({ enabled: asIs, policySelector: message({ matchLabels: asIs }) }),
  });
}

/** JSON writes a wrapper such as Int64Value as its bare value; decoded protobuf has it as `{ value }`. */
export type WireForm = "json" | "protobuf";

const READERS = {
  json: requestReader((read) => read),
  protobuf: requestReader((read, zero) => (value, path) => read(objectAt(value, path)["value"] ?? zero, path)),
};

const WIRE_NAMES: Record<string, string> = {
  selectors: "gameServerSelectors",
  preferred: "preferredGameServerSelectors",
  required: "requiredGameServerSelector",
  requestId: "Idempotency-Key",
  waitSeconds: "Stadion-Wait-Seconds",
  waitLoadedSeconds: "Stadion-Wait-Loaded-Seconds",
  latencies: "Stadion-Latencies",
  maxLatencyMs: "Stadion-Max-Latency-Ms",
};

/** A field of the spec, by the name under which the allocator's caller wrote it. */
export function wireFieldOf(field: string): string {
  return field.replace(/^\w+/, (first) => getOwn(WIRE_NAMES, first) ?? first);
}

/** Throws a `StadionError`. The spec has the shape of a GameServerAllocation's, and is not yet validated. */
export function readWireRequest(body: unknown, form: WireForm): { namespace: unknown; spec: JsonObject } {
  const { namespace, metaPatch, ...fields } = READERS[form](body, "");
  const { gameServerSelectors, preferredGameServerSelectors, requiredGameServerSelector, ...spec } = fields;
  if (gameServerSelectors) spec["selectors"] = gameServerSelectors;
  if (preferredGameServerSelectors) spec["preferred"] = preferredGameServerSelectors;
  if (requiredGameServerSelector) spec["required"] = requiredGameServerSelector;
  if (metaPatch) spec["metadata"] ??= metaPatch;
  return { namespace, spec };
}

/** Unset fields are written too, as Agones writes them. */
export function wireResponseOf(status: AllocationStatus, form: WireForm): object {
  // `String` would round the digits of a number above 2^53.
  const digits = (value: number): string => BigInt(value).toString();
  const number = form === "json" ? digits : (value: number): object => ({ value: digits(value) });
  return {
    gameServerName: status.gameServerName ?? "",
    ports: (status.ports ?? []).map(({ name, port }) => ({ name: name ?? "", port })),
    address: status.address ?? "",
    addresses: status.addresses ?? [],
    nodeName: status.nodeName ?? "",
    source: status.source ?? "local",
    metadata: { labels: status.metadata?.labels ?? {}, annotations: status.metadata?.annotations ?? {} },
    counters: mapValues(status.counters ?? {}, (each) => ({
      count: number(each.count),
      capacity: number(each.capacity),
    })),
    lists: mapValues(status.lists ?? {}, (each) => ({ values: each.values, capacity: number(each.capacity) })),
  };
}
