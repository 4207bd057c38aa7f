import { describe, expect, onTestFinished, test } from "vitest";
import { fleetManifest } from "../support/api.js";
import { commandsOf, toYaml, useFolder } from "../support/cli.js";
import { reservePortRange } from "../support/ports.js";
import { PUPPET } from "../support/puppet.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const HOSTS = "/apis/stadion.dev/v1alpha1/hosts";
const folder = useFolder();

function fleetWith(name: string, replicas: number, pod: object, container: object = {}): any {
  const fleet = fleetManifest(name, replicas, { container: { command: PUPPET, ...container } });
  Object.assign(fleet.spec.template.spec.template.spec, pod);
  return fleet;
}

describe("on hosts that run games", () => {
  const dev = useDev({ hosts: 2, ports: 40, args: ["--label", "region=eu"] });
  const { succeeds } = commandsOf(dev);
  const apply = (fleet: object) => dev.cli(["apply", "-f", folder.write("fleet.yaml", toYaml(fleet))]);
  const ready = (name: string, count: number) =>
    until(async () => (await dev.api("GET", `${FLEETS}/${name}`)).body.status.readyReplicas === count, "it is Ready");

  test("a field that cannot be honoured is warned of, and refused with its remedy, while a match plays on", async () => {
    await dev.apply(fleetWith("boxed", 1, {}));
    await ready("boxed", 1);
    const { gameServerName } = await dev.allocate("boxed");

    const { code, stderr } = await apply(fleetWith("boxed", 2, { runtimeClassName: "gvisor" }));
    expect(code).toBe(0);
    expect(stderr).toMatch(/^Warning: \S+\.runtimeClassName is refused by every host that runs games: .*remove it/);
    expect(await succeeds(`validate -f ${folder.dir}/fleet.yaml`)).toMatch(/yaml:\d+: \S+runtimeClassName is refused/);
    await dev.untilCause(`${FLEETS}/boxed`, "FieldRefused", /2 refusing it \(\S+runtimeClassName: .*remove/);
    expect(await dev.servers({ state: "Allocated" })).toMatchObject([{ metadata: { name: gameServerName } }]);
  });

  test("nodeAffinity places by a host's one set of labels, which users and its agent share", async () => {
    const label = (labels: object) => dev.api("PATCH", `${HOSTS}/host-1`, { body: { metadata: { labels } } });
    const matchExpressions = [
      { key: "region", operator: "In", values: ["eu"] },
      { key: "tier", operator: "Exists" },
    ];
    const required = { nodeSelectorTerms: [{ matchExpressions }] };
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
    expect((await apply(fleetWith("ranked", 1, { affinity }))).stderr).toBe("");
    const mismatch = /2 outside its nodeAffinity \(region In \[eu\] and tier Exists\)/;
    await dev.untilCause(`${FLEETS}/ranked`, "NoMatchingLabel", mismatch);

    expect((await label({ tier: "ranked" })).status).toBe(200);
    await ready("ranked", 1);
    expect((await dev.allocate("ranked")).nodeName).toBe("host-1");
    expect(await succeeds("get hosts -l region=eu -o name")).toMatch(/host-0\n.*host-1\n$/);
    expect(await succeeds("get hosts -l region=eu,tier=ranked -o name")).toMatch(/^\S+host-1\n$/);
    expect((await label({ region: null })).body.message).toContain("region comes from the host's agent");
  });

  test("a game that listens on its containerPort is never Ready, and why gives the remedy", async () => {
    const ports = await reservePortRange(1);
    onTestFinished(ports.release);
    const fleet = fleetWith("deaf", 1, {}, { command: ["env", `PORT=${ports.from}`, ...PUPPET] });
    fleet.spec.template.spec.ports[0].containerPort = ports.from;
    await dev.apply(fleet);
    await dev.untilCause(`${FLEETS}/deaf`, "WrongPort", /listens on its containerPort .*\$\(PORT\)/);
    expect((await dev.allocate("deaf")).state).toBe("UnAllocated");
    expect(await succeeds("events")).not.toMatch(/deaf.*Ready for a match/);
  });
});
