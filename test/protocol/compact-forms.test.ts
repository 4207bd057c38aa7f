import fc from "fast-check";
import { expect, test } from "vitest";
import { merged } from "../../protocol/merged.js";
import { decodeCommandBatch, encodeCommandBatch } from "../../protocol/messages/command-batch.js";
import {
  decodeBatch,
  encodeBatch,
  encodeChange,
  inServerShape,
  versionAt,
  withPatch,
} from "../../protocol/records/index.js";
import { annotationsOf } from "../../protocol/views/game-server.js";
import { LineCache } from "../../services/gateway/api/line-cache.js";

const SEEDED = { seed: 8, numRuns: 200 };
const HEADER = { format: 2, shard: 0, previous: 0, oldest: 0, owner: "a", ownedSince: 1, at: 2 };
const META_FIELDS = ["deletedAt", "labels", "annotations", "generateName", "ownerReferences", "managedFields"];

const value = fc.constantFrom<unknown>(0, 1.5, false, true, "", "text", [], { key: "value" });
const someOf = (fields: string[]) => fc.dictionary(fc.constantFrom(...fields), value, { noNullPrototype: true });
const server = (name: string, data: object): any => {
  return { kind: "GameServer", namespace: "default", name, pool: "p", state: "Ready", data, version: 0, edited: 0 };
};

test("a server comes back from the journal with whichever fields it had, falsy ones too", () => {
  const fields = Object.keys(inServerShape({} as any)).filter((field) => field !== "meta" && field !== "match");
  const matches = fc.option(someOf(["id", "startedAt", "firstAllocation", "requestIds", "loaded", "wasLost"]), {
    nil: undefined,
  });
  fc.assert(
    fc.property(someOf(fields), someOf(META_FIELDS), matches, (own, meta, match) => {
      const data = { ...own, match, meta: { uid: "u", createdAt: 0, generation: 1, ...meta } };
      expect(decodeBatch(encodeBatch(HEADER, [encodeChange(server("s", data))]), 7).rows[0]!.data).toEqual(data);
    }),
    SEEDED,
  );
});

test("a patch turns any server into any other, and holds nothing that they share", () => {
  const fields = Object.keys(inServerShape({} as any)).filter((field) => field !== "meta" && field !== "match");
  const requestIds = fc.option(fc.array(fc.constantFrom("a", "b", "c")), { nil: undefined });
  const match = fc.option(fc.record({ id: fc.nat(), requestIds }), { nil: undefined });
  const shared = { uid: "u", createdAt: 0, generation: 1, annotations: { large: "x".repeat(10_000) } };
  const meta = fc.constantFrom<object>(shared, { uid: "other", createdAt: 1, generation: 1 });
  const data = fc.tuple(someOf(fields), match, meta).map(([own, match, meta]): any => ({ ...own, match, meta }));
  fc.assert(
    fc.property(data, data, (was, is) => {
      const row = encodeChange(server("s", is), undefined, was);
      const [patch]: any = decodeBatch(encodeBatch(HEADER, [row]), 7).rows;
      expect(withPatch(server("s", was), patch)).toEqual({
        ...server("s", is),
        version: versionAt(7, 0),
        edited: versionAt(7, 0),
      });
      expect(row.length > 1000).toBe(is.meta === shared && was.meta !== shared);
      expect(withPatch({ ...server("s", was), pool: "another" }, patch)).toBeUndefined();
    }),
    SEEDED,
  );
});

test("a gateway that follows the journal decodes the events and the rows that are for it, and no others", () => {
  const rows = ["a", "b", "c"].map((name) => encodeChange(server(name, { meta: { uid: name } })));
  const about = { kind: "Host", namespace: "", name: "h" } as const;
  const events = [{ about, at: 1, warning: true, reason: "Lost", message: "" }];
  const read = (gatewayRows: number | undefined, which: "all" | "forGateways") =>
    decodeBatch(encodeBatch({ ...HEADER, gatewayRows, events }, rows), 7, which);

  expect(read(2, "forGateways").rows.map(({ name, version }) => [name, version])).toEqual([
    ["a", versionAt(7, 0)],
    ["b", versionAt(7, 1)],
  ]);
  expect(read(0, "forGateways")).toMatchObject({ rows: [], events });
  expect(read(0, "all").rows).toHaveLength(3);
  expect(read(undefined, "forGateways").rows).toHaveLength(3);
});

test("a host reads the commands that were sent, whichever specs and labels repeat", () => {
  const view = fc.record({ labels: fc.constantFrom({}, { a: "1" }, { a: "2" }) }, { noNullPrototype: true });
  const command = fc.oneof(
    fc.record({ type: fc.constant("start"), view, spec: fc.constantFrom({ container: "a" }, { container: "b" }) }),
    fc.record({ type: fc.constantFrom("update", "stop"), view }),
    fc.constant({ type: "forget", uid: "u" }),
  );
  fc.assert(
    fc.property(fc.array(command), (commands: any) => {
      const batch = { v: 1, shard: 2, session: 3, era: 4, sequence: 5, id: 6, commands };
      expect(decodeCommandBatch(encodeCommandBatch(batch))).toEqual(batch);
    }),
    SEEDED,
  );
});

test("the time of the last allocation is written as RFC 3339, with the count as its nanoseconds", () => {
  fc.assert(
    fc.property(fc.integer({ min: 1_800_000_000_000, max: 1_800_000_200_000 }), (lastAllocatedAt) => {
      const annotations = annotationsOf(server("s", { meta: {}, allocations: 12, lastAllocatedAt }), undefined);
      expect(Object.values(annotations)).toEqual([new Date(lastAllocatedAt).toISOString().replace("Z", "000012Z")]);
    }),
    SEEDED,
  );
});

test("merging takes `__proto__` for a key", () => {
  expect(Object.keys(merged({ a: 1 }, JSON.parse('{"__proto__":{"b":2}}')))).toEqual(["a", "__proto__"]);
});

test("watches share a change's line only if it looks the same to them, and old lines are let go", () => {
  const [lines, change] = [new LineCache(), {}];
  const lineOf = (variant: string, text: string) => String(lines.lineOf(change, variant, () => text));
  expect([lineOf("ADDED", "1"), lineOf("ADDED", "2"), lineOf("MODIFIED", "3")]).toEqual(["1", "1", "3"]);
  for (let count = 0; count < 10_000; count++) lines.lineOf({}, "ADDED", () => "");
  expect(lineOf("MODIFIED", "4")).toBe("4");
});

test("a line that a slice has gathered is not written over before the slice ends", () => {
  const [lines, change] = [new LineCache(), {}];
  const render = (kilobytes: number) => {
    for (let count = 0; count < kilobytes; count++) lines.lineOf({}, "ADDED", () => "x".repeat(1024));
  };
  lines.lineOf(change, "ADDED", () => "é");
  render(8100);
  const gathered = lines.lineOf(change, "ADDED", () => "forgotten too soon");
  render(256);
  expect(String(gathered)).toBe("é");
});
