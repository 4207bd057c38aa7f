import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { fleetManifest } from "../support/api.js";
import { spawnCommand, type CommandOptions } from "../support/command.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const lacksKubectl = spawnSync("kubectl", ["version", "--client"]).status !== 0;

describe.skipIf(lacksKubectl)("unmodified kubectl (skipped where none is on PATH)", () => {
  const dev = useDev({ runtime: "simulated" });

  function start(command: string, input?: object, options?: CommandOptions) {
    const args = ["--kubeconfig", dev.kubeconfig, "--cache-dir", path.join(dev.dir, "kubectl"), ...command.split(" ")];
    return spawnCommand("kubectl", args, { input: JSON.stringify(input), ...options });
  }

  /** Its output. It must succeed, and warn of nothing. */
  async function kubectl(command: string, input?: object, options?: CommandOptions): Promise<string> {
    const { code, stdout, stderr } = await start(command, input, options).ended;
    expect({ command, code, stderr }).toEqual({ command, code: 0, stderr: "" });
    return stdout.trim();
  }

  async function refusal(command: string, input?: object): Promise<string> {
    const { code, stderr } = await start(command, input).ended;
    expect(code).toBe(1);
    return stderr;
  }

  const fleet = async (name: string) =>
    (await dev.api("GET", `/apis/agones.dev/v1/namespaces/default/fleets/${name}`)).body;
  const words = (table: string) => table.split("\n").map((line) => line.split(/\s+/));

  test("discovers the kinds, and explains their fields", async () => {
    expect(await kubectl("api-resources")).toMatch(/gameserversets +gss,gsset +agones.dev\/v1 +true +GameServerSet/);
    expect(await kubectl("explain fleet.spec.replicas")).toMatch(/FIELD: replicas <integer>[^]*How many servers/);
    expect(await kubectl("explain gs --recursive")).toContain("containerPort");
  });

  test("warns of a field that real hosts refuse, which a simulated one accepts", async () => {
    const manifest = fleetManifest("gpu", 1, { container: { resources: { limits: { "nvidia.com/gpu": 1 } } } });
    const { code, stderr } = await start("apply -f -", manifest).ended;
    expect(code).toBe(0);
    expect(stderr).toMatch(/^Warning: \S+nvidia.com\/gpu is refused by every host that runs games: /);
    await kubectl("wait fleet/gpu --for=jsonpath={.status.readyReplicas}=1 --timeout=60s");
    await kubectl("delete fleet gpu");
  });

  test("applies, waits, lists, scales, describes and deletes a Fleet", async () => {
    expect(await kubectl("apply -f -", fleetManifest("arena", 2))).toBe("fleet.agones.dev/arena created");
    expect(await kubectl("apply -f -", fleetManifest("arena", 2))).toBe("fleet.agones.dev/arena unchanged");
    expect(await kubectl("apply -f -", fleetManifest("arena", 3))).toBe("fleet.agones.dev/arena configured");
    await kubectl("scale fleet arena --current-replicas=3 --replicas=5");
    await kubectl("wait fleet/arena --for=jsonpath={.status.readyReplicas}=5 --timeout=60s");
    expect(words(await kubectl("get flt arena"))).toEqual([
      ["NAME", "SCHEDULING", "DESIRED", "CURRENT", "ALLOCATED", "READY", "AGE"],
      ["arena", "Packed", "5", "5", "0", "5", expect.stringMatching(/^\d+[sm]/)],
    ]);

    const allocation = {
      apiVersion: "allocation.agones.dev/v1",
      kind: "GameServerAllocation",
      spec: { selectors: [{ matchLabels: { "agones.dev/fleet": "arena" } }] },
    };
    const allocated = await kubectl("create -f - -o jsonpath={.status.gameServerName}", allocation);
    expect(await kubectl("get gs --field-selector status.state=Allocated -o name")).toBe(
      `gameserver.agones.dev/${allocated}`,
    );

    const [head, ...rows] = words(
      await kubectl("get gs -l agones.dev/fleet=arena --chunk-size=2 --sort-by=.status.ports[0].port"),
    );
    expect(head).toEqual(["NAME", "STATE", "ADDRESS", "PORT", "NODE", "AGE"]);
    const ports = rows.map((row) => row[3]);
    expect([new Set(ports).size, ports]).toEqual([5, ports.toSorted()]);
    expect(await kubectl("describe fleet arena")).toMatch(/Events:\n[^]*Normal[^]*3 to 5/);

    const { stdout, stderr } = await start("delete fleet arena").ended;
    expect(stdout).toContain('fleet.agones.dev "arena" deleted');
    expect(stderr).toMatch(/^Warning: .*ends 1 match/);
    expect(await refusal("get fleet arena")).toBe(
      'Error from server (NotFound): fleets.agones.dev "arena" not found\n',
    );
  });

  test("labels, annotates, patches, edits and replaces, while get -w follows", async () => {
    await kubectl("create -f -", fleetManifest("edited", 0));
    const watch = start("get fleet edited -w");
    await until(() => watch.output().includes("edited"), "the watch has listed the fleet");
    await kubectl("label fleet edited team=red");
    await kubectl("annotate fleet edited note=hello");
    await kubectl('patch fleet edited --type=merge -p {"spec":{"replicas":1}}');
    await kubectl('patch fleet edited --type=json -p [{"op":"replace","path":"/spec/replicas","value":2}]');
    const editor = path.join(dev.dir, "editor.sh");
    writeFileSync(editor, '#!/bin/sh\nsed "s/Packed/Distributed/" "$1" > "$1.new" && mv "$1.new" "$1"\n', {
      mode: 0o700,
    });
    await kubectl("edit fleet edited", undefined, { env: { KUBE_EDITOR: editor } });
    expect(await fleet("edited")).toMatchObject({
      metadata: { labels: { team: "red" }, annotations: { note: "hello" } },
      spec: { replicas: 2, scheduling: "Distributed" },
    });
    await kubectl("replace -f -", fleetManifest("edited", 4));
    await until(() => /edited +Packed +4/.test(watch.output()), "the watch shows the last change");
    await watch.stop();
    expect(await refusal('patch fleet edited -p {"spec":{"replicas":1}}')).toContain("application/merge-patch+json");
  });

  test("applies a GameServerAllocation that has a name, and gets a server each time", async () => {
    await dev.apply(fleetManifest("named", 2));
    await dev.untilReady("named", 2);
    const spec = { selectors: [{ matchLabels: { "agones.dev/fleet": "named" } }] };
    const kind = { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation" };
    const apply = () =>
      kubectl("apply -f - -o jsonpath={.status.state}", { ...kind, metadata: { name: "example" }, spec });
    expect([await apply(), await apply()]).toEqual(["Allocated", "Allocated"]);
  });

  test("a server-side dry run stores nothing, and a bad manifest is refused by field", async () => {
    expect(await kubectl("apply --dry-run=server -f - -o jsonpath={.spec.scheduling}", fleetManifest("dry", 1))).toBe(
      "Packed",
    );
    expect((await fleet("dry")).code).toBe(404);
    expect(await refusal("apply -f -", fleetManifest("bad", 1, { spec: { replica: 1 } }))).toContain(
      'unknown field "spec.replica"',
    );
    expect(await refusal("apply -f -", fleetManifest("bad", -1))).toMatch(/^The Fleet "bad" is invalid: spec.replicas/);
  });

  test("server-side apply removes what is left out, and conflicts with another manager until forced", async () => {
    const manifest = fleetManifest("owned", 1);
    await kubectl("apply --server-side -f -", { ...manifest, metadata: { name: "owned", labels: { old: "yes" } } });
    await kubectl("label fleet owned theirs=yes");
    await kubectl("apply --server-side -f -", manifest);
    expect((await fleet("owned")).metadata.labels).toEqual({ theirs: "yes" });

    await kubectl("scale fleet owned --replicas=2");
    expect(await refusal("apply --server-side -f -", manifest)).toMatch(
      /conflict with "kubectl" with subresource "scale": .spec.replicas/,
    );
    await kubectl("apply --server-side --force-conflicts -f -", manifest);
    expect((await fleet("owned")).spec.replicas).toBe(1);
  });

  test("an object moves from client-side to server-side apply", async () => {
    await kubectl("apply -f -", fleetManifest("moved", 1, { spec: { paused: true } }));
    await kubectl("apply --server-side -f -", fleetManifest("moved", 2));
    const { spec } = await fleet("moved");
    expect([spec.replicas, spec.paused]).toEqual([2, undefined]);
  });

  test("creates a namespace, a Secret, a ConfigMap and a List, and deletes them with the namespace", async () => {
    await kubectl("create namespace team");
    await kubectl("create secret generic keys -n team --from-literal=token=s3cret");
    await kubectl("create configmap settings -n team --from-literal=map=dunes");
    expect(await kubectl("get secret keys -n team -o jsonpath={.data.token}")).toBe(btoa("s3cret"));
    const settings = (data: object) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "applied" }, data });
    const list = (data: object) => ({
      apiVersion: "v1",
      kind: "List",
      items: [settings(data), fleetManifest("inside", 1, { namespace: "team" })],
    });
    await kubectl("apply -n team -f -", list({ a: "1", b: "2" }));
    await kubectl("apply -n team -f -", list({ b: "3" }));
    expect(await kubectl("get cm -n team -o jsonpath={.items[*].data}")).toBe('{"b":"3"} {"map":"dunes"}');

    await kubectl("delete namespace team");
    const left = await start("get fleets,gss,gs,secrets,cm -n team").ended;
    expect(left).toEqual({ code: 0, stdout: "", stderr: "No resources found in team namespace.\n" });
  });
});
