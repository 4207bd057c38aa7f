import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { applyJsonPatch, applyMergePatch, createApplyPatch, deepFreeze } from "../../../protocol/resources/index.js";
import { SEEDED } from "./samples.js";

const key = fc.constantFrom("a", "b", "0", "-", "$a", "length", "__proto__", "constructor", "prototype");
const { tree, object } = fc.letrec((tie) => ({
  tree: fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(tie("tree"), { maxLength: 2 }), tie("object")),
  object: fc
    .array(fc.tuple(key, tie("tree")), { maxLength: 3 })
    .map((entries) => deepFreeze(Object.fromEntries(entries))),
}));
const json = (value: unknown) => JSON.parse(JSON.stringify(value));

describe("a merge patch", () => {
  test("merges objects, removes on null and replaces the rest", () => {
    const target = deepFreeze({ a: { b: 1, c: 2 }, d: [1, 2], e: 1 });
    expect(applyMergePatch(target, { a: { b: null, x: { y: null } }, d: [3], e: { f: 1 } })).toEqual({
      a: { c: 2, x: {} },
      d: [3],
      e: { f: 1 },
    });
  });

  test("takes __proto__ as a key", () => {
    const text = '{"__proto__":{"polluted":1}}';
    expect(JSON.stringify(applyMergePatch({}, JSON.parse(text)))).toBe(text);
    expect({}).not.toHaveProperty("polluted");
  });

  test("survives any depth", () => {
    const deep = JSON.parse(`${'{"a":'.repeat(50_000)}1${"}".repeat(50_000)}`);
    expect(Object.keys(applyMergePatch({}, deep) as object)).toEqual(["a"]);
  });
});

describe("an apply patch", () => {
  test("removes what the file dropped, and leaves what others added", () => {
    const lastApplied = { spec: { paused: true, image: "1" }, metadata: { labels: { mine: "1" } } };
    const live = { spec: { paused: true, image: "1", replicas: 9 }, metadata: { labels: { mine: "1", theirs: "1" } } };
    expect(createApplyPatch(lastApplied, { spec: { image: "2" }, metadata: {} }, live)).toEqual({
      spec: { paused: null, image: "2" },
      metadata: { labels: { mine: null } },
    });
  });

  test("reaches what is wanted, and then has nothing to do", () => {
    fc.assert(
      fc.property(object, object, (before, wanted) => {
        const after = applyMergePatch(before, createApplyPatch(before, wanted, before));
        expect(json(after)).toEqual(json(wanted));
        expect(createApplyPatch(wanted, wanted, after)).toEqual({});
      }),
      SEEDED,
    );
  });
});

describe("a JSON Patch", () => {
  const target = deepFreeze({ list: [1, 2], map: { "a/b": 1 } });

  test.each<[object[], unknown]>([
    [
      [
        { op: "add", path: "/list/-", value: 3 },
        { op: "remove", path: "/list/0" },
      ],
      { ...target, list: [2, 3] },
    ],
    [
      [
        { op: "test", path: "/map", value: { "a/b": 1 } },
        { op: "replace", path: "/map/a~1b", value: null },
      ],
      { ...target, map: { "a/b": null } },
    ],
    [
      [
        { op: "copy", from: "/list", path: "/map" },
        { op: "move", from: "/map/0", path: "/list/2" },
      ],
      { list: [1, 2, 1], map: [2] },
    ],
    [[{ op: "replace", path: "", value: { a: 1 } }], { a: 1 }],
    [[{ op: "replace", path: "/missing", value: 2 }], { ...target, missing: 2 }],
    [[{ op: "test", path: "/missing", value: null }], target],
    [[{ op: "test", path: "/map/missing" }], target],
    [[{ op: "add", path: "/a" }], { ...target, a: null }],
    [[{ op: "copy", from: "/constructor", path: "/a" }], { ...target, a: null }],
    [[{ op: "test", path: "/list/-2", value: 1 }], target],
    [[{ op: "replace", path: "/list/-1", value: 3 }], { ...target, list: [1, 3] }],
    [[{ op: "remove", path: "/list/-1" }], { ...target, list: [1] }],
    [[{ op: "add", path: "/list/-1", value: 3 }], { ...target, list: [1, 2, 3] }],
    [[{ op: "add", path: "/list/-3", value: 3 }], { ...target, list: [3, 1, 2] }],
    [[{ op: "move", from: "/list/-1", path: "/list/00" }], { ...target, list: [2, 1] }],
    [[{ op: "add", path: "/map/-1", value: 3 }], { ...target, map: { "a/b": 1, "-1": 3 } }],
  ])("%j applies", (operations, value) => {
    expect(applyJsonPatch(target, operations)).toEqual({ ok: true, value });
  });

  test.each<[unknown, string]>([
    [{}, "malformed"],
    [[{ op: "_get", path: "/list" }], "malformed"],
    [[{ op: "add", path: "list", value: 1 }], "malformed"],
    [[{ op: "move", from: "/map", path: "/map/a" }], "malformed"],
    [Array(10_001).fill({ op: "test", path: "/list/0", value: 1 }), "malformed"],
    [[{ op: "test", path: "/list/0", value: 2 }], "inapplicable"],
    [[{ op: "replace", path: "/missing/a", value: 2 }], "inapplicable"],
    [[{ op: "replace", path: "/list/2", value: 2 }], "inapplicable"],
    [[{ op: "test", path: "/missing/a", value: null }], "inapplicable"],
    [[{ op: "test", path: "/map", value: null }], "inapplicable"],
    [[{ op: "remove", path: "/missing" }], "inapplicable"],
    [[{ op: "remove", path: "/list/-3" }], "inapplicable"],
    [[{ op: "move", from: "/missing", path: "/a" }], "inapplicable"],
    [[{ op: "add", path: "/list/3", value: 2 }], "inapplicable"],
    [[{ op: "add", path: "/list/0/a", value: 2 }], "inapplicable"],
    [[{ op: "remove", path: "/list/2" }], "inapplicable"],
    [[{ op: "replace", path: "/list/length", value: 0 }], "inapplicable"],
    [[{ op: "add", path: "/__proto__/polluted", value: 1 }], "inapplicable"],
    [Array(60).fill({ op: "copy", from: "/list", path: "/list/-" }), "inapplicable"],
  ])("case %# is $1", (operations, reason) => {
    expect(applyJsonPatch(target, operations)).toMatchObject({ ok: false, reason });
  });

  test("takes __proto__ as a key", () => {
    const result: any = applyJsonPatch({}, [
      { op: "add", path: "/__proto__", value: {} },
      { op: "add", path: "/__proto__/a", value: 1 },
    ]);
    expect(JSON.stringify(result.value)).toBe('{"__proto__":{"a":1}}');
  });

  test("never throws, and gives plain JSON", () => {
    const path = fc.array(key, { maxLength: 3 }).map((keys) => keys.map((each) => `/${each}`).join(""));
    const op = fc.constantFrom("add", "remove", "replace", "move", "copy", "test");
    const operations = fc.array(fc.record({ op, path, from: path, value: tree }), { maxLength: 2 });
    fc.assert(
      fc.property(object, operations, (document, patch) => {
        const result = applyJsonPatch(document, patch);
        if (result.ok) expect(result.value).toEqual(json(result.value));
      }),
      { ...SEEDED, numRuns: 3000 },
    );
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
});
