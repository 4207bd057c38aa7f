import { chmodSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";
import { commandsOf, toYaml, useFolder } from "../support/cli.js";
import { CLI, isOnPath, spawnCommand } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { serveWeb } from "../support/web-server.js";

const dev = useDev({ runtime: "simulated", hosts: 2 });
const { succeeds, fails } = commandsOf(dev);
const { dir, write } = useFolder();
const FLEETS = "/apis/agones.dev/v1/namespaces/default/fleets";
const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";

const gated = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false, scaleDownDelaySeconds: 0 } } };
const release = (name: string, build: number, spec: object = gated) =>
  fleetManifest(name, 3, { container: { image: `game:${build}` }, spec });
const revisionOf = ({ metadata }: any) => Number(metadata.labels["stadion.dev/revision"]);

test("a blue-green release, from the dry run to promotion", async () => {
  await dev.apply(release("arena", 1));
  expect(await succeeds("rollout status arena")).toMatch(/Healthy: revision 1 takes all new matches\n$/);
  expect(await fails("rollout promote arena")).toMatch(/^error: .*release.*\n$/);
  await dev.allocate("arena");
  await until(
    async () => (await dev.api("GET", `${FLEETS}/arena`)).body.status.allocatedReplicas,
    "the match is counted",
  );

  expect(await succeeds("apply -f - --dry-run", { input: toYaml(release("arena", 2)) })).toMatch(
    /^fleet.agones.dev\/arena configured \(dry run\)\n.*[Rr]evision 2[^]*2 servers start[^]*2 .*stop[^]*1 match/,
  );
  const history = await succeeds("rollout history arena");
  expect(history).toMatch(/^1 +active +2 +1 /m);
  expect(history).not.toMatch(/^2 /m);

  await dev.apply(release("arena", 2));
  expect(await succeeds("rollout status arena --until-paused")).toMatch(/Paused: BlueGreenPause\n$/);
  expect(await dev.cli(["rollout", "status", "arena", "--timeout", "1s"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("still Paused after 1s"),
  });
  expect(await succeeds("rollout status arena --revision 1")).toContain("Revision 1 has shipped");
  expect(await fails("rollout status arena --revision 3")).toContain("no revision 3");
  expect(await fails("rollout promote arena --expect-revision 1")).toContain("status.currentRevision is 2");
  const stale = { verb: "promote", expect: { revision: 2, state: "Previewing" } };
  expect((await dev.api("POST", `${FLEETS}/arena/rollout`, { body: stale })).status).toBe(409);
  expect(await succeeds("why fleet arena")).toMatch(/revision 2 waits for promotion[^]*stadion rollout promote arena/);
  expect(await succeeds("describe fleet arena")).toMatch(/^Why:\n.*waits for promotion/m);
  expect(await fails("rollout resume arena")).toContain("stadion rollout promote");
  expect(revisionOf(JSON.parse(await succeeds("allocate arena --preview -o json")).status)).toBe(2);

  const following = dev.spawnCli(["rollout", "status", "fleet/arena"]);
  await until(() => following.output().includes("Paused"), "status waits");
  expect(await succeeds("rollout promote arena")).toBe("fleet.agones.dev/arena promoted\n");
  expect(await following.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/Healthy: revision 2.*\n$/) });
  expect(revisionOf(await dev.allocate("arena"))).toBe(2);
});

test("abort, retry, promote --full and undo", async () => {
  await dev.apply(release("brake", 1));
  await succeeds("rollout status brake");
  await dev.apply(release("brake", 2));
  expect(await succeeds("rollout abort brake")).toContain("aborted: revision 1 takes new matches");
  expect(await fails("rollout status brake")).toContain("Degraded");
  expect(await succeeds("why fleet brake")).toMatch(/revision 2 was aborted[^]*rollout retry brake/);

  await succeeds("rollout retry brake");
  await succeeds("rollout promote brake --full");
  expect(await succeeds("rollout status brake")).toContain("Healthy: revision 2");
  expect(await fails("rollout undo brake --to-revision 9")).toContain("9");
  expect(await succeeds("rollout undo brake --now")).toContain("revision 1 (game:1), which now runs as revision 3");
  const fleet = JSON.parse(await succeeds("rollout status brake -o json"));
  expect(fleet.spec.template.spec.template.spec.containers[0].image).toBe("game:1");
  const { revisions } = JSON.parse(await succeeds("rollout history brake -o json"));
  expect(revisions.map(({ revision }: any) => revision).sort()).toEqual([2, 3]);
});

test("status fails for a revision that is undone while it waits", async () => {
  await dev.apply(release("brake", 3));
  const following = dev.spawnCli(["rollout", "status", "brake"]);
  await until(() => following.output().includes("Paused"), "status waits");
  await succeeds("rollout undo brake");
  expect(await following.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("replaced by revision 5") });
});

test("status waits for an autoscaler to size a new fleet, and then for its servers", async () => {
  const fleet = release("sized", 1);
  delete fleet.spec.replicas;
  fleet.spec.template.spec.template.spec.nodeSelector = { region: "moon" };
  let decide = (): void => {};
  const decided = new Promise<void>((resolve) => (decide = resolve));
  const url = await serveWeb(
    (response) => void decided.then(() => response.end('{"response":{"scale":true,"replicas":2}}')),
  );
  const sync = { type: "FixedInterval", fixedInterval: { seconds: 1 } };
  const spec = { fleetName: "sized", sync, policy: { type: "Webhook", webhook: { url } } };
  await dev.apply({
    apiVersion: "autoscaling.agones.dev/v1",
    kind: "FleetAutoscaler",
    metadata: { name: "sized" },
    spec,
  });
  await dev.apply(fleet);
  const following = dev.spawnCli(["rollout", "status", "sized"]);
  await until(() => following.output().includes("waiting for FleetAutoscaler sized"), "status waits for the size");
  decide();
  await until(() => following.output().includes("Progressing: waiting for servers"), "status waits for servers");
  await succeeds("delete fleet sized");
  expect((await following.ended).code).toBe(1);
});

test("status waits until a server has tried a build that older matches leave no room for", async () => {
  const build = (image: string) =>
    dev.apply(fleetManifest("full", 1, { container: { image }, spec: { strategy: { type: "Recreate" } } }));
  await build("game:1");
  const { gameServerName } = await dev.allocate("full", { waitSeconds: 50 });
  await build("game:2");
  const following = dev.spawnCli(["rollout", "status", "full"]);
  await until(() => following.output().includes("so that a server can try revision 2"), "status waits for room");
  await dev.api("DELETE", `${SERVERS}/${gameServerName}`);
  expect((await following.ended).code).toBe(0);

  // Revision 1 has run before, so its return waits for no match.
  await dev.allocate("full");
  await succeeds("rollout undo full");
  expect(await succeeds("rollout status full")).toContain("Healthy: revision 3");
  await succeeds("delete fleet full --force");
});

test.skipIf(!isOnPath("jq"))("the manual's CI job ships a build, and leaves no preview match (needs jq)", async () => {
  const manual = readFileSync(path.join(packageRoot, "docs/cli.md"), "utf8");
  const recipe = /```sh\n(set -e[^`]*)```/.exec(manual)![1]!.replaceAll("arena", "ci");
  async function job(build: number, smokeTest: string): Promise<number | null> {
    write("fleet.yaml", toYaml(release("ci", build)));
    chmodSync(write("smoke-test", `#!/bin/sh\n${smokeTest}\n`), 0o755);
    const script = `stadion() { "${process.execPath}" "${CLI}" "$@"; }\n${recipe}`;
    return (await spawnCommand("sh", ["-c", script], { cwd: dir, env: { STADION_KUBECONFIG: dev.kubeconfig } }).ended)
      .code;
  }
  expect([await job(1, "false"), await job(2, "false"), await job(3, "true")]).toEqual([0, 1, 0]);
  expect((await dev.api("GET", `${FLEETS}/ci`)).body.status).toMatchObject({ stableRevision: 3, allocatedReplicas: 0 });
  await succeeds("delete fleet ci");
});

test("pause holds a rolling update until resume, and restart replaces free servers only", async () => {
  await dev.apply(release("roll", 1, {}));
  await succeeds("rollout status roll");
  await succeeds("rollout pause roll");
  expect(await fails("rollout pause roll")).toContain("already paused");
  await dev.apply(release("roll", 2, { paused: true }));
  expect(await succeeds("why fleet roll")).toMatch(/spec.paused[^]*rollout resume roll/);
  await succeeds("rollout resume roll");
  expect(await succeeds("rollout status roll")).toContain("Healthy: revision 2");

  await until(async () => (await dev.servers({ fleet: "roll" })).length === 3, "the old servers are gone");
  const { gameServerName } = await dev.allocate("roll");
  const names = async () => (await dev.servers({ fleet: "roll" })).map(({ metadata }) => metadata.name);
  const before = await names();
  await succeeds("rollout restart roll");
  await succeeds("rollout status roll");
  const ready = (await dev.servers({ fleet: "roll", state: "Ready" })).map(({ metadata }) => metadata.name);
  expect(ready.filter((name) => before.includes(name))).toEqual([]);
  expect(await names()).toContain(gameServerName);
});

test("inspect follows a server until it is gone", async () => {
  await dev.apply(fleetManifest("seen", 1));
  const { name } = (await dev.untilReady("seen", 1))[0]!.metadata;
  const inspecting = dev.spawnCli(["inspect", "gs", name]);
  await until(() => /^State: +Ready$/m.test(inspecting.output()), "the present state is shown");
  await dev.allocate("seen");
  await until(() => inspecting.output().includes("Ready → Allocated"), "the allocation is shown");
  await dev.api("DELETE", `${SERVERS}/${name}`);
  expect(await inspecting.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Allocated → Shutdown") });
  expect(JSON.parse(await succeeds("inspect pool seen --watch=false -o json")).history).not.toEqual([]);
});

test("drain --wait moves free servers and returns when the last match has ended", async () => {
  for (const name of ["arena", "brake", "roll", "seen"]) {
    await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/fleets/${name}`);
  }
  await dev.apply(fleetManifest("spread", 4, { spec: { scheduling: "Distributed" } }));
  await dev.untilReady("spread", 4);
  const { gameServerName, nodeName: host } = await dev.allocate("spread");
  expect(await succeeds(`cordon ${host}`)).toBe(`host.stadion.dev/${host} cordoned\n`);
  expect(await succeeds(`why host ${host}`)).toMatch(/cordoned[^]*stadion uncordon/);

  const draining = dev.spawnCli(["drain", host, "--wait"]);
  await until(() => /waiting for 1 match to finish\n/.test(draining.output()), "only the match is left");
  expect((await dev.untilReady("spread", 3)).map(({ status }) => status?.nodeName)).not.toContain(host);
  expect(draining.hasEnded()).toBe(false);
  await dev.api("DELETE", `${SERVERS}/${gameServerName}`);
  expect(await draining.ended).toMatchObject({ code: 0, stdout: `host.stadion.dev/${host} drained\n` });

  await succeeds(`uncordon ${host}`);
  expect(await succeeds(`why host ${host}`)).toContain("All is well");
});
