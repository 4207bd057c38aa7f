import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  admit,
  admitScale,
  deepFreeze,
  findKind,
  parseAllocationRequest,
  RESOURCE_BYTES_MAX,
} from "../../../protocol/resources/index.js";
import {
  admitted,
  analysisTemplate,
  autoscaler,
  container,
  faults,
  fleet,
  gameServer,
  podOf,
  problemsOf,
  resource,
  SEEDED,
} from "./samples.js";

const secret = (body: object) => resource("v1", "Secret", body);

test("every problem comes at once, of shape and of rule", () => {
  const bad = fleet({ replicas: "3", scheduling: "Tight", replica: 1 }, { ports: [{ containerPort: 1, hostPort: 2 }] });
  expect(faults({ ...bad, apiVersion: "agones.dev/v2", metadata: { name: "Arena" } })).toEqual([
    "apiVersion NotSupported",
    "spec.replicas TypeInvalid",
    "spec.scheduling NotSupported",
    "spec.replica UnknownField",
    "metadata.name Invalid",
    "spec.template.spec.ports[0].hostPort Forbidden",
  ]);
});

test.each<[unknown, string[]]>([
  ["text", [" Invalid"]],
  [{}, ["kind Required"]],
  [{ kind: "Flete" }, ["kind NotSupported"]],
  [{ kind: "Fleet" }, ["apiVersion Required", "spec Required", "metadata.name Required"]],
  [{ ...fleet(), metadata: { generateName: "arena-" } }, []],
  [
    { ...fleet(), metadata: { generateName: "Arena-", namespace: "a.b" } },
    ["metadata.generateName Invalid", "metadata.namespace Invalid"],
  ],
  [{ ...resource("v1", "Namespace", {}), metadata: { name: "a.b" } }, ["metadata.name Invalid"]],
  [
    resource("v1", "ConfigMap", { data: { "a/b": "" }, binaryData: { a: "!" } }),
    ["data[a/b] Invalid", "binaryData[a] Invalid"],
  ],
  [
    resource("stadion.dev/v1alpha1", "Credential", { spec: { role: "root", tokenSha256: "x" } }),
    ["spec.role NotSupported", "spec.tokenSha256 Invalid"],
  ],
  [resource("stadion.dev/v1alpha1", "Host", { spec: { drain: "true" } }), ["spec.drain TypeInvalid"]],
])("case %# gives $1", (object, expected) => {
  expect(faults(object)).toEqual(expected);
});

describe("an unknown field", () => {
  test.each<[object, string]>([
    [fleet({ replica: 1 }), "did you mean replicas?"],
    [fleet({}, { ports: [{ containerport: 1, portPolicy: "None" }] }), "did you mean containerPort?"],
    [{ ...fleet(), replicas: 1 }, "replicas belongs under spec"],
    [{ ...fleet(), labels: {} }, "labels belongs under metadata"],
    [fleet({ health: {} }), "health belongs under spec.template.spec"],
    [fleet({}, podOf({ env: [] })), "env belongs under spec.template.spec.template.spec.containers[]"],
    [
      fleet({}, podOf({ containers: [container({ limits: {} })] })),
      "limits belongs under spec.template.spec.template.spec.containers[].resources",
    ],
    [fleet({}, { lifetime: { forever: true } }), "the fields here are startupSeconds, readySeconds, allocatedSeconds"],
  ])("case %# is told $1", (object, remedy) => {
    expect(problemsOf(object)).toMatchObject([{ code: "UnknownField", remedy: expect.stringContaining(remedy) }]);
  });

  test("is refused, warned of or passed over, and never kept", () => {
    const object = fleet({ replica: 1 });
    expect(admit(object)).toMatchObject({ ok: false, unknownFields: ["spec.replica"] });
    expect(admit(object, { fieldValidation: "Warn" })).toMatchObject({ warnings: ['unknown field "spec.replica"'] });
    expect(admit(object, { fieldValidation: "Ignore" })).toEqual(admit(fleet()));
  });
});

test("Kubernetes-only fields are kept", () => {
  const pod = {
    tolerations: [{ key: "a" }],
    containers: [container({ tty: true, resources: { limits: { cpu: 1 } } })],
  };
  const result: any = admit(gameServer(podOf(pod)));
  expect(result.resource.spec.template.spec).toEqual({
    ...pod,
    containers: [container({ tty: true, resources: { limits: { cpu: "1" } } })],
  });
});

test("__proto__ is just a key", () => {
  const named = (value: string) => JSON.parse(`{"__proto__": ${value}, "constructor": ${value}}`);
  expect(Object.keys(admitted(gameServer({ counters: named("{}") })).spec.counters)).toEqual([
    "__proto__",
    "constructor",
  ]);
  expect(faults(fleet(named('{"paused": true}')))).toEqual([
    "spec.__proto__ UnknownField",
    "spec.constructor UnknownField",
  ]);
});

describe("a Secret", () => {
  test("stores stringData as data", () => {
    const { data, stringData } = admitted(secret({ data: { a: "eA==", b: "eA==" }, stringData: { b: "é" } }));
    expect([data, stringData]).toEqual([{ a: "eA==", b: Buffer.from("é").toString("base64") }, undefined]);
  });

  test("is never repeated in a problem", () => {
    const problems = problemsOf(secret({ data: { a: "hunter2" }, stringData: { b: 918_273 }, password: "hunter2" }));
    expect(problems).toHaveLength(3);
    expect(JSON.stringify(problems)).not.toMatch(/hunter2|918273/);
  });

  test("that is immutable keeps its data", () => {
    const previous = admitted(secret({ immutable: true, stringData: { a: "x" } }));
    expect(faults({ ...previous, metadata: { name: "arena", labels: { a: "b" } } }, { previous })).toEqual([]);
    expect(faults({ ...previous, stringData: { a: "y" } }, { previous })).toEqual(["data.a Forbidden"]);
  });
});

test("a Scale is checked like replicas", () => {
  expect(admitScale({ spec: {}, status: { replicas: "x" } })).toMatchObject({
    ok: true,
    scale: { spec: { replicas: 0 } },
  });
  expect(admitScale({ spec: { replicas: -1 } })).toMatchObject({ ok: false, problems: [{ field: "spec.replicas" }] });
});

describe("limits", () => {
  test("size counts the bytes of JSON", () => {
    const holding = (a: string) => resource("v1", "Namespace", { metadata: { name: "big", annotations: { a } } });
    const room = RESOURCE_BYTES_MAX - JSON.stringify(holding("")).length;
    expect(faults(holding("x".repeat(room)))).toEqual([]);
    expect(faults(holding("x".repeat(room + 1)))).toEqual([" TooLong"]);
    expect(faults(holding("é".repeat(room / 2 + 1)))).toEqual([" TooLong"]);
  });

  test("depth stops even a circle", () => {
    const circle: any = fleet();
    circle.spec.again = circle;
    expect(problemsOf(circle)).toMatchObject([{ message: expect.stringContaining("32 levels") }]);
  });

  test("a flood of problems is cut short", () => {
    const problems = problemsOf(gameServer(podOf({ containers: [container({ args: Array(5000).fill(1) })] })));
    expect(problems).toHaveLength(101);
    expect(problems[100].message).toContain("only the first 100");
  });
});

describe("under random damage", () => {
  const analysis = { templates: [{ templateName: "a" }], args: [{ name: "a", value: "1" }] };
  const buffer = { type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 2 } };
  const allocation = {
    selectors: [{ matchExpressions: [{ key: "a", operator: "In", values: ["b"] }], counters: { a: { minCount: 1 } } }],
    counters: { a: { action: "Increment", amount: 1 } },
  };
  const originals = [
    gameServer({
      counters: { a: { count: 1 } },
      lists: { a: { values: ["x"] } },
      ...podOf({
        containers: [
          container({
            env: [{ name: "A", valueFrom: { secretKeyRef: { key: "a" } } }],
            resources: { limits: { cpu: 1 } },
          }),
        ],
      }),
    }),
    fleet({
      strategy: {
        type: "Canary",
        canary: { analysis, steps: [{ pause: { duration: 1 } }, { setCanaryScale: { weight: 1 } }] },
      },
    }),
    fleet({
      strategy: { type: "BlueGreen", blueGreen: { prePromotionAnalysis: analysis } },
      priorities: [{ type: "List", key: "a" }],
    }),
    autoscaler({
      type: "Chain",
      chain: [
        { type: "Webhook", webhook: { url: "http://example.com", caBundle: "" } },
        { type: "Schedule", schedule: { activePeriod: { startCron: "@daily", timezone: "UTC" }, policy: buffer } },
      ],
    }),
    analysisTemplate({
      count: 1,
      successCondition: "result",
      provider: { web: { url: "http://example.com", jsonPath: "{$.a}", headers: [{ key: "a", value: "b" }] } },
    }),
    resource("allocation.agones.dev/v1", "GameServerAllocation", { spec: allocation }),
    secret({ data: { a: "eA==" }, stringData: { b: "x" } }),
  ];
  const slots = (value: any): [any, string][] =>
    typeof value === "object" && value !== null
      ? Object.keys(value).flatMap((key) => [[value, key], ...slots(value[key])] as [any, string][])
      : [];
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(null, "", 0, -1, 1, [], {}, [null], [{}], "a", true, "__proto__"),
  );

  test("admission never throws, explains each refusal, and admits what it admitted again", () => {
    let accepted = 0;
    const damage = fc.array(fc.tuple(fc.nat(), junk), { minLength: 1, maxLength: 2 });
    fc.assert(
      fc.property(fc.constantFrom(...originals), damage, (original, hits) => {
        const object = structuredClone(original);
        for (const [index, value] of hits) {
          const places = slots(object);
          const [parent, key] = places[index % places.length];
          parent[key] = structuredClone(value);
        }
        deepFreeze(object);
        admit(object, { previous: admitted(original) });
        parseAllocationRequest(object.spec);
        const result = admit(object);
        if (!result.ok)
          return result.problems.length > 0 && result.problems.every(({ message, remedy }) => message && remedy);
        accepted++;
        expect(findKind(result.kind).schema.safeParse(result.resource).error).toBeUndefined();
        expect(admitted(result.resource, { previous: result.resource })).toEqual(result.resource);
        return true;
      }),
      { ...SEEDED, numRuns: 3000 },
    );
    expect(accepted).toBeGreaterThan(50);
  });
});
