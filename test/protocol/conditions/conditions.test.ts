import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  conditionError,
  conditionTemplateError,
  cronError,
  evaluateCondition,
  jsonPathError,
  nextCronTime,
  selectJsonPath,
  timezoneError,
} from "../../../protocol/conditions/index.js";

const seeded = { seed: 20_301, numRuns: 1500 };
const refusal = (words: string) => ({ ok: false, message: expect.stringContaining(words) });
const soupOf = (tokens: string[]) =>
  fc.array(fc.constantFrom(...tokens), { maxLength: 12 }).map((parts) => parts.join(""));

describe("conditions", () => {
  test.each<[string, unknown, boolean]>([
    ["result == true", true, true],
    ["result == true", null, false],
    ["result?.error == 'fatal' || result.error != nil || result.error in [nil] == false", {}, false],
    ["result in [1, 'a']", "a", true],
    ["result.failureRate <= 0.05", { failureRate: 0.06 }, false],
    ["len(result) > 0 && result[0] < 0.02", [], false],
    ["len(result) == 0 || result[0] < 0.02", [], true],
    ["result[-1] == 3 and not (result[0] == 3)", [1, 3], true],
    ["1 + 2 * 3 == 7 && 7 % 4 == 3 && 1 / 2 == .5 && -result == 0 - 2", 2, true],
    ["all(result, {# < 5})", [1, 5], false],
    ["all(result, # < 5)", [], true],
    ["any(result, {.state == 'up' && #.n > 1})", [{ state: "down" }, { state: "up", n: 2 }], true],
    ["all(result, {any(#, {# == 1})})", [[0, 1], [1]], true],
    ["asInt(result) == 4 && asFloat(result) == 4.5", "4.5\n", true],
    ["isNaN(result[0]) && isInf(result[1]) && !isInf(result[0])", [NaN, -Infinity], true],
    ["result[0] < 1 || result[0] >= 1 || result[0] == result[0]", [NaN], false],
    ["isNil(result.a) && result.a == nil && default(result.a, 3) == 3 && isNil(result.a?.b)", {}, true],
    ["default(result, 3) == 0", 0, true],
    ['result["a b"] in ["x", "y"]', { "a b": "y" }, true],
    ["result == [1, [2]]", [1, [2]], true],
    ["result.index > 1 ? result.order : result.nothing", { index: 2, order: true }, true],
    ["result\n  >= 'b'\n", "c", true],
  ])("%j of %j is %s", (condition, result, value) => {
    expect(evaluateCondition(condition, result)).toEqual({ ok: true, value });
  });

  test.each<[string, unknown, string]>([
    ["result[0] < 1", [], "index 0 is out of range"],
    ["result[0.5] < 1", [1], "out of range"],
    ["result", 1, "needs true or false, not a number"],
    ["result < 1", "0", "not text and a number"],
    ["result < 1", [0], "not a list and a number"],
    ["result.a.b == 1", {}, ".b needs an object, not a missing field"],
    ["result == true", "true", "one type, not text and a boolean"],
    ["result == 'down'", ["down"], "not a list and text"],
    ["result != 0", "0", "not text and a number"],
    ["result == [1]", ["1"], "not text and a number"],
    ["result == ['down']", [{ state: "down" }, { state: "up" }], "not an object and text"],
    ["result in [500, 503]", "503", "not text and a number"],
    ["result.stat == 'down'", { state: "down" }, "not a missing field and text"],
    ["result.a != result.b", {}, "not a missing field and a missing field"],
    ["result && true", 1, "&& needs true or false"],
    ["asFloat(result) == 0", "", "asFloat needs a number"],
    ["all(result, {#})", [1], "the test of all"],
  ])("%j of %j is an error", (condition, result, words) => {
    expect(conditionError(condition)).toBeUndefined();
    expect(evaluateCondition(condition, result)).toEqual(refusal(words));
  });

  test.each([
    ["", "one expression"],
    ["result <", "Expected expression"],
    ["result = 1", "Unexpected"],
    ["result === 1", "=== is not an operator"],
    ["result == ok", "put text in quotes"],
    ["result 1", "one expression"],
    ["this", "one expression"],
    ["# > 1", "item of all or any"],
    ["len(result, 1) > 1", "takes 1 argument"],
    ["process.exit(1)", "not a function"],
    ["result.constructor.constructor('return 1')()", "not a function"],
    ["all(result, {# > 1)", "character"],
    [`${"!".repeat(100)}true`, "nested deeper than 48"],
    [`${"(".repeat(5000)}true${")".repeat(5000)}`, "longer than 1024"],
  ])("refusal %# needs no result", (condition, words) => {
    expect(conditionError(condition)).toContain(words);
  });

  test("__proto__ and constructor are just keys", () => {
    const holds = { ok: true, value: true };
    expect(evaluateCondition("isNil(result.__proto__) && isNil(result.constructor)", {})).toEqual(holds);
    expect(evaluateCondition("result.__proto__.a == 1", JSON.parse('{"__proto__":{"a":1}}'))).toEqual(holds);
    expect(evaluateCondition("result.length == 0", [])).toEqual(refusal("needs an object"));
  });

  test("work is bounded", () => {
    const many = Array.from({ length: 5000 }, (_, index) => index);
    expect(evaluateCondition("all(result, all(result, all(result, true)))", many)).toEqual(refusal("steps"));
    expect(evaluateCondition("all(result, result == result)", many)).toEqual(refusal("steps"));
    expect(evaluateCondition("all(result, # >= 0)", many)).toEqual({ ok: true, value: true });
  });

  test("any text gives a boolean or an error in our words, and the check agrees with the evaluation", () => {
    const tokens =
      "result # . .a __proto__ [ ] ( ) { } , 0 1e9 'x' \" == < && || ! - ? : ?. all( len( default( nil true";
    const texts = fc.oneof(soupOf([...tokens.split(" "), " in ", " "]), fc.string({ unit: "binary" }));
    fc.assert(
      fc.property(texts, fc.jsonValue(), (condition, result) => {
        const [outcome, error] = [evaluateCondition(condition, result), conditionError(condition)];
        if (error !== undefined) expect(outcome).toEqual({ ok: false, message: error });
        if (outcome.ok) expect(typeof outcome.value).toBe("boolean");
        else expect(outcome.message).not.toMatch(/Cannot read|call stack|undefined/);
      }),
      seeded,
    );
  });

  test("arithmetic follows the usual precedence", () => {
    const number = fc.integer({ min: -50, max: 50 });
    fc.assert(
      fc.property(number, number, number, (a, b, c) => {
        const outcome = evaluateCondition(`${a} - ${b} * result - ${c} < ${c} + ${a} * ${b}`, c);
        expect(outcome).toEqual({ ok: true, value: a - b * c - c < c + a * b });
      }),
      { ...seeded, numRuns: 200 },
    );
  });
});

describe("JSONPath", () => {
  const document = {
    ok: true,
    "error-rate": 0.5,
    none: null,
    items: [
      { name: "a", n: 1 },
      { name: "b", n: 2 },
    ],
  };

  test.each<[string, unknown]>([
    ["{$.ok}", true],
    ["{.ok}", true],
    ["$.ok", true],
    ["{ $.error-rate }", 0.5],
    ["{$.none}", null],
    ["{$}", document],
    ["{$.items[-1]}", { name: "b", n: 2 }],
    ['{$.items[?(@.name=="b")].n}', 2],
    ["{$.items[*].n}", 1],
    ["{$.items[1:].n}", 2],
    ["{$..n}", 1],
    ["{$.items}", document.items],
  ])("%s", (path, value) => expect(selectJsonPath(path, document)).toEqual({ ok: true, value }));

  test("inherited names are absent, and __proto__ is just a key", () => {
    for (const path of [
      "{$.missing}",
      "{$.constructor}",
      "{$.__proto__}",
      "{$.items.length}",
      "{$.items[*].missing}",
    ]) {
      expect(selectJsonPath(path, document)).toEqual(refusal("nothing at that path"));
    }
    expect(selectJsonPath("{$.__proto__.a}", JSON.parse('{"__proto__":{"a":1}}'))).toEqual({ ok: true, value: 1 });
  });

  test("scripts, patterns and long paths are refused", () => {
    const paths = ["{$.a", "ok", "$[(1+1)]", "$[?(process.exit())]", "$[?match(@, '(a+)+b')]", `$${".a".repeat(200)}`];
    expect(paths.filter((path) => jsonPathError(path) === undefined)).toEqual([]);
  });

  test("work is bounded", () => {
    const nested: unknown = JSON.parse(`${"[".repeat(20)}1${"]".repeat(20)}`);
    expect(selectJsonPath(`$${"[0,0,0,0,0]".repeat(19)}.a`, nested)).toEqual(refusal("steps"));
    expect(selectJsonPath("$[?$[?$[?@ == 2]]]", Array(2000).fill(1))).toEqual(refusal("steps"));
  });

  test("no path crashes or changes the document", () => {
    const paths = soupOf("$ . .. * [ ] ? @ ( ) a 0 -1 : , == ' { } __proto__".split(" ")).map((rest) => `$${rest}`);
    fc.assert(
      fc.property(paths, fc.jsonValue(), (path, value) => {
        const before = JSON.stringify(value);
        const outcome = selectJsonPath(path, value);
        if (outcome.ok) expect(outcome.value).not.toBeUndefined();
        expect(JSON.stringify(value)).toBe(before);
      }),
      seeded,
    );
  });
});

describe("cron", () => {
  const next = (cron: string, zone: string | undefined, after: string) =>
    new Date(nextCronTime(cron, zone, Date.parse(after))!).toISOString().slice(0, 16);

  test("times follow the zone across a change of clocks", () => {
    expect(next("0 18 * * *", "Europe/Paris", "2030-03-30T00:00:00Z")).toBe("2030-03-30T17:00");
    expect(next("0 18 * * *", "Europe/Paris", "2030-03-30T17:00:00Z")).toBe("2030-03-31T16:00");
    expect(next("@midnight", undefined, "2030-03-30T17:00:00Z")).toBe("2030-03-31T00:00");
    expect(next("5/20 0 ? * THU", "", "2030-03-30T17:00:00Z")).toBe("2030-04-04T00:05");
  });

  test("what is not five fields, never comes, or is random is refused", () => {
    const bad = [
      "",
      "* * * *",
      "* * * * * *",
      "61 * * * *",
      "0 0 30 2 *",
      "H * * * *",
      "@every 1h",
      "TZ=UTC 0 * * * *",
    ];
    expect(bad.filter((text) => cronError(text) === undefined)).toEqual([]);
    expect(cronError("0 0 29 2 *")).toBeUndefined();
    expect([timezoneError("Asia/Tokyo"), timezoneError("Mars/Base")]).toEqual([undefined, expect.any(String)]);
  });
});

test("a template's condition is checked as far as its arguments allow", () => {
  expect(conditionTemplateError("result.{{args.field}} {{args.op}} {{ args.max }}")).toBeUndefined();
  expect(conditionTemplateError("reslt < {{args.max}}")).toContain("reslt is not known");
});
