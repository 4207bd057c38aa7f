import { describe, expect, test } from "vitest";
import { fleetManifest } from "../support/api.js";
import { commandsOf, toYaml, useFolder } from "../support/cli.js";
import { PUPPET } from "../support/puppet.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const folder = useFolder();

function fleetWith(name: string, replicas: number, pod: object, container: object = {}): any {
  const fleet = fleetManifest(name, replicas, { container: { command: PUPPET, ...container } });
  Object.assign(fleet.spec.template.spec.template.spec, pod);
  return fleet;
}

describe("on hosts that run games", () => {
  const dev = useDev({ hosts: 2, ports: 40 });
  const { succeeds } = commandsOf(dev);
  const apply = (fleet: object) => dev.cli(["apply", "-f", folder.write("fleet.yaml", toYaml(fleet))]);
  const ready = (name: string, count: number) =>
    until(async () => (await dev.api("GET", `${FLEETS}/${name}`)).body.status.readyReplicas === count, "it is Ready");
  const why = (what: string, code: string) =>
    until(async () => {
      const { causes } = JSON.parse(await succeeds(`why ${what} -o json`));
      return causes.find((cause: any) => cause.code === code);
    }, `why ${what} says ${code}`);

  test("a field that cannot be honoured is warned of, and refused with its remedy, while a match plays on", async () => {
    await apply(fleetWith("boxed", 1, {}));
    await ready("boxed", 1);
    const { gameServerName } = await dev.allocate("boxed");

    const { code, stderr } = await apply(fleetWith("boxed", 2, { runtimeClassName: "gvisor" }));
    expect(code).toBe(0);
    expect(stderr).toMatch(/^Warning: \S+\.runtimeClassName is refused by every host that runs games: .*remove it/);
    expect(await succeeds(`validate -f ${folder.dir}/fleet.yaml`)).toMatch(/yaml:\d+: \S+runtimeClassName is refused/);
    expect((await why("fleet boxed", "FieldRefused")).message).toMatch(/2 refusing it \(\S+runtimeClassName: .*remove/);
    expect(await succeeds(`get gs ${gameServerName}`)).toContain("Allocated");
  });
});
