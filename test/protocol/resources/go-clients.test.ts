/** What Agones' Go types make of an object since 1.57, when they stopped writing `creationTimestamp: null`. */
import { expect, test } from "vitest";
import { admit } from "../../../protocol/resources/index.js";
import { fleet, serverSpec } from "./samples.js";

const metadata = { name: "arena", resourceVersion: "7" };
const lifetime = { allocatedSeconds: 600 };
const counts = { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0 };

function stored(manifest: object, status: object, previous?: object): any {
  const admission = admit({ ...manifest, metadata }, { previous });
  if (!admission.ok) throw new Error(JSON.stringify(admission.problems));
  return { ...admission.resource, status };
}

function serverThroughGo({ lifetime: _lost, probe: _probe, onAllocate: _hook, template, ...spec }: any): object {
  const containers = template.spec.containers.map((each: object) => ({ resources: {}, ...each }));
  return { ...spec, template: { metadata: {}, spec: { ...template.spec, containers } } };
}

test("a Fleet that a Go client scales keeps its release settings, and one that is edited loses them", () => {
  const strategy = { type: "Canary", canary: { steps: [{ setWeight: 10 }] } };
  const before = stored(fleet({ strategy, paused: true }, { lifetime }), { ...counts, phase: "Paused" });
  const template = { metadata: {}, spec: serverThroughGo(before.spec.template.spec) };
  const fromGo = { ...before, spec: { replicas: 9, strategy: { type: "Canary" }, template } };
  const { spec } = stored({ ...fromGo, status: { ...counts, allocations: 0 } }, {}, before);
  expect(spec).toMatchObject({ replicas: 9, strategy, paused: true, template: { spec: { lifetime } } });

  const edited = stored({ ...fromGo, spec: { ...fromGo.spec, strategy } }, {}, before).spec;
  expect([edited.paused, edited.template.spec.lifetime]).toEqual([undefined, undefined]);
});

test("a Go client can label a server that has Stadion's fields", () => {
  const server = { apiVersion: "agones.dev/v1", kind: "GameServer", spec: { ...serverSpec(), lifetime } };
  const before = stored(server, { state: "Ready" });
  expect(stored({ ...before, spec: serverThroughGo(before.spec) }, {}, before).spec.lifetime).toEqual(lifetime);
});

test("a Fleet keeps its probe and its onAllocate through a Go client", () => {
  const noSdk = { probe: { tcp: {} }, onAllocate: { command: ["./load"] } };
  const before = stored(fleet({}, noSdk), { ...counts, phase: "Healthy" });
  const template = { metadata: {}, spec: serverThroughGo(before.spec.template.spec) };
  const { spec } = stored({ ...before, spec: { ...before.spec, replicas: 9, template }, status: counts }, {}, before);
  expect(spec.template.spec).toMatchObject(noSdk);
});

test("an autoscaler keeps its scale-down delay through a Go client, and not through an edit", () => {
  const spec = { fleetName: "arena", policy: { type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 5 } } };
  const autoscaler = { apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler" };
  const status = { ableToScale: true, reason: "KeepingBuffer" };
  const before = stored({ ...autoscaler, spec: { ...spec, scaleDownDelaySeconds: 60 } }, status);
  const delayAfter = (sent: object) => stored({ ...before, spec, status: sent }, {}, before).spec.scaleDownDelaySeconds;
  expect([delayAfter({ ableToScale: true }), delayAfter(status)]).toEqual([60, undefined]);
});

test("the Pod fields of Kubernetes 1.35 are known", () => {
  const { template, ...server } = serverSpec();
  const podCertificate = { signerName: "example.com/a", keyType: "ED25519", userAnnotations: { a: "b" } };
  const volumes = [{ name: "keys", projected: { sources: [{ podCertificate }] } }];
  const pod = { ...template.spec, volumes, workloadRef: { name: "gang", podGroup: "all" } };
  expect(admit(fleet({}, { ...server, template: { spec: pod } }))).toMatchObject({ ok: true });
});
