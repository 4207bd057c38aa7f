import { describe, expect, test } from "vitest";
import { applyMergePatch, templateIdentity } from "../../../protocol/resources/index.js";
import { admitted, container, faults, fleet, podOf, problemsOf, serverSpec } from "./samples.js";

const blueGreen = (block: object, spec = {}) => fleet({ strategy: { type: "BlueGreen", blueGreen: block }, ...spec });
const canary = (block: object) => fleet({ strategy: { type: "Canary", canary: block } });
const step = (value: object) => canary({ steps: [value] });
const STEP = "spec.strategy.canary.steps[0]";

/** What Agones' Go client writes after reading a Fleet: zero values added, and unknown fields gone. */
function throughGo(stored: any): any {
  const { replicas, scheduling, strategy, template } = structuredClone(stored.spec);
  const { lifetime, artifact, ...spec } = template.spec;
  spec.template.metadata = { creationTimestamp: null };
  spec.template.spec.containers[0].resources ??= {};
  return {
    ...stored,
    metadata: { ...stored.metadata, resourceVersion: "7" },
    spec: {
      replicas,
      scheduling,
      strategy: { type: strategy.type },
      template: { metadata: { creationTimestamp: null }, spec: { ...spec, health: {}, sdkServer: {} } },
    },
    status: { replicas: 0, players: null },
  };
}

describe("a Fleet", () => {
  test("gets its own defaults, and its template none", () => {
    expect(admitted(fleet({ replicas: null, scheduling: "", strategy: {} })).spec).toEqual({
      replicas: 0,
      scheduling: "Packed",
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
      revisionHistoryLimit: 10,
      progressDeadlineSeconds: 600,
      template: { spec: serverSpec() },
    });
  });

  test("stores capacities, which a Go client would write back as 0", () => {
    const { counters } = admitted(fleet({}, { counters: { rooms: { count: 1 } } })).spec.template.spec;
    expect(counters).toEqual({ rooms: { count: 1, capacity: 1000 } });
  });

  test("always has the block of its strategy", () => {
    expect(admitted(fleet({ strategy: { type: "BlueGreen" } })).spec.strategy).toEqual({
      type: "BlueGreen",
      blueGreen: { autoPromotionEnabled: true, autoPromotionSeconds: 0 },
    });
    expect(admitted(fleet({ strategy: { type: "Canary" } })).spec.strategy.canary.steps).toEqual([]);
  });

  test("loses the block that a merge leaves behind from its last strategy", () => {
    const previous = admitted(blueGreen({}));
    const merged = applyMergePatch(previous, { spec: { strategy: { type: "Recreate" } } });
    expect(admitted(merged, { previous }).spec.strategy).toEqual({ type: "Recreate" });
  });

  test("is defaulted on update, unless its strategy was blanked or patched away", () => {
    const previous = admitted(fleet());
    expect(admitted(fleet(), { previous })).toEqual(previous);
    const fromGo: any = structuredClone(previous);
    fromGo.metadata.resourceVersion = "7";
    fromGo.spec.template.spec.template.metadata = { creationTimestamp: null };
    delete fromGo.spec.strategy.type;
    for (const problems of [
      problemsOf(fromGo, { previous }),
      problemsOf(fleet({ strategy: { type: "" } }), { previous }),
      problemsOf(fleet(), { previous, requireStrategy: true }),
    ]) {
      expect(problems).toMatchObject([
        {
          code: "FieldValueNotSupported",
          message: expect.stringContaining('supported values: "RollingUpdate", "Recreate"'),
        },
      ]);
    }
  });

  test.each<[object, string[]]>([
    [fleet({ replicas: 1_000_001 }), ["spec.replicas Invalid"]],
    [fleet({ replicas: 1.5 }), ["spec.replicas TypeInvalid"]],
    [{ ...fleet(), metadata: { name: "f".repeat(64) } }, ["metadata.name TooLong"]],
    [{ ...fleet(), metadata: { name: "f".repeat(63) } }, []],
    [
      fleet({ template: { metadata: { labels: { a: "f".repeat(64) } }, spec: serverSpec() } }),
      ["spec.template.metadata.labels Invalid"],
    ],
    [
      fleet({ template: { metadata: { annotations: { ["f".repeat(64)]: "" } }, spec: serverSpec() } }),
      ["spec.template.metadata.annotations Invalid"],
    ],
    [
      fleet({ template: { metadata: { labels: { "stadion.dev/role": "active" } }, spec: serverSpec() } }),
      ["spec.template.metadata.labels[stadion.dev/role] Forbidden"],
    ],
    [fleet({}, { ports: [{ containerPort: 1, hostPort: 1 }] }), ["spec.template.spec.ports[0].hostPort Forbidden"]],
    [fleet({ priorities: [{ type: "Counter", key: "" }] }), ["spec.priorities[0].key Required"]],
    [fleet({ allocationOverflow: { labels: { "a b": "" } } }), ["spec.allocationOverflow.labels Invalid"]],
    [fleet({ restartAt: "tomorrow" }), ["spec.restartAt Invalid"]],
    ...[0, "0%", "100%", "5", "x"].map((maxSurge): [object, string[]] => [
      fleet({ strategy: { rollingUpdate: { maxSurge } } }),
      ["spec.strategy.rollingUpdate.maxSurge Invalid"],
    ]),
    [fleet({ strategy: { blueGreen: {} } }), ["spec.strategy.blueGreen Forbidden"]],
    [fleet({ strategy: { type: "Recreate", recreate: { strict: true }, rollingUpdate: {} } }), []],
    ...["activeService", "previewService", "antiAffinity"].map((key): [object, string[]] => [
      blueGreen({ [key]: "x" }),
      [`spec.strategy.blueGreen.${key} Forbidden`],
    ]),
    ...["trafficRouting", "canaryService", "stableService", "maxSurge", "pingPong"].map((key): [object, string[]] => [
      canary({ [key]: "x" }),
      [`spec.strategy.canary.${key} Forbidden`],
    ]),
    [
      blueGreen({ scaleDownDelayRevisionLimit: 3 }, { revisionHistoryLimit: 2 }),
      ["spec.strategy.blueGreen.scaleDownDelayRevisionLimit Invalid"],
    ],
    [
      blueGreen({ activeMetadata: { labels: { "stadion.dev/revision": "1" } } }),
      ["spec.strategy.blueGreen.activeMetadata.labels[stadion.dev/revision] Forbidden"],
    ],
    [
      blueGreen({ prePromotionAnalysis: { templates: [] } }),
      ["spec.strategy.blueGreen.prePromotionAnalysis.templates Required"],
    ],
    [
      canary({
        steps: [
          { setWeight: 10 },
          { pause: { duration: "10m" } },
          { pause: { duration: 30 } },
          { pause: {} },
          { setCanaryScale: { replicas: 0 } },
        ],
        analysis: { templates: [{ templateName: "a" }], startingStep: 1 },
      }),
      [],
    ],
    [
      canary({ analysis: { templates: [{ templateName: "a" }], startingStep: 1 } }),
      ["spec.strategy.canary.analysis.startingStep Invalid"],
    ],
    [step({}), [`${STEP} Required`]],
    [step({ setWeight: 1, pause: {} }), [`${STEP} Forbidden`]],
    [step({ setWeight: 101 }), [`${STEP}.setWeight Invalid`]],
    [step({ experiment: {} }), [`${STEP}.experiment Forbidden`]],
    [step({ pause: { duration: "1d" } }), [`${STEP}.pause.duration Invalid`]],
    [step({ setCanaryScale: { replicas: 1, matchTrafficWeight: true } }), [`${STEP}.setCanaryScale Forbidden`]],
    [
      step({ analysis: { templates: [{ templateName: "a" }], args: [{ name: "a", valueFrom: {} }] } }),
      [`${STEP}.analysis.args[0].valueFrom Forbidden`],
    ],
  ])("case %# gives $1", (object, expected) => {
    expect(faults(object)).toEqual(expected);
  });

  test("keeps its revision and its additions through Agones' Go client", () => {
    const extras = {
      lifetime: { readySeconds: 9 },
      artifact: { url: "https://example.com/a", sha256: "a".repeat(64) },
      health: { initialDelaySeconds: 0 },
    };
    const previous = admitted(
      fleet(
        { strategy: { type: "Canary", canary: { steps: [{ pause: {} }] } }, paused: true, revisionHistoryLimit: 3 },
        extras,
      ),
    );
    const { template, ...rest } = admitted(throughGo(previous), { previous }).spec;
    expect(templateIdentity(template)).toBe(templateIdentity(previous.spec.template));
    expect({ ...rest, template: previous.spec.template }).toEqual(previous.spec);
    // Any other writer that leaves a field out means it.
    expect(admitted(fleet(), { previous }).spec.template.spec).not.toHaveProperty("artifact");
  });
});

test("a set's replicas can change, and its template cannot", () => {
  const set = (spec: object, serverPatch = {}) => ({ ...fleet(spec, serverPatch), kind: "GameServerSet" });
  const previous = admitted(set({}));
  expect(admitted(set({ replicas: 5 }, { health: {} }), { previous }).spec).toEqual({ ...previous.spec, replicas: 5 });
  expect(faults(set({}, { ports: [{ name: "default", containerPort: 1 }] }), { previous })).toEqual([
    "spec.template.spec.ports[0].containerPort Forbidden",
  ]);
});

describe("templateIdentity", () => {
  const identity = (patch: object, metadata?: object) => templateIdentity({ metadata, spec: serverSpec(patch) });
  const inContainer = (extra: object) => podOf({ containers: [container(extra)] });
  const cpu = (quantity: unknown) => inContainer({ resources: { limits: { cpu: quantity } } });

  test.each<[object, object]>([
    [{}, { health: {}, sdkServer: {}, immutableReplicas: 1, scheduling: "Packed" }],
    [
      {},
      podOf({
        containers: [{ resources: {}, args: [], image: "example.com/game:1", name: "game", tty: false, env: null }],
      }),
    ],
    [{}, inContainer({ stdin: false })],
    [cpu(0.5), cpu("500m")],
    [cpu("1.5Gi"), cpu("1536Mi")],
    [cpu("1e3"), cpu("1k")],
    [inContainer({ env: [{ name: "A", value: "" }] }), inContainer({ env: [{ name: "A" }] })],
    [
      inContainer({ livenessProbe: { initialDelaySeconds: 0, periodSeconds: 1 } }),
      inContainer({ livenessProbe: { periodSeconds: 1 } }),
    ],
    [
      inContainer({ env: [{ name: "A", valueFrom: { resourceFieldRef: { resource: "limits.cpu", divisor: "0" } } }] }),
      inContainer({ env: [{ name: "A", valueFrom: { resourceFieldRef: { resource: "limits.cpu" } } }] }),
    ],
  ])("is the same for %j and %j", (one, other) => {
    expect(identity(one)).toBe(identity(other));
  });

  test.each<[object, object]>([
    [cpu("500m"), cpu("501m")],
    [{}, { players: {} }],
    [{}, { counters: { rooms: {} } }],
    [{}, { health: { initialDelaySeconds: 0 } }],
    [{}, podOf({ terminationGracePeriodSeconds: 0 })],
    [{}, inContainer({ args: [""] })],
    [inContainer({ args: ["a", "b"] }), inContainer({ args: ["b", "a"] })],
    [inContainer({ env: [{ name: "A", value: "1000m" }] }), inContainer({ env: [{ name: "A", value: "1" }] })],
  ])("differs for %j and %j", (one, other) => {
    expect(identity(one)).not.toBe(identity(other));
  });

  test("counts a label, even an empty one", () => {
    expect(identity({}, { labels: { a: "" } })).not.toBe(identity({}));
    expect(identity({}, { labels: {}, creationTimestamp: null })).toBe(identity({}));
  });
});
