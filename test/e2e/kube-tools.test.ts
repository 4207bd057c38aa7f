import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { decodeBackup } from "../../services/lib/backup/index.js";
import { hashToken } from "../../services/lib/pki/index.js";
import { fleetManifest } from "../support/api.js";
import { isOnPath } from "../support/command.js";
import { EXAMPLE_GAME } from "../support/example-game.js";
import { kubeToolsOf } from "../support/kube-tools.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

describe.skipIf(!isOnPath("kubectl"))("Kubernetes' tools (skipped without kubectl)", () => {
  const dev = useDev({ hosts: 2, ports: 40 });
  const { start, run, refusal, startK9s } = kubeToolsOf(dev);
  const PODS = "/api/v1/namespaces/default/pods";

  function game(name: string, replicas: number, spec: object = {}) {
    const script = 'echo "greeting $PASSWORD"; exec "$@"';
    const env = [{ name: "PASSWORD", value: "hunter2-hunter2" }];
    return fleetManifest(name, replicas, {
      spec,
      container: { command: ["sh", "-c", script, "sh", ...EXAMPLE_GAME], env },
    });
  }

  async function tokenOf(name: string, spec: object): Promise<string> {
    const credential = { metadata: { name }, spec: { ...spec, tokenSha256: hashToken(name) } };
    await dev.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", ...credential });
    return name;
  }

  test("kubectl waits for a fleet, lists it with its Pods, Nodes and definitions, and reads a log", async () => {
    await run("kubectl apply -f -", game("arena", 2, { scheduling: "Distributed" }));
    await run("kubectl wait --for=condition=Ready fleet/arena --timeout=60s");
    const [first, second] = await dev.servers({ state: "Ready" });
    const name = first!.metadata.name;
    expect(second).toBeDefined();

    expect(await run("kubectl get all")).toMatch(new RegExp(`pod/${name} +1/1 +Running[^]*fleet.agones.dev/arena`));
    expect(await run("kubectl get nodes -o wide")).toMatch(new RegExp(`${first!.status!.nodeName} +Ready `));
    expect(await run(`kubectl describe node ${first!.status!.nodeName}`)).toMatch(new RegExp(`${name} +0 \\(0%\\)`));
    expect(await run(`kubectl describe pod ${name}`)).toContain(`Controlled By:  GameServer/${name}`);
    expect(await run("kubectl get crd --chunk-size=2")).toMatch(/fleets.agones.dev +Fleet +Namespaced[^]*shards/);
    await run("kubectl wait --for=condition=Established crd/gameservers.agones.dev");

    expect(await run(`kubectl logs ${name}`)).toMatch(/^greeting hunter2-hunter2\n/);
    expect(await run("kubectl logs -l agones.dev/fleet=arena --tail=-1 --limit-bytes=5")).toBe("greetgreet");
    const stamped = await start(`kubectl logs ${name} --timestamps`).ended;
    expect(stamped.stdout).toMatch(/^\d{4}-\S+Z greeting/);
    expect(stamped.stderr).toContain("the time at which it was read");

    const follower = start(`kubectl logs -f ${name}`);
    await until(() => follower.output().includes("greeting"), "the log is followed");
    await run(`kubectl delete pod ${name}`);
    expect(await follower.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("\nstopping\n") });
    await dev.untilReady("arena", 2);
  });

  test("can-i and whoami tell each role what it may do, and views keep to those roles", async () => {
    const token = await tokenOf("watcher", { role: "viewer", namespaces: ["default"] });
    const matchmaker = await tokenOf("matchmaker-1", { role: "allocator" });
    expect(await run(`kubectl auth whoami --token ${token}`)).toMatch(/Username +watcher\nGroups +\[stadion:viewer/);
    expect(await run("kubectl auth can-i * *")).toBe("yes");
    expect(await run(`kubectl auth can-i get pods --subresource log --token ${token}`)).toBe("yes");
    expect(await run(`kubectl auth can-i create gameserverallocations --token ${matchmaker}`)).toBe("yes");
    expect(await refusal(`kubectl auth can-i list pods -n other --token ${token}`)).toMatch(/^no - it is limited to/);
    expect(await refusal(`kubectl auth can-i get secrets --token ${token}`)).toMatch(/^no - a viewer may not/);
    expect(await refusal("kubectl auth can-i create pods")).toMatch(/^no - pods takes only/);
    for (const command of ["auth can-i delete fleets", "delete fleet arena"])
      expect(await refusal(`kubectl ${command} --as watcher`)).toContain("has no impersonation");
    const rules = await run(`kubectl auth can-i --list --token ${token}`);
    expect(rules).toMatch(/fleets.agones.dev +\[\] +\[\] +\[get list watch\]/);
    expect(rules).not.toContain("secrets");

    const [{ metadata, status }] = (await dev.servers({ state: "Ready" })) as [any];
    const asViewer = async (method: string, url: string, body?: object) => dev.api(method, url, { token, body });
    expect(JSON.stringify((await dev.api("GET", PODS)).body)).toContain("hunter2");
    for (const url of [PODS, `${PODS}/${metadata.name}`, `${PODS}/${metadata.name}/log`]) {
      const { status: code, body } = await asViewer("GET", url);
      expect([code, JSON.stringify(body).includes("hunter2")]).toEqual([200, false]);
    }
    const refused = await Promise.all([
      asViewer("GET", "/api/v1/pods"),
      asViewer("DELETE", `${PODS}/${metadata.name}`),
      asViewer("POST", `${PODS}/${metadata.name}/eviction`, {}),
      asViewer("PATCH", `/api/v1/nodes/${status.nodeName}`, { spec: { unschedulable: true } }),
      dev.api("GET", "/api/v1/nodes", { token: matchmaker }),
    ]);
    expect(refused.map((each) => each.status)).toEqual([403, 403, 403, 403, 403]);
  });

  test.skipIf(!isOnPath("k9s") || !isOnPath("script"))(
    "k9s lists fleets, servers and nodes, and shows a log",
    async () => {
      const k9s = startK9s("fleets");
      await k9s.shows(/arena.*Distributed/);
      k9s.type(":gameservers\r");
      await k9s.shows(/127\.0\.0\.1/);
      k9s.type(":nodes\r");
      await k9s.shows(/TAINTS.*Ready/);
      k9s.type(":pods\r");
      await k9s.shows(/1\/1.*Running/);
      k9s.type("l");
      await k9s.shows(/greetinghunter2/);
    },
  );

  test("kubectl drain moves free servers, and waits for a match without ending it", async () => {
    await run("kubectl scale fleet arena --replicas=4");
    await run("kubectl wait --for=condition=Ready fleet/arena --timeout=60s");
    expect(await dev.servers({ state: "Ready" })).toHaveLength(4);
    const { gameServerName: match, nodeName: node } = await dev.allocate("arena");
    const host = async () => (await dev.api("GET", `/apis/stadion.dev/v1alpha1/hosts/${node}`)).body;
    const onNode = async () => (await dev.servers()).filter(({ status }) => status!.nodeName === node);
    expect((await onNode()).length).toBeGreaterThan(1);

    await run(`kubectl cordon ${node}`);
    await run(`kubectl label node ${node} rack=7`);
    expect(await host()).toMatchObject({ metadata: { labels: { rack: "7" } }, spec: { unschedulable: true } });
    expect(await refusal(`kubectl taint node ${node} a=b:NoSchedule`)).toContain("has no such field");

    const byDeleting = `kubectl drain ${node} --disable-eviction --pod-selector agones.dev/gameserver=${match}`;
    expect(await refusal(byDeleting)).toContain("holds a match and node");

    const drain = start(`kubectl drain ${node}`);
    await until(() => drain.output().includes("holds a match"), "the eviction is refused");
    await until(async () => (await onNode()).length === 1, "the free servers have moved");
    await dev.untilReady("arena", 3);
    await expect
      .poll(onNode, { timeout: 60_000 })
      .toMatchObject([
        { metadata: { name: match, labels: { "stadion.dev/closed": "true" } }, status: { state: "Allocated" } },
      ]);
    expect(drain.hasEnded()).toBe(false);
    await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${match}`);
    expect(await drain.ended).toMatchObject({ code: 0, stdout: expect.stringContaining(`node/${node} drained`) });
    await run(`kubectl uncordon ${node}`);
    expect((await host()).spec).toEqual({});
    await run("kubectl delete fleet arena --wait=false");
  });

  test("a ConfigMap and a Secret of 900 KiB reach a game, through a release, and are in a backup", async () => {
    const sha256 = (value: string | Buffer) => createHash("sha256").update(value).digest("hex");
    const text = () =>
      randomBytes(360 * 1024)
        .toString("hex")
        .replace(/.{8}/g, '$&"\n');
    const [key, first, second] = [randomBytes(900 * 1024), text(), text()];
    writeFileSync(path.join(dev.dir, "key"), key);
    writeFileSync(path.join(dev.dir, "map"), first);
    await run("kubectl create secret generic big --from-file=key");
    await run("kubectl create configmap big --from-file=map");
    const command = ["sh", "-c", 'sha256sum big/key big/map; exec "$@"', "sh", ...EXAMPLE_GAME];
    const manifest = fleetManifest("big", 1, {
      spec: { releaseOnConfigChange: true },
      container: { command, volumeMounts: [{ name: "big", mountPath: "big" }] },
    });
    const sources = [{ secret: { name: "big" } }, { configMap: { name: "big" } }];
    manifest.spec.template.spec.template.spec.volumes = [{ name: "big", projected: { sources } }];
    await dev.apply(manifest);
    async function mounted(): Promise<string[]> {
      await run("kubectl wait --for=condition=Ready fleet/big --timeout=60s");
      const [{ metadata }] = (await dev.untilReady("big", 1)) as [any];
      const log = async (): Promise<string> => (await dev.api("GET", `${PODS}/${metadata.name}/log`)).body;
      await until(async () => (await log()).includes("listening"), "its log has caught up");
      return (await log()).match(/^\w{64}/gm)!;
    }
    expect(await mounted()).toEqual([sha256(key), sha256(first)]);

    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "big" }, data: { map: second } };
    await run("kubectl apply --server-side --force-conflicts -f -", configMap);
    expect(await mounted()).toEqual([sha256(key), sha256(second)]);
    expect((await dev.cli(["apply", "-f", "-"], { input: JSON.stringify(configMap) })).code).toBe(0);
    expect(await refusal("kubectl apply -f -", { ...configMap, metadata: { name: "twice" } })).toContain(
      "--server-side",
    );

    const file = path.join(dev.dir, "big.backup");
    expect((await dev.cli(["backup", file])).code).toBe(0);
    const { records } = decodeBackup(readFileSync(file), file);
    const stored: any = records.find(({ kind, name }) => kind === "Secret" && name === "big");
    expect(sha256(Buffer.from(stored.data.spec.data.key, "base64"))).toBe(sha256(key));
  });

  test("dependents go after their owner, or before it, or stay, as --cascade says", async () => {
    const url = (name: string) => `/api/v1/namespaces/default/configmaps/${name}`;
    async function make(name: string, ...owners: any[]) {
      const ownerReferences = owners.map(({ apiVersion, kind, metadata: { name, uid } }) => {
        return { apiVersion, kind, name, uid, blockOwnerDeletion: true };
      });
      return dev.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ownerReferences } });
    }
    for (const policy of ["background", "foreground", "orphan"])
      await make(`${policy}-3`, await make(`${policy}-2`, await make(policy)));
    const exists = async (name: string) => (await dev.api("GET", url(name))).status === 200;

    await run("kubectl delete cm orphan --cascade=orphan");
    await run("kubectl delete cm foreground --cascade=foreground --wait=false");
    expect([await exists("foreground-2"), await exists("foreground-3")]).toEqual([false, false]);
    await run("kubectl delete cm background");
    await until(async () => !(await exists("background-3")), "the chain has gone");
    expect((await dev.api("GET", url("orphan-2"))).body.metadata).not.toHaveProperty("ownerReferences");

    const another = { apiVersion: "apps/v1", kind: "Deployment", name: "web", uid: "1" };
    await run(`kubectl patch cm orphan-3 -p ${JSON.stringify({ metadata: { ownerReferences: [another] } })}`);
    expect((await dev.api("GET", url("orphan-3"))).body.metadata.ownerReferences).toHaveLength(2);
  });

  test("a server without a set outlives its evicted Pod, as Unhealthy", async () => {
    const { spec } = game("", 0).spec.template;
    await dev.apply({ apiVersion: "agones.dev/v1", kind: "GameServer", metadata: { name: "lone" }, spec });
    await run("kubectl wait --for=condition=Ready pod/lone --timeout=60s");
    const evict = async (body: object) => (await dev.api("POST", `${PODS}/lone/eviction`, { body })).status;
    expect(await evict({ deleteOptions: { preconditions: { uid: "another" } } })).toBe(409);
    expect(await evict({})).toBe(201);
    await run("kubectl wait --for=delete pod/lone --timeout=60s");
    expect(await evict({})).toBe(404);
    expect(await run("kubectl get gs lone -o jsonpath={.status.state}/{.status.reason}")).toBe("Unhealthy/Evicted");
  });

  test.skipIf(!isOnPath("helm"))(
    "helm --wait passes a fleet once it is Ready, and fails one that never is",
    async () => {
      function chart(manifest: { metadata: { name: string } }): string {
        const { name } = manifest.metadata;
        mkdirSync(path.join(dev.dir, name, "templates"), { recursive: true });
        writeFileSync(path.join(dev.dir, name, "Chart.yaml"), `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`);
        writeFileSync(path.join(dev.dir, name, "templates/fleet.yaml"), JSON.stringify(manifest));
        return `${name} ./${name} --wait`;
      }
      const silent = { container: { command: ["sleep", "600"] }, server: { health: { disabled: true } } };
      const failing = refusal(`helm install ${chart(fleetManifest("never", 1, silent))} --timeout 6s`);
      await run(`helm install ${chart(game("good", 2))} --timeout 60s`);
      expect(await dev.servers({ fleet: "good", state: "Ready" })).toHaveLength(2);
      await run("helm uninstall good --wait --cascade foreground --timeout 60s");
      expect(await dev.servers({ fleet: "good" })).toEqual([]);
      expect(await failing).toMatch(/Fleet.*never.*InProgress/);
    },
  );
});
