import { expect, test } from "vitest";
import { endpointWithPort } from "../../../protocol/resources/index.js";
import { admitted, faults, problemsOf, resource } from "./samples.js";

const policy = (connectionInfo: object, spec = {}) =>
  resource("multicluster.agones.dev/v1", "GameServerAllocationPolicy", {
    spec: { priority: 1, weight: 100, connectionInfo: { namespace: "default", ...connectionInfo }, ...spec },
  });

test("a policy is kept as Agones' Go client writes it", () => {
  const written = policy({ clusterName: "", secretName: "", serverCa: btoa("-----BEGIN CERTIFICATE-----\n") });
  expect(admitted(written).spec).toEqual(written.spec);
});

test.each([
  ["us.example.com", "us.example.com:443"],
  ["203.0.113.7:8443", "203.0.113.7:8443"],
  ["[2001:db8::1]", "[2001:db8::1]:443"],
  ["https://us.example.com", undefined],
  ["unix:/run/socket", undefined],
  ["us.example.com:70000", undefined],
  ["us.example.com:0", undefined],
])("the endpoint %s is %s", (written, read) => {
  expect(endpointWithPort(written)).toBe(read);
});

test.each([
  [policy({}, { priority: -1 }), "spec.priority Invalid"],
  [policy({}, { weight: undefined }), "spec.weight Required"],
  [policy({ namespace: undefined }), "spec.connectionInfo.namespace Required"],
  [policy({ allocationEndpoints: [] }), "spec.connectionInfo.allocationEndpoints Required"],
  [policy({ allocationEndpoints: ["https://a"] }), "spec.connectionInfo.allocationEndpoints[0] Invalid"],
  [policy({ allocationEndpoints: Array(17).fill("a") }), "spec.connectionInfo.allocationEndpoints TooMany"],
  [policy({ serverCa: "not base64" }), "spec.connectionInfo.serverCa Invalid"],
])("a wrong policy is refused by its field (%#)", (wrong, fault) => {
  expect(faults(wrong)).toEqual([fault]);
});

test("a key or a password in the wrong field is refused, and not repeated", () => {
  const serverCa = btoa("-----BEGIN CERTIFICATE----- -----BEGIN PRIVATE KEY-----");
  const problems = problemsOf(policy({ serverCa, allocationEndpoints: ["me:hunter2@us.example.com"] }));
  expect(problems).toHaveLength(2);
  expect(JSON.stringify(problems)).not.toMatch(new RegExp(`hunter2|${serverCa.slice(0, 20)}`));
});
