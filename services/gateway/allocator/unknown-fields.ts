/**
 * Agones ignores a field that it does not know, so a misspelt selector takes a server from any fleet. Here such a field
 * is ignored only if it cannot have been meant for the allocation.
 */
import path from "node:path";
import protobuf from "protobufjs";
import { StadionError } from "../../../protocol/errors.js";
import { closestSpelling } from "../../../protocol/resources/suggestions.js";
import { packageRoot } from "../../lib/system/index.js";

/** Those of every route, since a field of one is easily sent to another, or at the wrong depth. */
const FIELD_NAMES = `
  namespace spec required preferred scheduling priorities metadata metaPatch multiClusterSetting enabled
  gameServerState gameServerName players counters lists minCount maxCount minAvailable maxAvailable containsValue
  labels annotations type key order action amount capacity addValues deleteValues
  requestId waitSeconds waitLoadedSeconds deadline latencies maxLatencyMs
`
  .trim()
  .split(/\s+/);
const SELECTING = /select|required|preferred|match_?(label|expr)|fleet/i;

/** `field` is the whole path, such as `spec.selectors[0].region`. */
export function mayBeIgnored(field: string): boolean {
  const key = field.slice(field.lastIndexOf(".") + 1);
  return !SELECTING.test(field) && closestSpelling(key.replaceAll("_", ""), FIELD_NAMES) === undefined;
}

const LENGTH_DELIMITED = 2;
const MAP_VALUE = 2;

/** The fields of one encoded message, each with its bytes if it has a length. */
function* fieldsIn(bytes: Uint8Array): Generator<[number: number, content: Uint8Array | undefined]> {
  const reader = protobuf.Reader.create(bytes);
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    const hasLength = (tag & 7) === LENGTH_DELIMITED;
    if (!hasLength) reader.skipType(tag & 7);
    yield [tag >>> 3, hasLength ? reader.bytes() : undefined];
  }
}

function checkMessage(type: protobuf.Type, bytes: Uint8Array, selector: string | undefined): void {
  for (const [number, content] of fieldsIn(bytes)) {
    const field = type.fieldsById[number];
    if (!field && selector) {
      const what = `${selector} has a field with the number ${number} in a ${type.name}, which Stadion does not know`;
      throw new StadionError("Invalid", `${what}: leave it out`);
    }
    const inner = field?.resolvedType;
    if (!field || !content || !(inner instanceof protobuf.Type)) continue;
    if (!selector && inner.name !== "GameServerSelector") continue;
    const value = field.map ? [...fieldsIn(content)].findLast(([each]) => each === MAP_VALUE)?.[1] : content;
    if (value) checkMessage(inner, value, selector ?? field.name);
  }
}

/** Protobuf's decoder skips unknown fields without a trace. The check throws for one inside a selector. */
export function selectorFieldCheck(): (request: Uint8Array) => void {
  const root = protobuf.loadSync(path.join(packageRoot, "protocol/proto/allocation.proto"));
  root.resolveAll();
  const type = root.lookupType("allocation.AllocationRequest");
  return (request) => checkMessage(type, request, undefined);
}
