import { expect, test } from "vitest";
import { applyMergePatch } from "../../../protocol/resources/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import { admitted, faults, resource } from "./samples.js";

const SPEC = { maxHosts: 20, host: { cpu: 8, memory: "32Gi" }, provider: { local: {} } };
const pool = (patch: object = {}) =>
  resource("stadion.dev/v1alpha1", "HostPool", { spec: applyMergePatch(SPEC, patch) });
const from = (provider: object) => pool({ provider: { local: null, ...provider } });
const EC2 = { region: "eu-west-1", launchTemplate: { name: "games" }, startScript: "systemctl start stadion-agent" };

test("a pool's defaults keep no machine that is not needed", () => {
  expect(admitted(pool()).spec).toMatchObject({
    minHosts: 0,
    headroom: 0,
    scaleDownDelaySeconds: 600,
    provider: { local: {} },
  });
});

test.each<[object, string[]]>([
  [pool({ headroom: "20%" }), []],
  [pool({ headroom: "20" }), ["spec.headroom Invalid"]],
  [pool({ headroom: -1 }), ["spec.headroom Invalid"]],
  [pool({ maxHosts: null }), ["spec.maxHosts Required"]],
  [pool({ minHosts: 21 }), ["spec.minHosts Invalid"]],
  [pool({ host: null }), ["spec.host Required"]],
  [pool({ host: { cpu: 0, memory: 32 } }), ["spec.host.cpu Invalid", "spec.host.memory Invalid"]],
  [pool({ host: { labels: { "stadion.dev/pool": "other" } } }), ["spec.host.labels[stadion.dev/pool] Forbidden"]],
  [pool({ host: { labels: { tier: "a\nSTADION_NAME=b" } } }), ["spec.host.labels Invalid"]],
  [pool({ provider: null }), ["spec.provider Required"]],
  [from({}), ["spec.provider Required"]],
  [pool({ provider: { ec2: EC2 } }), ["spec.provider Forbidden"]],
  [from({ webhook: {} }), ["spec.provider.webhook.url Required"]],
  [from({ webhook: { url: "http://127.0.0.1:8000/machines" } }), []],
  [from({ webhook: { url: "http://machines.example" } }), ["spec.provider.webhook.url Invalid"]],
  [from({ webhook: { url: "machines.example" } }), ["spec.provider.webhook.url Invalid"]],
  [from({ ec2: EC2 }), []],
  [from({ ec2: { ...EC2, launchTemplate: null, imageId: "ami-1" } }), ["spec.provider.ec2.instanceType Required"]],
  [resource("stadion.dev/v1alpha1", "HostPool", {}), ["spec Required"]],
])("%j has the problems %j", (object, expected) => {
  expect(faults(object)).toEqual(expected);
});

test("an edit cannot make a pool lose sight of its machines", () => {
  const previous = admitted(from({ ec2: EC2 }));
  expect(faults(pool(), { previous })).toEqual(["spec.provider Invalid"]);
  expect(faults(from({ ec2: { ...EC2, region: "us-east-1" } }), { previous })).toEqual([
    "spec.provider.ec2.region Invalid",
  ]);
});

test("a viewer is not shown the start script", () => {
  expect(JSON.stringify(withoutSecrets(admitted(from({ ec2: EC2 }))))).not.toContain("systemctl");
});
