import { describe, expect, test } from "vitest";
import {
  admit,
  applyMergePatch,
  defaultGameServerSpec,
  formatProblem,
  INT64_MAX,
  tcpTwinIndex,
} from "../../../protocol/resources/index.js";
import { admitted, container, faults, gameServer, podOf, problemsOf, serverSpec } from "./samples.js";

const POD = "spec.template.spec";
const two = podOf({ containers: [container(), container({ name: "other" })] });
const withContainer = (extra: object) => podOf({ containers: [container(extra)] });

describe("defaults", () => {
  test("are Agones' own", () => {
    expect(admitted(gameServer({ counters: { rooms: {} }, lists: { players: {} } })).spec).toEqual({
      container: "game",
      ports: [
        {
          name: "default",
          containerPort: 7654,
          container: "game",
          portPolicy: "Dynamic",
          protocol: "UDP",
          range: "default",
        },
      ],
      health: { disabled: false, initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3 },
      scheduling: "Packed",
      sdkServer: { logLevel: "Info", grpcPort: 9357, httpPort: 9358 },
      eviction: { safe: "Never" },
      counters: { rooms: { count: 0, capacity: 1000 } },
      lists: { players: { capacity: 1000, values: [] } },
      template: { spec: { containers: [container()] } },
    });
  });

  test("split TCPUDP into twins, once", () => {
    const ports = [
      { name: "a", protocol: "TCPUDP", containerPort: 1 },
      { name: "b", containerPort: 2 },
    ];
    const spec = defaultGameServerSpec(serverSpec({ ports }));
    expect(spec.ports.map(({ name, protocol }) => `${name} ${protocol}`)).toEqual(["a-tcp TCP", "b UDP", "a-udp UDP"]);
    expect([0, 1, 2].map((index) => tcpTwinIndex(spec.ports, index))).toEqual([-1, -1, 0]);
    expect(defaultGameServerSpec(spec)).toEqual(spec);
  });

  test("keep an initial delay of 0", () => {
    expect(admitted(gameServer({ health: { initialDelaySeconds: 0 } })).spec.health.initialDelaySeconds).toBe(0);
  });

  test("give the largest int64 a value that Go can read back", () => {
    const { capacity } = admitted(gameServer({ counters: { a: JSON.parse('{"capacity": 9223372036854775807}') } })).spec
      .counters.a;
    expect(capacity).toBe(INT64_MAX);
    expect(BigInt(JSON.stringify(capacity))).toBeLessThan(2n ** 63n);
  });
});

describe("rules", () => {
  test.each<[string, object, string[]]>([
    ["a host port under Dynamic", { ports: [{ containerPort: 1, hostPort: 2 }] }, ["spec.ports[0].hostPort Forbidden"]],
    ["no container port", { ports: [{}] }, ["spec.ports[0].containerPort Required"]],
    [
      "a container port under Passthrough",
      { ports: [{ portPolicy: "Passthrough", containerPort: 1 }] },
      ["spec.ports[0].containerPort Required"],
    ],
    [
      "Static without a host port",
      { ports: [{ portPolicy: "Static", containerPort: 1 }] },
      ["spec.ports[0].hostPort Required"],
    ],
    [
      "a port's name that no host could report",
      { ports: [{ name: "p".repeat(300), containerPort: 1 }] },
      ["spec.ports[0].name TooLong"],
    ],
    ["None without numbers", { ports: [{ portPolicy: "None" }] }, []],
    ["a port out of range, once", { ports: [{ containerPort: 70_000 }] }, ["spec.ports[0].containerPort Invalid"]],
    ["a TCPUDP fault, once", { ports: [{ protocol: "TCPUDP" }] }, ["spec.ports[0].containerPort Required"]],
    [
      "a misspelt policy, with nothing that follows from it",
      { ports: [{ portPolicy: "static", containerPort: 1, hostPort: 2 }] },
      ["spec.ports[0].portPolicy NotSupported"],
    ],
    [
      "one static port twice",
      {
        ports: ["TCPUDP", "UDP"].map((protocol) => ({ portPolicy: "Static", protocol, containerPort: 1, hostPort: 2 })),
      },
      ["spec.ports[1].hostPort Duplicate"],
    ],
    [
      "one static number for each protocol",
      { ports: ["TCP", "UDP"].map((protocol) => ({ portPolicy: "Static", protocol, containerPort: 1, hostPort: 2 })) },
      [],
    ],
    ["two containers and no choice", two, ["spec.container Required", "spec.container Invalid"]],
    [
      "two containers and a wrong choice",
      { ...two, container: "x" },
      ["spec.container Invalid", "spec.ports[0].container Invalid"],
    ],
    [
      "a port on a sidecar",
      {
        ports: [{ containerPort: 1, container: "s" }],
        ...podOf({ initContainers: [container({ name: "s", restartPolicy: "Always" })] }),
      },
      [],
    ],
    [
      "a port on an init container",
      { ports: [{ containerPort: 1, container: "s" }], ...podOf({ initContainers: [container({ name: "s" })] }) },
      ["spec.ports[0].container Invalid"],
    ],
    ["no container", podOf({ containers: [] }), [`${POD}.containers Required`]],
    ["a repeated container name", podOf({ initContainers: [container()] }), [`${POD}.containers[0].name Duplicate`]],
    ["nothing to run", podOf({ containers: [{ name: "game" }] }), [`${POD}.containers[0].image Required`]],
    ["a command alone", podOf({ containers: [{ name: "game", command: ["./game"] }] }), []],
    ["a NUL in an argument", withContainer({ args: ["a\0"] }), [`${POD}.containers[0].args[0] Invalid`]],
    [
      "a number as a variable",
      withContainer({ env: [{ name: "A", value: 1 }] }),
      [`${POD}.containers[0].env[0].value TypeInvalid`],
    ],
    [
      "a variable from no field",
      withContainer({ env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.nam" } } }] }),
      [`${POD}.containers[0].env[0].valueFrom.fieldRef.fieldPath Invalid`],
    ],
    [
      "a quantity that is none",
      withContainer({ resources: { limits: { memory: "1GB" } } }),
      [`${POD}.containers[0].resources.limits[memory] Invalid`],
    ],
    [
      "a wrong type deep in affinity",
      podOf({ affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: "x" } } }),
      [`${POD}.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution TypeInvalid`],
    ],
    ["a count above its capacity", { counters: { a: { count: 3, capacity: 2 } } }, ["spec.counters[a].count Invalid"]],
    [
      "a list that overflows and repeats",
      { lists: { a: { capacity: 1, values: ["x", "x"] } } },
      ["spec.lists[a].values TooMany", "spec.lists[a].values[1] Duplicate"],
    ],
    ["a lifetime of 0", { lifetime: { readySeconds: 0 } }, ["spec.lifetime.readySeconds Invalid"]],
    [
      "a bad artifact",
      { artifact: { url: "builds/1.tgz", sha256: "abc" } },
      ["spec.artifact.url Invalid", "spec.artifact.sha256 Invalid"],
    ],
    [
      "a Secret for a pushed build",
      { artifact: { sha256: "a".repeat(64), secretRef: { name: "cdn" } } },
      ["spec.artifact.secretRef.name Invalid"],
    ],
  ])("%s", (_, patch, expected) => {
    expect(faults(gameServer(patch))).toEqual(expected);
  });

  test("resources are judged in Agones' order and words", () => {
    const resources = { limits: { cpu: "-50m", memory: "64Mi" }, requests: { cpu: "30m", memory: "128Mi" } };
    const at = `${POD}.containers[0].resources`;
    expect(problemsOf(gameServer(withContainer({ resources }))).map(({ field, message }) => [field, message])).toEqual([
      [`${at}.limits[cpu]`, 'Invalid value: "-50m": must be greater than or equal to 0'],
      [`${at}.requests`, 'Invalid value: "30m": must be less than or equal to cpu limit of -50m'],
      [`${at}.requests`, 'Invalid value: "128Mi": must be less than or equal to memory limit of 64Mi'],
    ]);
  });

  test("a development server needs an address and static ports, and no sound container", () => {
    const at = (address: string, port: object) => ({
      ...gameServer({ ...two, ports: [port] }),
      metadata: { name: "dev", annotations: { "agones.dev/dev-address": address } },
    });
    expect(faults(at("::1", { portPolicy: "Static", hostPort: 7000 }))).toEqual([]);
    expect(faults(at("localhost", {}))).toEqual([
      "metadata.annotations.agones.dev/dev-address Invalid",
      "spec.ports[0].hostPort Required",
      "spec.ports[0].portPolicy Required",
    ]);
  });
});

describe("an update", () => {
  const written = gameServer({
    ports: [
      { name: "a", protocol: "TCPUDP", containerPort: 1 },
      { name: "b", portPolicy: "Passthrough" },
    ],
  });
  const previous = admitted(written);
  Object.assign(previous.spec.ports[0], { hostPort: 7001 });
  Object.assign(previous.spec.ports[1], { hostPort: 7002, containerPort: 7002 });
  Object.assign(previous.spec.ports[2], { hostPort: 7001 });
  previous.metadata.labels = { "stadion.dev/role": "active" };

  test("may repeat the file or the stored object, and change labels", () => {
    for (const base of [written, previous]) {
      const result = admitted(applyMergePatch(base, { metadata: { labels: { mode: "duel" } } }), { previous });
      expect(result.spec).toEqual(previous.spec);
      expect(result.metadata.labels).toEqual({ mode: "duel", "stadion.dev/role": "active" });
    }
  });

  test.each<[object, string]>([
    [withContainer({ image: "other" }), `${POD}.containers[0].image`],
    [{ health: { periodSeconds: 9 } }, "spec.health.periodSeconds"],
    [{ lifetime: { readySeconds: 9 } }, "spec.lifetime.readySeconds"],
    [{ ports: previous.spec.ports.map((port: object) => ({ ...port, hostPort: 9 })) }, "spec.ports[0].hostPort"],
    [{ ports: null }, "spec.ports"],
  ])("of the spec is refused, naming the field and a Fleet of one: %j", (spec, field) => {
    const problems = problemsOf(applyMergePatch(previous, { spec }), { previous });
    expect(problems.map((problem) => problem.field)).toEqual([field]);
    expect(formatProblem(problems[0])).toContain("Fleet of one");
  });

  test("cannot change a derived label, and says so", () => {
    const result = admit(applyMergePatch(previous, { metadata: { labels: { "stadion.dev/role": "preview" } } }), {
      previous,
    });
    expect(result).toMatchObject({
      resource: { metadata: previous.metadata },
      warnings: [expect.stringContaining("stadion.dev/role")],
    });
  });

  test("keeps only the state from a status", () => {
    const result: any = admit({ ...previous, status: { state: "Shutdown", ports: null, other: 1 } }, { previous });
    expect([result.requestedState, result.resource.status]).toEqual(["Shutdown", undefined]);
    expect(admit({ ...previous, status: { state: "" } }, { previous })).not.toHaveProperty("requestedState");
    expect(faults({ ...previous, status: { state: "Gone" } }, { previous })).toEqual(["status.state NotSupported"]);
  });
});
