import { once } from "node:events";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { commandsOf, toYaml, useFolder } from "../support/cli.js";
import { spawnCommand } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ runtime: "simulated" });
const folder = useFolder();
const { succeeds, fails } = commandsOf(dev);
const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const apply = (...documents: object[]) => succeeds("apply -f -", { input: toYaml(...documents) });
const fleetOf = async (name: string) => (await dev.api("GET", `${FLEETS}/${name}`)).body;
const exists = async (name: string) => (await dev.api("GET", `${FLEETS}/${name}`)).status === 200;

async function kubectl(line: string, input?: string): Promise<string> {
  const args = ["--kubeconfig", dev.kubeconfig, "--cache-dir", `${folder.dir}/kubectl`, ...line.split(" ")];
  const { code, stdout, stderr } = await spawnCommand("kubectl", args, { input }).ended;
  if (code !== 0) throw new Error(stderr);
  return stdout;
}
const hasKubectl = await spawnCommand("kubectl", ["version", "--client"]).ended.then(
  () => true,
  () => false,
);

async function readyFleet(name: string, replicas: number, labels = {}) {
  const manifest = fleetManifest(name, replicas);
  await dev.apply({ ...manifest, metadata: { ...manifest.metadata, labels } });
  await until(async () => (await fleetOf(name)).status.phase === "Healthy", `${name} is Healthy`);
  return dev.untilReady(name, replicas);
}

describe("apply", () => {
  test("creates, leaves alone and changes, and removes only what the file dropped", async () => {
    const fleet = fleetManifest("merge", 1, { spec: { scheduling: "Distributed" } });
    fleet.metadata.labels = { kept: "1", dropped: "1" };
    expect(await apply(fleet)).toBe("fleet.agones.dev/merge created\n");
    expect(await apply(fleet)).toBe("fleet.agones.dev/merge unchanged\n");

    await dev.api("PATCH", `${FLEETS}/merge`, { body: { metadata: { labels: { others: "1" } } } });
    delete fleet.metadata.labels.dropped;
    delete fleet.spec.scheduling;
    expect(await apply(fleet)).toBe("fleet.agones.dev/merge configured\n");
    expect(await fleetOf("merge")).toHaveProperty("metadata.labels", { kept: "1", others: "1" });
    expect(await fleetOf("merge")).toHaveProperty("spec.scheduling", "Packed");
  });

  test.skipIf(!hasKubectl)("takes turns with kubectl (needs kubectl)", async () => {
    const fleet = fleetManifest("turns", 0);
    const withLabels = (labels: object) => toYaml({ ...fleet, metadata: { ...fleet.metadata, labels } });
    await kubectl("apply -f -", withLabels({ a: "1", b: "1", c: "1" }));
    await succeeds("apply -f -", { input: withLabels({ a: "1", b: "1" }) });
    expect((await fleetOf("turns")).metadata.labels).toEqual({ a: "1", b: "1" });
    await kubectl("apply -f -", withLabels({ a: "1" }));
    expect((await fleetOf("turns")).metadata.labels).toEqual({ a: "1" });
  });

  test("reports every problem of every file, with line, field and remedy, and changes nothing", async () => {
    folder.write("bad/a-good.yaml", toYaml(fleetManifest("innocent", 1)));
    const wrong = fleetManifest("wrong", -1, { server: { ports: [{ name: "default", containerPort: 75015 }] } });
    const b = folder.write("bad/b.yaml", toYaml(wrong));
    const c = folder.write("bad/c.yml", toYaml(fleetManifest("typo", 1)).replace("replicas", "replica"));
    const lines = (await fails(`apply -f ${folder.dir}/bad`)).trimEnd().split("\n");
    expect(lines).toEqual([
      "error: 3 problems found, so nothing was changed:",
      expect.stringMatching(`^${b}:7: spec.replicas: .*-1.* \\(.+\\)$`),
      expect.stringMatching(`^${b}:12: spec.template.spec.ports\\[0\\].containerPort: .*75015.* \\(.+\\)$`),
      expect.stringMatching(`^${c}:7: spec.replica: .*\\(.*replicas.*\\)$`),
    ]);
    expect(await exists("innocent")).toBe(false);
  });

  test("changes nothing either when only the cluster can see the problem", async () => {
    const server = { ...fleetManifest("solo", 1), kind: "GameServer" };
    server.spec = server.spec.template.spec;
    await apply(server);
    await until(
      async () => (await dev.servers({ state: "Ready" })).some(({ metadata }) => metadata.name === "solo"),
      "solo is Ready",
    );
    expect(await apply(server)).toBe("gameserver.agones.dev/solo unchanged\n");
    server.spec.template.spec.containers[0].image = "game:2";
    const message = await fails("apply -f -", { input: toYaml(fleetManifest("bystander", 1), server) });
    expect(message).toMatch(/nothing was changed:\n<stdin>:\d\d: .*spec.*Fleet/);
    expect(await exists("bystander")).toBe(false);
  });

  test("makes a namespace before what lives in it, and skips what is not ours", async () => {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "eu" } };
    const service = { apiVersion: "v1", kind: "Service", metadata: { name: "front" } };
    const input = toYaml(fleetManifest("far", 0, { namespace: "eu" }), service, namespace);
    expect(await dev.cli(["apply", "-f", "-"], { input })).toEqual({
      code: 0,
      stdout: "namespace/eu created\nfleet.agones.dev/far created\n",
      stderr: expect.stringMatching(/^<stdin>:\d+: skipped Service "front"/),
    });
    expect(await succeeds("get fleets -o name", { env: { STADION_NAMESPACE: "eu" } })).toBe("fleet.agones.dev/far\n");
    expect(await succeeds("get fleets -A")).toMatch(/^NAMESPACE +NAME[^]*^eu +far /m);
    expect(await fails("apply -f - -n us", { input })).toContain('metadata.namespace: "eu" is not "us"');
  });

  test("creates what has a generateName, and allocations, every time", async () => {
    await readyFleet("once", 1);
    const generated = { ...fleetManifest("", 0), metadata: { generateName: "gen-" } };
    const allocation = {
      apiVersion: "allocation.agones.dev/v1",
      kind: "GameServerAllocation",
      spec: { selectors: [{ matchLabels: { "agones.dev/fleet": "once" } }] },
    };
    expect(await apply(generated, allocation)).toMatch(
      /^fleet.agones.dev\/gen-\w{5} created\n.* created: once-\S+ at \S+:\d+\n$/,
    );
    expect(await apply(allocation)).toMatch(/ found no server: .*1 not in state Ready/);
  });

  test("takes back a saved object, however old its version and status", async () => {
    await readyFleet("saved", 1);
    const saved = await succeeds("get fleet saved -o yaml");
    await succeeds("scale fleet saved --replicas 3");
    await dev.untilReady("saved", 3);
    expect(await succeeds("apply -f -", { input: saved })).toBe("fleet.agones.dev/saved configured\n");
    await dev.untilReady("saved", 1);
  });

  test("keeps a secret's values out of its annotation and its description", async () => {
    const secret = (stringData: object) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "keys" },
      stringData,
    });
    await apply(secret({ old: "x", password: "hunter2" }));
    await apply(secret({ password: "hunter2" }));
    const { data, metadata } = (await dev.api("GET", "/api/v1/namespaces/default/secrets/keys")).body;
    const description = await succeeds("describe secret keys");
    expect(data).toEqual({ password: btoa("hunter2") });
    expect(description).toMatch(/password: +7 bytes/);
    expect(JSON.stringify(metadata) + description).not.toMatch(new RegExp(`hunter2|${btoa("hunter2")}`));
  });
});

describe("get", () => {
  test.skipIf(!hasKubectl)("prints what kubectl prints (needs kubectl)", async () => {
    await readyFleet("twin", 2, { suite: "twin" });
    const withoutAges = (text: string) =>
      text
        .replace(/ \d+s +/g, " ")
        .replace(/ \d+s$/gm, "")
        .replace(/ +/g, " ");
    for (const line of [
      "get fleet twin -o json",
      "get gs -l agones.dev/fleet=twin -o json",
      "get fleet twin -o name",
    ]) {
      expect(await succeeds(line)).toBe(await kubectl(line));
    }
    expect(parse(await succeeds("get fleet twin -o yaml"))).toEqual(parse(await kubectl("get fleet twin -o yaml")));
    for (const line of ["get gs,gss -l agones.dev/fleet=twin -o wide --show-labels", "get fleets -A -l suite=twin"]) {
      expect(withoutAges(await succeeds(line))).toBe(withoutAges(await kubectl(line)));
    }
  });

  test("has Agones' columns, and says when there is nothing", async () => {
    await readyFleet("table", 2);
    expect(await succeeds("get flt table")).toMatch(
      /^NAME {4}SCHEDULING {3}DESIRED {3}CURRENT {3}ALLOCATED {3}READY {3}AGE\ntable {3}Packed +2 +2 +0 +2 +\d+\w+\n$/,
    );
    expect(await dev.cli(["get", "gs", "-l", "no=ne"])).toEqual({
      code: 0,
      stdout: "",
      stderr: "No resources found in default namespace.\n",
    });
    expect(await fails("get fleet missing")).toBe('error: fleets.agones.dev "missing" not found\n');
    expect(await succeeds("get hosts,shards")).toMatch(/^host.stadion.dev\/\S+ +Ready[^]*^shard.stadion.dev\/0 /m);
  });

  test("-w prints each change, and ends quietly when its reader leaves", async () => {
    await readyFleet("watched", 2);
    const watching = dev.spawnCli(["get", "gs", "-l", "agones.dev/fleet=watched", "-w"]);
    await until(() => watching.output().includes("Ready"), "the list is printed");
    const { gameServerName } = await dev.allocate("watched");
    await until(() => new RegExp(`${gameServerName} +Allocated`).test(watching.output()), "the change is printed");
    await once(watching.child.stdout!.destroy(), "close");
    await dev.allocate("watched");
    expect(await watching.ended).toMatchObject({ code: 0, stderr: "" });
  });
});

test("describe and events show users' text, and a terminal obeys none of it", async () => {
  const fleet = fleetManifest("shown", 1);
  fleet.metadata.annotations = { note: "a\x1b]0;title\x07b\u009b2J\r\nKind: Forged" };
  await dev.apply(fleet);
  await dev.untilReady("shown", 1);
  expect(await succeeds("scale fleet/shown --replicas 2")).toBe("fleet.agones.dev/shown scaled\n");
  await dev.untilReady("shown", 2);

  const description = await succeeds("describe fleet shown");
  expect(description).toMatch(/^Name: +shown\nNamespace: +default\nLabels: +<none>\n/);
  expect(description).toContain("note: a]0;titleb2J Kind: Forged\n");
  expect(description).toMatch(
    /^Events:\n {2}Type +Reason +Age +From +Message\n[^]*ScalingGameServerSet.*from 1 to 2$/m,
  );
  expect(await succeeds("events fleet shown")).toMatch(/CreatingGameServerSet +Fleet\/shown[^]*from 1 to 2/);
  for (const format of ["json", "yaml"]) {
    const text = await succeeds(`get fleet shown -o ${format}`);
    expect(text).not.toMatch(/[^\n\P{Cc}]/u);
    expect(parse(text).metadata.annotations.note).toBe(fleet.metadata.annotations.note);
  }
});

test("allocate repeats its answer for one request id, fails with the reason, and can wait", async () => {
  await readyFleet("taken", 1);
  const { status } = JSON.parse(await succeeds("allocate taken --request-id m1-é語 --label map=dust -o json"));
  expect(status).toMatchObject({ state: "Allocated", metadata: { labels: { map: "dust" } } });
  expect(await dev.allocate("taken", { requestId: "m1-é語" })).toMatchObject({ gameServerName: status.gameServerName });
  expect(await succeeds("allocate taken --request-id m1-é語")).toMatch(
    new RegExp(
      `^NAME +STATE +ADDRESS +PORT +NODE\n${status.gameServerName} +Allocated +${status.address} +${status.ports[0].port} `,
    ),
  );
  expect(await fails("allocate taken")).toMatch(/^error: no server was allocated: .*1 not in state Ready.*\n$/);

  const waiting = dev.spawnCli(["allocate", "taken", "--wait", "60"]);
  await until(() => waiting.output().includes("Waiting"), "it says that it waits");
  await dev.api("PATCH", `${FLEETS}/taken`, { body: { spec: { replicas: 2 } } });
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Allocated") });
});

describe("delete", () => {
  test("refuses a fleet with a match, and its whole file; --drain waits for the match", async () => {
    const autoscaler = {
      apiVersion: "autoscaling.agones.dev/v1",
      kind: "FleetAutoscaler",
      metadata: { name: "busy" },
      spec: { fleetName: "busy", policy: { type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 2 } } },
    };
    const file = folder.write("busy.yaml", toYaml(autoscaler, fleetManifest("busy", 1)));
    await succeeds(`apply -f ${file}`);
    const { gameServerName } = await dev.allocate("busy", { waitSeconds: 30 });
    expect(await fails(`delete -f ${file}`)).toMatch(/^error: fleet busy has 1 match in play.*--drain.*--force.*\n$/);
    expect(await succeeds("get fleet/busy fas/busy -o name")).toMatch(/^fleet.*\nfleetautoscaler.*\n$/);

    const deleting = dev.spawnCli(["delete", "-f", file, "--drain"]);
    await until(() => deleting.output().includes("waiting for 1 match to finish"), "it shows what it waits for");
    await until(async () => (await dev.servers({ fleet: "busy" })).length === 1, "only the match is left");
    expect(await succeeds("why fleet busy")).toContain("1 match has yet to finish");
    await succeeds(`delete gs ${gameServerName}`);
    expect(await deleting.ended).toMatchObject({
      code: 0,
      stdout: "fleet.agones.dev/busy deleted\nfleetautoscaler.autoscaling.agones.dev/busy deleted\n",
    });
    expect(await exists("busy")).toBe(false);
  });

  test("--force ends matches, also those of a drain that ran out of time", async () => {
    await readyFleet("forced", 2);
    await dev.allocate("forced");
    expect(await fails("delete fleet forced --drain --timeout 1s")).toContain("still being deleted after 1s");
    expect(await succeeds("delete fleet forced --force")).toBe("fleet.agones.dev/forced deleted\n");
    expect(await dev.servers({ fleet: "forced" })).toEqual([]);
    expect(await fails("delete fleet forced")).toContain("not found");
    expect(await succeeds("delete fleet forced --ignore-not-found")).toBe("");
  });

  test("a missing or empty name deletes nothing", async () => {
    await readyFleet("spared", 0);
    expect(await fails("delete fleet")).toContain("say which fleets");
    expect(await fails("delete fleet ")).toContain('"" is not a name');
    expect(await exists("spared")).toBe(true);
  });
});

test("a wrong credential, authority or port gets one clear message", async () => {
  const failsWith = (change: (config: any) => void) => {
    const config = parse(readFileSync(dev.kubeconfig, "utf8"));
    change(config);
    return fails(`get fleets --kubeconfig ${folder.write("changed", toYaml(config))}`);
  };
  expect(await failsWith(({ users }) => (users[0].user.token = "wrong"))).toMatch(
    /^error: .* refused the credential in .*\n$/,
  );
  expect(await failsWith(({ clusters }) => delete clusters[0].cluster["certificate-authority-data"])).toMatch(
    /^error: cannot reach .*its certificate is not one that .*\n$/,
  );
  expect(
    await failsWith(({ clusters }) => (clusters[0].cluster.server = dev.endpoints.http.replace("http", "https"))),
  ).toMatch(/^error: cannot reach .*does not speak TLS.*\n$/);
});

test("a watch goes on when its gateway is killed and comes back", async () => {
  await readyFleet("lasting", 1);
  const watching = dev.spawnCli(["get", "fleet", "lasting", "-w"]);
  await until(() => watching.output().includes("Packed"), "the fleet is printed");
  await dev.kill("dev");
  await until(() => watching.output().includes("Warning: cannot reach"), "it says that it is cut off");
  await dev.start();
  await dev.api("PATCH", `${FLEETS}/lasting`, { body: { spec: { replicas: 7 } } });
  await until(() => /lasting +Packed +7 /.test(watching.output()) || watching.hasEnded(), "the change is printed");
  expect((await watching.stop()).stdout).toMatch(/lasting +Packed +7 /);
});
