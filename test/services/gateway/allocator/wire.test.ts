import fc from "fast-check";
import { expect, test } from "vitest";
import { StadionError } from "../../../../protocol/errors.js";
import { INT64_MAX, parseAllocationRequest } from "../../../../protocol/resources/index.js";
import { readWireRequest, wireResponseOf } from "../../../../services/gateway/allocator/wire.js";

test("enums are read by name or number, 64-bit numbers from text, and null as unset", () => {
  const body = {
    scheduling: 1,
    metadata: null,
    metaPatch: { labels: { old: "form" } },
    priorities: [{ key: "rooms", order: "Descending" }],
    gameServerSelectors: [{ gameServerState: "ALLOCATED", counters: { rooms: { minAvailable: "2" } } }],
    counters: { rooms: { action: "Increment", amount: "1", capacity: 0 } },
  };
  expect(readWireRequest(body, "json").spec).toEqual({
    scheduling: "Distributed",
    metadata: { labels: { old: "form" } },
    priorities: [{ type: "Counter", key: "rooms", order: "Descending" }],
    selectors: [{ gameServerState: "Allocated", counters: { rooms: { minAvailable: 2 } } }],
    counters: { rooms: { action: "Increment", amount: 1, capacity: 0 } },
  });
});

test("metadata wins over metaPatch, without merging", () => {
  const { spec } = readWireRequest({ metadata: { labels: { a: "1" } }, metaPatch: { labels: { b: "2" } } }, "json");
  expect(spec).toEqual({ metadata: { labels: { a: "1" } } });
});

test("a protobuf wrapper with no value is a zero that was set", () => {
  const { spec } = readWireRequest({ lists: { players: { capacity: {} } } }, "protobuf");
  expect(spec).toEqual({ lists: { players: { capacity: 0 } } });
});

test("the largest capacity is written in full, and fits 64 bits", () => {
  const response: any = wireResponseOf(
    { state: "Allocated", counters: { a: { count: 0, capacity: INT64_MAX } } },
    "json",
  );
  expect(response.counters).toEqual({ a: { count: "0", capacity: "9223372036854774784" } });
});

test("any body is read or refused as Invalid, and pollutes nothing", () => {
  const key = fc.constantFrom(
    ...["gameServerSelectors", "requiredGameServerSelector", "matchLabels", "gameServerState", "counters", "lists"],
    ...["priorities", "metadata", "labels", "amount", "capacity", "type", "value", "__proto__", "constructor"],
  );
  const body = fc.object({ key, maxDepth: 4, maxKeys: 2, values: [fc.jsonValue({ maxDepth: 0 })] });
  const property = fc.property(body, fc.constantFrom("json", "protobuf"), (value, form) => {
    try {
      parseAllocationRequest(readWireRequest(JSON.parse(JSON.stringify(value)), form).spec);
    } catch (error) {
      expect(error).toBeInstanceOf(StadionError);
    }
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
