import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { analysisRunActor } from "../../../actors/analysis-run/index.js";
import { readHttpResult } from "../../../actors/analysis-run/providers.js";
import { analysisRunStatusSchema, metricProblems } from "../../../protocol/resources/index.js";
import { checkManifests } from "../../../services/lib/manifests/index.js";
import { loneActor } from "../../support/lone-actor.js";

const FLEET = { kind: "Fleet", namespace: "default", name: "arena" } as const;
const provider = { web: { url: "http://qa.example.com/check" } };
/** The answers `true`, `false` and `null` are Successful, Failed and Inconclusive. */
const check = (fields = {}) => ({
  name: "check",
  provider,
  successCondition: "result == true",
  failureCondition: "result == false",
  ...fields,
});
const ANSWERS: Record<string, object> = {
  S: { status: 200, body: "true" },
  F: { status: 200, body: "false" },
  I: { status: 200, body: "null" },
  E: { status: 503, body: "" },
};

function runOf(templates: Record<string, object | undefined>, fields = {}) {
  const lone = loneActor(analysisRunActor, "arena-2-pre", FLEET);
  const sets = { current: "new", stable: "old" };
  const start = {
    type: "analysis.start",
    fleet: { name: "arena", uid: "f" },
    templates: Object.keys(templates),
    sets,
    args: {},
    dryRunMetrics: [],
    ...fields,
  };
  const found = (address: object, data?: object) =>
    lone.send({ type: "record.found", address, record: data && { ...address, data } });
  lone.send(start);
  for (const { to } of lone.take("record.get").reverse())
    found(to, templates[to.name] && { spec: { spec: templates[to.name] } });
  const answer = (letter: string, index = -1) =>
    lone.send({ type: "http.answered", id: lone.calls.at(index)!.id, result: ANSWERS[letter] });
  return Object.assign(lone, {
    start,
    found,
    answer,
    verdicts: () => lone.take("fleet.analysisReported").map(({ verdict }) => verdict),
  });
}
const runWith = (...metrics: object[]) => runOf({ only: { metrics } });

test("a run that measures leaves its Fleet no word of an earlier wait", () => {
  const reports = runWith(check({})).take("fleet.analysisReported");
  expect(reports.map(({ verdict, message }) => [verdict, message])).toEqual([["Running", undefined]]);
});

describe("verdicts", () => {
  const every = { interval: "5s" };
  test.each<[object, string, string]>([
    [{}, "S", "Successful"],
    [{}, "F", "Failed"],
    [{}, "I", "Inconclusive"],
    [{ failureCondition: undefined }, "I", "Failed"],
    [{ successCondition: undefined }, "I", "Successful"],
    [{ successCondition: undefined, failureCondition: undefined }, "F", "Successful"],
    [{ successCondition: "true", failureCondition: "true" }, "S", "Failed"],
    [{ successCondition: "result[0] > 1", consecutiveErrorLimit: 0 }, "S", "Error"],
    [{}, "EEEEE", "Error"],
    [{ ...every, count: 2 }, "EEEESEEEES", "Successful"],
    [{ ...every, count: 5, failureLimit: 2 }, "FSFSS", "Successful"],
    [{ ...every, count: "5", failureLimit: "2" }, "FSFF", "Failed"],
    [{ ...every, inconclusiveLimit: 1 }, "SISI", "Inconclusive"],
    [every, "S".repeat(30), "Measuring"],
    [{ ...every, failureLimit: -1, consecutiveSuccessLimit: 2 }, "SFSESS", "Successful"],
    [{ ...every, count: 3, failureLimit: -1, consecutiveSuccessLimit: 2 }, "SFS", "Failed"],
    [{ ...every, count: 3, failureLimit: 1, consecutiveSuccessLimit: 2 }, "SFS", "Inconclusive"],
  ])("%j after %s is %s", (fields, letters, state) => {
    const run = runWith(check(fields));
    for (const [index, letter] of [...letters].entries()) {
      expect([run.state, run.calls.length]).toEqual(["Measuring", index + 1]);
      run.answer(letter);
      run.advance(letter === "E" ? 10_000 : 5000);
    }
    expect(run.state).toBe(state);
    expect(run.data.status.metricResults[0].measurements).toHaveLength(Math.min(10, letters.length));
  });

  test("one bad verdict stops the other metrics, and says what was measured", () => {
    const run = runWith(check({ name: "slow" }), check());
    run.answer("F");
    run.answer("S", 0);
    expect(run.data.status.metricResults.map(({ phase }: any) => phase)).toEqual(["Cancelled", "Failed"]);
    expect(run.data.status.message).toBe(
      "metric check: result == false is true; result is false (failed: 1, allowed: 0)",
    );
  });

  test("a dry run is recorded, never counts, and holds nothing up if it is endless", () => {
    const metrics = [check(), check({ name: "trial" }), check({ name: "endless", interval: "1s" })];
    const run = runOf({ only: { metrics, dryRun: [{ metricName: "endless" }] } }, { dryRunMetrics: ["trial"] });
    run.answer("S", 0);
    run.answer("F", 1);
    expect([run.state, run.data.status.metricResults[1].phase]).toEqual(["Successful", "Failed"]);
  });
});

describe("a gate never passes by accident", () => {
  const names = ["tick", "tick-p99", "slow-tick", "crashes"];
  const withRule = (metricName: string) =>
    runOf({ only: { metrics: names.map((name) => check({ name })), dryRun: [{ metricName }] } });

  test.each([
    [".*", names],
    ["tick.*", ["tick", "tick-p99", "slow-tick"]],
    ["(?i)^TICK-", ["tick-p99"]],
    ["tick", ["tick"]],
  ])("the dry run of %s is of %j", (rule, wanted) => {
    expect(withRule(rule).data.spec.dryRun.map(({ metricName }: any) => metricName)).toEqual(wanted);
  });

  test.each([
    ["lag.*", "matches no metric"],
    ["tick(", "missing closing"],
    [".{1000}".repeat(20), "steps"],
  ])("dry-run rule %# is an error", (rule, words) => {
    expect(withRule(rule).data.status).toMatchObject({ phase: "Error", message: expect.stringContaining(words) });
  });

  function measured(provider: object, failureCondition: string, body: string) {
    const run = runOf({ only: { metrics: [{ name: "check", provider, failureCondition }] } });
    run.send({ type: "http.answered", id: run.calls[0]!.id, result: { status: 200, body } });
    return { ...run.data.status.metricResults[0].measurements[0], verdict: run.data.status.message };
  }

  test.each([
    ["{$.checks[*].state}", '{"checks":[{"state":"down"},{"state":"up"}]}', "Failed"],
    ["{$.checks[*].state}", '{"checks":[]}', "Error"],
    ["{$.checks}", '{"checks":["down"]}', "Error"],
    ["{$.state}", "<h1>Back soon</h1>", "Error"],
    ["{$}", "down", "Failed"],
  ])("%s of %s is %s", (jsonPath, body, phase) => {
    expect(measured({ web: { url: "http://qa.example.com", jsonPath } }, 'result == "down"', body).phase).toBe(phase);
  });

  test("the warnings of a partial answer are kept, and are in the verdict", () => {
    const body = { data: { resultType: "scalar", result: [1, "0"] }, warnings: ["a store is down", "so is another"] };
    const prometheus = { address: "http://metrics.example.com", query: "0" };
    expect(measured({ prometheus }, "result > 0", JSON.stringify(body))).toMatchObject({
      metadata: { warnings: '"a store is down", "so is another"' },
      verdict: expect.stringContaining("a store is down"),
    });
  });
});

describe("templates", () => {
  test("arguments are filled in, the Fleet's first, and stay text in a JSON body", () => {
    const jsonBody = { note: "{{args.note}}", region: "{{ args.region }}" };
    const web = { url: "http://qa.example.com/{{args.__proto__}}", method: "POST", jsonBody };
    const args = [
      { name: "note", value: "unused" },
      { name: "region", value: "eu" },
      { name: "__proto__", value: "p" },
    ];
    const templates = {
      one: { metrics: [check({ provider: { web } })] },
      two: { args, metrics: [check({ name: "b" })] },
    };
    const run = runOf(templates, { args: { note: '"$& {{' } });
    expect(run.calls[0]).toMatchObject({
      url: "http://qa.example.com/p",
      headers: { "content-type": "application/json" },
    });
    expect(JSON.parse(run.calls[0]!.body!)).toEqual({ note: '"$& {{', region: "eu" });
  });

  const withArg = (value: string | undefined, fields = {}) => ({
    args: [{ name: "n", value }],
    metrics: [check(fields)],
  });
  test.each<[string, Record<string, object | undefined>]>([
    ["AnalysisTemplate gone does not exist", { here: { metrics: [check()] }, gone: undefined }],
    ["metric check is in the templates twice", { one: { metrics: [check()] }, two: { metrics: [check()] } }],
    ["argument n has no value", { one: withArg(undefined) }],
    ["argument typo has no value", { one: withArg("1", { count: "{{args.typo}}" }) }],
    ["different values", { one: withArg("1"), two: withArg("2", { name: "b" }) }],
    ["arguments do not nest", { one: withArg("{{args.n}}", { failureLimit: "{{args.n}}" }) }],
    ["metric check: failureLimit", { one: withArg("{{n}}", { failureLimit: "{{args.n}}" }) }],
    ["metric check: count", { one: withArg("many", { count: "{{args.n}}" }) }],
    ["metric check: successCondition", { one: withArg("", { successCondition: "result < {{args.n}}" }) }],
    ["larger than 96 KiB", { one: withArg("x".repeat(40_000), { name: "{{args.n}}".repeat(4000) }) }],
  ])("Error: %s", (words, templates) => {
    const run = runOf(templates);
    expect(run.take("fleet.analysisReported").at(-1)).toMatchObject({
      verdict: "Error",
      message: expect.stringContaining(words),
    });
    expect(run.calls).toEqual([]);
  });
});

test("a misspelt argument is refused, in a limit, a URL or a query", () => {
  const fieldsOf = (fields: object) => metricProblems(check(fields)).map(({ field }) => field);
  const prometheus = { address: "{{args.address}}", query: 'up{revision="{{arg.revision}}"}' };
  expect(fieldsOf({ failureLimit: "{{arg.n}}", provider: { prometheus } })).toEqual([
    "failureLimit",
    "provider.prometheus.query",
  ]);
  expect(fieldsOf({ provider: { web: { url: "http://qa.example.com/{{revision}}" } } })).toEqual(["provider.web.url"]);
});

test("a metric that cannot fail is accepted with a warning", () => {
  const noticesOf = (fields: object) => {
    const template = {
      apiVersion: "stadion.dev/v1alpha1",
      kind: "AnalysisTemplate",
      metadata: { name: "t" },
      spec: { metrics: [check(fields)] },
    };
    return JSON.stringify(checkManifests(Buffer.from(JSON.stringify(template)), "t.json")[0]!.notices);
  };
  expect(noticesOf({ failureLimit: 3 })).toContain("spec.metrics[0] cannot fail");
  expect(noticesOf({ failureLimit: 3, count: 4, interval: "1s" })).toBe("[]");
});

test("fleetHealth counts from the start of the run, not from the first measurement", () => {
  const run = runWith({
    name: "crashes",
    initialDelay: "1m",
    successCondition: "result.failureRate < 0.2",
    provider: { fleetHealth: {} },
  });
  const counts = { replicas: 6, readyReplicas: 3, allocatedReplicas: 2, reservedReplicas: 1 };
  const [{ to }] = run.take("record.get");
  expect(to).toEqual({ kind: "GameServerSet", namespace: "default", name: "new", pool: "arena" });
  run.found(to, { status: { ...counts, created: 50, failures: 20, allocations: 10 } });
  run.advance(60_000);
  run.found(to, { status: { ...counts, created: 52, failures: 22, allocations: 15 } });
  const value = { ready: 3, allocated: 2, reserved: 1, allocations: 5, failures: 2, observed: 8, failureRate: 0.25 };
  expect([run.state, JSON.parse(run.data.status.metricResults[0].measurements[0].value)]).toEqual(["Failed", value]);
});

test("a web answer is JSON, a part of it, or text; one nested too deep is an error", () => {
  const read = (body: string, jsonPath?: string) =>
    readHttpResult({ web: { url: "", jsonPath } }, { status: 201, body });
  expect([read('{"a":[1]}'), read('{"a":[1]}', "{$.a[0]}"), read("fine")].map((each: any) => each.value)).toEqual([
    { a: [1] },
    1,
    "fine",
  ]);
  expect(read(`${"[".repeat(100_000)}${"]".repeat(100_000)}`)).toEqual({
    ok: false,
    message: expect.stringContaining("nested"),
  });
});

describe("with its Fleet", () => {
  test("a verdict is repeated until it is seen, and neither a cancel nor a repeated start changes it", () => {
    const run = runWith(check());
    run.answer("S");
    run.advance(6000);
    expect(run.verdicts()).toEqual(["Running", "Successful", "Successful", "Successful"]);
    run.send({ type: "analysis.reportSeen" });
    run.advance(20_000);
    run.send({ type: "analysis.cancel" });
    run.send(run.start);
    run.send({ type: "analysis.discard" });
    expect([run.state, run.verdicts()]).toEqual(["Removed", Array(3).fill("Successful")]);
  });

  test("a cancelled run measures no more, and may then be deleted", () => {
    const run = runWith(check({ interval: "1s" }));
    run.send({ type: "api.delete" });
    run.send({ type: "api.update", meta: {}, spec: { metrics: [] } });
    run.send({ type: "analysis.cancel" });
    run.answer("F");
    run.advance(60_000);
    expect([run.refusals, run.verdicts().at(-1), run.calls.length]).toEqual([
      ["NotApplicable", "Invalid"],
      "Cancelled",
      1,
    ]);
    run.send({ type: "analysis.reportSeen" });
    run.send({ type: "api.delete" });
    expect(run.state).toBe("Removed");
  });

  test.each([
    ["gone", undefined],
    ["replaced", { meta: { uid: "another" } }],
  ])("a run whose Fleet is %s removes itself", (_, fleet) => {
    const run = runWith(check({ interval: "1s" }));
    run.advance(30_000);
    expect(run.take("record.get")).toMatchObject([{ to: FLEET }]);
    run.found(FLEET, { meta: { uid: "f" } });
    expect(run.state).toBe("Measuring");
    run.found(FLEET, fleet);
    expect(run.state).toBe("Removed");
  });

  test("lost calls, repeated answers and failovers change neither the verdict nor the counts", () => {
    const steps = fc.array(
      fc.tuple(fc.constantFrom(..."SSSFIE"), fc.constantFrom("none", "lose", "repeat", "restore")),
    );
    fc.assert(
      fc.property(steps, (script) => {
        const [calm, rough] = [false, true].map((hasFaults) => {
          const run = runWith(check({ interval: "10s", count: 6, failureLimit: 2, inconclusiveLimit: 1 }));
          for (const [letter, fault] of script) {
            if (hasFaults && fault === "lose") run.advance(12_000);
            if (hasFaults && fault === "restore") run.restore();
            if (hasFaults && run.calls.length > 1) run.answer("F", -2);
            run.answer(letter);
            if (hasFaults && fault === "repeat") run.answer(letter);
            run.advance(10_000);
          }
          const { measurements, ...counts } = analysisRunStatusSchema.parse(run.data.status).metricResults![0]!;
          return { state: run.state, counts, phases: measurements.map(({ phase }) => phase) };
        });
        expect(rough).toEqual(calm);
      }),
      { seed: 20_303, numRuns: 150 },
    );
  });
});
