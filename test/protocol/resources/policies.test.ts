import { describe, expect, test } from "vitest";
import { admit } from "../../../protocol/resources/index.js";
import { admitted, analysisTemplate, autoscaler, faults, problemsOf } from "./samples.js";

const buffer = (fields: object) => ({ type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 10, ...fields } });
const schedule = (fields: object) => ({ type: "Schedule", schedule: { policy: buffer({}), ...fields } });
const webhook = (fields: object) => ({ type: "Webhook", webhook: fields });
const within = (prefix: string, found: string[]) => found.map((fault) => fault.replace(prefix, ""));

describe("a FleetAutoscaler", () => {
  test("syncs every 30 s, and numbers the entries of its chain", () => {
    const chain = [schedule({}), { id: "last", ...buffer({}) }, buffer({})];
    const { spec } = admitted(
      autoscaler({ type: "Chain", chain }, { sync: { type: "", fixedInterval: { seconds: 0 } } }),
    );
    expect(spec.sync).toEqual({ type: "FixedInterval", fixedInterval: { seconds: 30 } });
    expect(spec.policy.chain.map(({ id }: any) => id)).toEqual(["0", "last", "2"]);
  });

  test.each<[object, string[]]>([
    [{ type: "Buffer" }, ["buffer Required"]],
    [buffer({ minReplicas: 11 }), ["buffer.minReplicas Invalid"]],
    [buffer({ minReplicas: 1 }), ["buffer.minReplicas Invalid"]],
    [buffer({ bufferSize: 11 }), ["buffer.maxReplicas Invalid"]],
    [buffer({ maxReplicas: null }), ["buffer.maxReplicas Required"]],
    [buffer({ bufferSize: 0 }), []],
    [buffer({ bufferSize: 0, minReplicas: 1 }), ["buffer.bufferSize Invalid"]],
    [buffer({ bufferSize: 0, maxReplicas: 0 }), ["buffer.maxReplicas Invalid"]],
    [buffer({ bufferSize: "20%", minReplicas: 1 }), []],
    [buffer({ bufferSize: "100%" }), ["buffer.bufferSize Invalid", "buffer.minReplicas Invalid"]],
    [
      { type: "Counter", counter: { key: "a", bufferSize: 5, minCapacity: 4, maxCapacity: 9 } },
      ["counter.minCapacity Invalid"],
    ],
    [{ type: "List", list: { key: "", bufferSize: 5, maxCapacity: 9 } }, ["list.key Required"]],
    [webhook({}), ["webhook Required"]],
    [webhook({ service: { name: "scaler", namespace: "default", path: "scale" } }), []],
    [webhook({ url: "https://example.com", service: { name: "a" } }), ["webhook.url Forbidden"]],
    [webhook({ url: "example.com", caBundle: "$CA" }), ["webhook.url Invalid", "webhook.caBundle Invalid"]],
    [webhook({ url: "https://example.com", caBundle: btoa("-----BEGIN CERTIFICATE-----\n") }), []],
    [{ type: "Wasm", wasm: {} }, ["type NotSupported", "wasm Forbidden"]],
    [
      schedule({
        between: { start: null, end: "2001-01-01T00:00:00Z" },
        activePeriod: { timezone: "", startCron: "", duration: "" },
      }),
      [],
    ],
    [
      schedule({ between: { start: "2030-01-01T00:00:00Z", end: "2030-01-01T00:30:00+01:00" } }),
      ["schedule.between.end Invalid"],
    ],
    [schedule({ activePeriod: { timezone: "Europe/Paris", startCron: "0 18 * * 5", duration: "2h45m" } }), []],
    [
      schedule({ activePeriod: { timezone: "Mars/Olympus", startCron: "61 * * * *", duration: "1d" } }),
      ["timezone", "startCron", "duration"].map((key) => `schedule.activePeriod.${key} Invalid`),
    ],
    [schedule({ policy: buffer({ minReplicas: 11 }) }), ["schedule.policy.buffer.minReplicas Invalid"]],
    [schedule({ policy: buffer({ bufferSize: -1 }) }), ["schedule.policy.buffer.bufferSize Invalid"]],
    [schedule({ policy: { type: "Chain" } }), ["schedule.policy.type NotSupported"]],
    [{ type: "Chain", chain: [] }, ["chain Required"]],
    [
      {
        type: "Chain",
        chain: [
          { id: "a", type: "List" },
          { id: "a", type: "Chain" },
        ],
      },
      ["chain[1].id Duplicate", "chain[0].list Required", "chain[1].type NotSupported"],
    ],
  ])("%j gives %j", (policy, expected) => {
    expect(within("spec.policy.", faults(autoscaler(policy)))).toEqual(expected);
  });

  test.each([{ minReplicas: 1 }, { bufferSize: 11 }, { bufferSize: 0, minReplicas: 1 }, { bufferSize: "20%" }])(
    "may have the odd bounds %j only in a Schedule, where it gets a warning",
    (bounds) => {
      expect(faults(autoscaler(buffer(bounds)))).toHaveLength(1);
      const chain = [schedule({ policy: buffer(bounds) })];
      expect(admit(autoscaler({ type: "Chain", chain }))).toMatchObject({
        ok: true,
        warnings: [expect.stringContaining("spec.policy.chain[0].schedule.policy.buffer.")],
      });
    },
  );
});

describe("an AnalysisTemplate", () => {
  test("may be Argo's, and is stored as ours", () => {
    expect(admitted({ ...analysisTemplate({}), apiVersion: "argoproj.io/v1alpha1" }).apiVersion).toBe(
      "stadion.dev/v1alpha1",
    );
  });

  test.each<[object, string[]]>([
    [{ interval: "20s", count: 5, failureLimit: 2, successCondition: "result.failureRate <= {{args.max}}" }, []],
    [{ interval: "{{args.every}}", count: "{{args.count}}" }, []],
    [{ interval: "10ms" }, ["interval Invalid"]],
    [{ provider: { web: { url: "http://example.com", jsonPath: "{$.[}" } } }, ["provider.web.jsonPath Invalid"]],
    [{ count: 2 }, ["interval Required"]],
    [{ failureLimit: -1 }, ["failureLimit Invalid"]],
    [{ interval: "1s", count: 2, failureLimit: 2, consecutiveSuccessLimit: 1 }, ["count Invalid"]],
    [{ successCondition: "result <" }, ["successCondition Invalid"]],
    [{ provider: {} }, ["provider Required"]],
    [{ provider: { job: {} } }, ["provider.job Forbidden"]],
    [{ provider: { web: { url: "http://example.com", body: "x" } } }, ["provider.web.body Forbidden"]],
    [
      { provider: { prometheus: { address: "http://example.com", query: "up", rangeQuery: {}, authentication: {} } } },
      ["provider.prometheus.rangeQuery Forbidden", "provider.prometheus.authentication Forbidden"],
    ],
  ])("%j gives %j", (metric, expected) => {
    expect(within("spec.metrics[0].", faults(analysisTemplate(metric)))).toEqual(expected);
  });

  test("names each metric once", () => {
    expect(faults(analysisTemplate({}, {}))).toEqual(["spec.metrics[1].name Duplicate"]);
  });

  test("repeats no header and no address in a problem", () => {
    const web = {
      url: "me:hunter2@example.com",
      headers: [
        { key: "Bearer hunter2", value: "" },
        { key: "Pin", value: 918_273 },
      ],
    };
    const problems = problemsOf(analysisTemplate({ provider: { web } }));
    expect(problems).toHaveLength(3);
    expect(JSON.stringify(problems)).not.toMatch(/hunter2|918273/);
  });
});
