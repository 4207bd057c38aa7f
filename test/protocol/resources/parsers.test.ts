import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as resources from "../../../protocol/resources/index.js";
import { SEEDED } from "./samples.js";

const {
  formatAge,
  formatDuration,
  matchesFields,
  matchesLabelQuery,
  matchesLabels,
  parseDuration,
  parseFieldSelector,
  parseLabelSelector,
  parseQuantity,
} = resources;

describe("label selectors", () => {
  const labels = { mode: "duel", "example.com/tier": "", zone: "eu" };

  test.each<[string, boolean]>([
    ["", true],
    ["mode=duel", true],
    [" mode == duel , zone ", true],
    ["mode=duel,mode=other", false],
    ["mode!=duel", false],
    ["missing!=duel", true],
    ["example.com/tier=", true],
    ["zone in (us, eu),!missing", true],
    ["zone notin (us,eu)", false],
    ["missing notin (a)", true],
    ["missing in (a)", false],
    ["constructor", false],
    ["!toString", true],
  ])("%j matches: %s", (text, expected) => {
    expect(matchesLabels((parseLabelSelector(text) as any).selector, labels)).toBe(expected);
  });

  test("> and < compare whole numbers, and match no other value", () => {
    const { selector } = parseLabelSelector("level>2, level < 10") as any;
    const matching = ["2", "3", "09", "10", "x", ""].filter((level) => matchesLabelQuery(selector, { level }));
    expect(matching).toEqual(["3", "09"]);
    expect(matchesLabelQuery(selector, {})).toBe(false);
  });

  test.each([
    "=a",
    "a=b,",
    "a b",
    "a in b",
    "a in (b",
    "!a=b",
    "a>b",
    "!a>1",
    "a=b=c",
    "a/b/c",
    "__proto__=a",
    "a=".padEnd(9000, "b"),
  ])("%# is refused", (text) => {
    expect(parseLabelSelector(text)).toMatchObject({
      ok: false,
      message: expect.stringContaining("invalid label selector"),
    });
  });

  test("what is written is what is read", () => {
    const word = fc.constantFrom("a", "b", "in", "notin");
    const operator = fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist" as const);
    const requirement = fc.record({ key: word, operator, values: fc.array(word, { minLength: 1, maxLength: 3 }) });
    const write = ({ key, operator, values }: any) =>
      ({ Exists: key, DoesNotExist: `!${key}` })[operator as string] ?? `${key} ${operator.toLowerCase()} (${values})`;
    fc.assert(
      fc.property(fc.array(requirement, { maxLength: 3 }), fc.dictionary(word, word), (matchExpressions, labels) => {
        const { selector } = parseLabelSelector(matchExpressions.map(write).join(",")) as any;
        return matchesLabels(selector, labels) === matchesLabels({ matchExpressions }, labels);
      }),
      SEEDED,
    );
  });
});

describe("field selectors", () => {
  const object = { metadata: { name: "a,b=c" }, spec: { replicas: 2 } };

  test.each<[string, boolean]>([
    ["", true],
    ["metadata.name=a\\,b\\=c,spec.replicas==2", true],
    ["spec.replicas!=2", false],
    ["metadata.namespace=", true],
    ["constructor.name=Object", false],
  ])("%j matches: %s", (text, expected) => {
    expect(matchesFields((parseFieldSelector(text) as any).selector, object)).toBe(expected);
  });

  test.each(["name", "=a", "a=b=c", "a=b\\", "a=\\x"])("%j is refused", (text) => {
    expect(parseFieldSelector(text).ok).toBe(false);
  });
});

describe("quantities", () => {
  test.each<[string | number, number | undefined]>([
    ["100m", 0.1],
    [0.1, 0.1],
    [".5", 0.5],
    ["2.", 2],
    ["1.5Gi", 1_610_612_736],
    ["1k", 1000],
    ["1E", 1e18],
    ["1E3", 1000],
    ["-5n", -5e-9],
    ["", undefined],
    ["1K", undefined],
    ["1GB", undefined],
    ["1 Gi", undefined],
    ["1ki", undefined],
    ["1e999", undefined],
    [NaN, undefined],
  ])("%j is %s", (text, value) => {
    expect(parseQuantity(text)).toBe(value);
  });

  test("a Pod asks for the most that runs at once", () => {
    const asks = (cpu: string, extra = {}) => ({ name: "a", resources: { requests: { cpu } }, ...extra });
    const containers = [asks("0.07"), { name: "b", resources: { limits: { cpu: "30m", memory: "1Ki" } } }];
    const sidecar = asks("10m", { restartPolicy: "Always" });
    expect(resources.resourceRequests({ containers, initContainers: [sidecar] })).toEqual({
      cpuMillis: 110,
      memoryBytes: 1024,
    });
    expect(resources.resourceRequests({ containers, initContainers: [sidecar, asks("1")] }).cpuMillis).toBe(1010);
    expect(containers.map(resources.memoryLimitBytes)).toEqual([undefined, 1024]);
  });
});

describe("durations", () => {
  test.each<[string, number | undefined]>([
    ["2h45m", 9_900_000],
    ["1.5s", 1500],
    ["-10ms", -10],
    ["0", 0],
    ["1000µs", 1],
    ["", undefined],
    ["5", undefined],
    ["1d", undefined],
    ["1h ", undefined],
    ["h", undefined],
    ["9999999h", undefined],
  ])("%j is %s ms", (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  test("are read as they are written", () => {
    expect([0, 250, 90_000, 9_900_000].map(formatDuration)).toEqual(["0s", "250ms", "1m30s", "2h45m0s"]);
    fc.assert(
      fc.property(fc.integer(), (ms) => Math.round(parseDuration(formatDuration(ms))!) === ms),
      SEEDED,
    );
  });

  test("ages look like kubectl's", () => {
    const seconds = [-5, 119, 120, 310, 700, 11_000, 100_000, 273_600, 864_000, 400_000_000];
    expect(seconds.map((each) => formatAge(each * 1000)).join(" ")).toBe("0s 119s 2m 5m10s 11m 3h3m 27h 3d4h 10d 12y");
  });
});

test("no text makes a parser throw, or give a number that is not finite", () => {
  const pieces = fc.array(fc.constantFrom(..."a19.-+e=!,() \\/\n%".split(""), "in", "Mi", "ms", "h", "__proto__"), {
    maxLength: 12,
  });
  fc.assert(
    fc.property(
      fc.oneof(
        pieces.map((each) => each.join("")),
        fc.string({ unit: "binary" }),
      ),
      (text) => {
        const [byLabel, byField] = [parseLabelSelector(text), parseFieldSelector(text)];
        if (byLabel.ok) matchesLabels(byLabel.selector, { a: "1" });
        if (byField.ok) matchesFields(byField.selector, { a: [null] });
        const numbers = [parseQuantity, parseDuration, resources.parsePauseDuration, resources.parsePercent].map(
          (parse) => parse(text),
        );
        return numbers.every((value) => value === undefined || Number.isFinite(value));
      },
    ),
    { ...SEEDED, numRuns: 5000 },
  );
});
