import { expect, test } from "vitest";
import { podSpecSchema, templateIdentity } from "../../../protocol/resources/index.js";
import { POD_SUPPORT } from "../../../protocol/resources/pod-support.js";
import { findingsOn, refusalOfFields, templateWarnings } from "../../../protocol/resources/pod-verdicts.js";
import { schemaTree, type SchemaNode } from "../../../protocol/resources/schema-tree.js";
import { fleetManifest } from "../../support/api.js";
import { specWith } from "../../support/lone-host.js";

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

function verdicts(runtime: string, container: object, pod: object = {}): string[] {
  return findingsOn(specWith(container, pod), { runtime }).map(
    ({ field, verdict }) => `${field.replace("spec.template.spec.", "")} ${verdict}`,
  );
}

test("every field of a Pod has a verdict", () => {
  const rows = Object.keys(POD_SUPPORT);
  function withoutVerdict(row: string, node: SchemaNode): string[] {
    if (/^pod\.(initC|c)ontainers\[]$/.test(row)) return withoutVerdict("container", node);
    if (rows.includes(row) || rows.includes(row.replace(/[^.]+$/, "*"))) return [];
    if (node.shape === "list") return withoutVerdict(`${row}[]`, node.item);
    if (node.shape === "map") return rows.includes(`${row}.*`) ? [] : [row];
    if (node.shape === "scalar") return [row];
    return Object.entries(node.members).flatMap(([key, member]) => withoutVerdict(`${row}.${key}`, member));
  }
  expect(withoutVerdict("pod", schemaTree(podSpecSchema))).toEqual([]);
});

test.each([
  [{ runtimeClassName: "gvisor" }, "runtimeClassName refused"],
  [{ schedulerName: "mine" }, "schedulerName refused"],
  [{ schedulingGates: [{ name: "a" }] }, "schedulingGates refused"],
  [{ hostUsers: false }, "hostUsers refused"],
  [{ activeDeadlineSeconds: 60 }, "activeDeadlineSeconds refused"],
  [{ affinity: { podAffinity: { [REQUIRED]: [{ topologyKey: "a" }] } } }, `affinity.podAffinity.${REQUIRED} refused`],
  [{ topologySpreadConstraints: [{ whenUnsatisfiable: "DoNotSchedule" }] }, "topologySpreadConstraints[0] refused"],
  [{ topologySpreadConstraints: [{ whenUnsatisfiable: "ScheduleAnyway" }] }, "topologySpreadConstraints[0] ignored"],
  [{ tolerations: [{ key: "a" }] }, "tolerations ignored"],
])("%j: %s", (pod, verdict) => {
  for (const runtime of ["process", "container"]) expect(verdicts(runtime, {}, pod)).toEqual([verdict]);
});

test.each([
  [{ tcpSocket: { port: 80, host: "example.com" } }, "remove host"],
  [{ tcpSocket: { port: 70_000 } }, "names no port"],
  [{ httpGet: {} }, "names no port"],
  [{ httpGet: { port: 80, scheme: "FTP" } }, "HTTP or HTTPS"],
  [{ httpGet: { port: 80, httpHeaders: [{ name: "A", value: "b\r\nC: d" }] } }, "cannot be sent"],
  [{ exec: {} }, "no command"],
  [{ exec: { command: ["true"] }, grpc: { port: 80 } }, "exactly one check"],
  [{ periodSeconds: 1 }, "exactly one check"],
  [{ exec: { command: ["true"] }, periodSeconds: -1 }, "negative"],
])("the probe %j is refused", (livenessProbe, words) => {
  expect(refusalOfFields(specWith({ livenessProbe }), { runtime: "process" })?.message).toContain(words);
});

test.each(["512m", "512", 512])("%j of memory, where 512Mi was meant, does not pass unremarked", (memory) => {
  const [limits, requests] = [{ resources: { limits: { memory } } }, { resources: { requests: { memory } } }];
  expect(verdicts("container", limits, requests)).toEqual([
    "resources.requests.memory limited",
    "containers[0].resources.limits.memory refused",
  ]);
  expect(refusalOfFields(specWith({}, limits), { runtime: "process" })?.message).toContain("write a unit such as Mi");
});

test("a probe's zeros, which Go clients drop, make no revision", () => {
  const identity = (own: object) =>
    templateIdentity({ spec: specWith({ livenessProbe: { tcpSocket: { port: 80 }, ...own } }) });
  expect(identity({ initialDelaySeconds: 0 })).toBe(identity({}));
  expect(identity({ initialDelaySeconds: 1 })).not.toBe(identity({}));
});

test("what a Go client or a Kubernetes cluster fills in asks for nothing", () => {
  const pod = { schedulerName: "default-scheduler", securityContext: {}, runtimeClassName: "", hostUsers: true };
  const container = { resources: { limits: { "nvidia.com/gpu": "0" } }, ports: [{ containerPort: 1, hostPort: 0 }] };
  expect(verdicts("container", container, { ...pod, schedulingGates: [], hostNetwork: false })).toEqual([]);
});

test("a verdict may depend on the runtime", () => {
  const container = { resources: { limits: { cpu: "1" } } };
  expect(verdicts("process", container, { hostPID: true })).toEqual(["containers[0].resources.limits.cpu limited"]);
  expect(verdicts("container", container, { hostPID: true })).toEqual(["hostPID limited"]);
});

test("a refusal names a few fields, and a host that states no abilities has none", () => {
  const limits = Object.fromEntries(["a", "b", "c", "d\n", "constructor"].map((name) => [name, "1"]));
  const spec = specWith({ resources: { limits } });
  expect(refusalOfFields(spec, { runtime: "process" })?.message).toMatch(/limits\.a: hosts do not .*\. and 2 more$/);
  expect(refusalOfFields(spec, undefined)).toBeUndefined();
});

test("a write is warned of each refusal, and once of what is ignored", () => {
  const fleet = fleetManifest("a", 1, { container: { tty: true, restartPolicy: "Always" } });
  const refusal = expect.stringMatching(/^spec\.template\.spec\.\S+restartPolicy is refused by every host/);
  expect(templateWarnings(fleet, undefined)).toEqual([refusal, expect.stringMatching(/here: containers\[0]\.tty$/)]);
  expect(templateWarnings(fleet, fleet)).toEqual([refusal]);
});
