import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_ALLOCATION_SPEC, parseAllocationRequest } from "../../../protocol/resources/index.js";
import { admitted, SEEDED } from "./samples.js";

const fieldsAtFault = (body: unknown) => {
  const parsed = parseAllocationRequest(body);
  return parsed.ok ? [] : parsed.problems.map(({ field }) => field);
};
const request = (body: unknown) => (parseAllocationRequest(body) as any).request;
const of = (fleet: string) => ({ matchLabels: { "agones.dev/fleet": fleet } });
const ready = (selector: object) => ({ ...selector, gameServerState: "Ready" });

test("a request with no spec shares one frozen spec", () => {
  const body = { requestId: "match 1 ✓", waitSeconds: 0.5, deadline: 1_900_000_000_000 };
  expect(request(body)).toEqual({ ...body, spec: { scheduling: "Packed", selectors: [ready({})] } });
  expect(request(body).spec).toBe(DEFAULT_ALLOCATION_SPEC);
  expect(Object.isFrozen(DEFAULT_ALLOCATION_SPEC.selectors[0])).toBe(true);
});

test("the short path and the schema agree", () => {
  const value = fc.oneof(
    fc.string({ unit: "binary", maxLength: 4 }),
    fc.double(),
    fc.integer({ min: -2, max: 700 }),
    fc.constant(null),
    fc.bigInt(0n, 999n),
  );
  const bodies = fc.record({ requestId: value, waitSeconds: value, deadline: value }, { requiredKeys: [] });
  fc.assert(
    fc.property(bodies, (body) => {
      expect(parseAllocationRequest(body)).toEqual(parseAllocationRequest({ ...body, scheduling: "Packed" }));
    }),
    SEEDED,
  );
});

test("the older selectors are used only in place of selectors", () => {
  const older = { preferred: [of("a")], required: of("b") };
  expect(request(older).spec.selectors).toEqual([ready(of("a")), ready(of("b"))]);
  expect(request({ ...older, selectors: [of("c")] }).spec).toEqual({
    scheduling: "Packed",
    selectors: [ready(of("c"))],
  });
});

test("the resource needs no metadata, and takes a Go client's zero values", () => {
  const spec = {
    multiClusterSetting: { policySelector: {} },
    required: {},
    scheduling: "",
    metadata: {},
    selectors: [of("a")],
  };
  const allocation = admitted({
    apiVersion: "allocation.agones.dev/v1",
    kind: "GameServerAllocation",
    spec,
    status: { state: "" },
  });
  expect(allocation.spec).toEqual({ scheduling: "Packed", metadata: {}, selectors: [ready(of("a"))] });
});

test.each<[unknown, string[]]>([
  [{ requestId: "x".repeat(128), deadline: 1_900_000_000_000n }, []],
  [{ requestId: "x".repeat(129) }, ["requestId"]],
  [{ requestId: "", waitSeconds: 601, deadline: "soon" }, ["requestId", "waitSeconds", "deadline"]],
  [{ requestId: "a\nb" }, ["requestId"]],
  [{ requestID: "a" }, ["requestID"]],
  [[], [""]],
  [null, [""]],
  [
    { multiClusterSetting: { enabled: true, policySelector: { matchLabels: { "a b": "c" } } } },
    ["multiClusterSetting.policySelector.matchLabels"],
  ],
  [
    { metadata: { labels: { $$$: "a", "stadion.dev/role": "active" } } },
    ["metadata.labels", "metadata.labels[stadion.dev/role]"],
  ],
  [{ selectors: [{ matchLabels: { "stadion.dev/role": "preview" } }] }, []],
  [{ selectors: [{ gameServerState: "Reserved" }] }, ["selectors[0].gameServerState"]],
  [
    {
      selectors: [
        {
          matchExpressions: [
            { key: "a", operator: "In" },
            { key: "a", operator: "Exists", values: ["b"] },
          ],
        },
      ],
    },
    [0, 1].map((index) => `selectors[0].matchExpressions[${index}].values`),
  ],
  [
    { selectors: [{ counters: { a: { minCount: 2, maxCount: 1 }, b: { minCount: 2, maxCount: 0 } } }] },
    ["selectors[0].counters[a].maxCount"],
  ],
  [
    { required: { lists: { a: { minAvailable: -1 } }, players: { minAvailable: 2, maxAvailable: 1 } } },
    ["required.lists[a].minAvailable", "required.players.maxAvailable"],
  ],
  [
    { counters: { a: { action: "Increment" }, b: { amount: 1 }, c: { capacity: 0 } } },
    ["counters[a].amount", "counters[b].action"],
  ],
  [
    { counters: { a: { action: "Increment", amount: -1 } }, lists: { a: { capacity: 1001 } } },
    ["counters[a].amount", "lists[a].capacity"],
  ],
  [{ selectors: Array(101).fill({}) }, ["selectors"]],
  [{ metadata: { annotations: { a: "x".repeat(100_000) } } }, [""]],
])("case %# is at fault in $1", (body, fields) => {
  expect(fieldsAtFault(body)).toEqual(fields);
});
