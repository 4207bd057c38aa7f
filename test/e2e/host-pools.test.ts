import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { parseEnv } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { POOL_LABEL } from "../../protocol/resources/index.js";
import { commandsOf } from "../support/cli.js";
import { spawnStadion } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";
import { temporaryFolder } from "../support/folder.js";
import { EC2_KEYS, HAS_MOTO, startMoto } from "../support/moto.js";
import { S3_VARIABLES } from "../support/s3.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { hostPool } from "../support/world/cloud.js";

const API = "/apis/stadion.dev/v1alpha1";
/** For what takes several of a pool's surveys, which are seconds apart. */
const SLOWLY = { everyMs: 500 };

/** Local machines take the next 200 ports of the reserved block. */
const dev = useDev({ ports: 20, env: S3_VARIABLES });
const { succeeds } = commandsOf(dev);

const statusOf = async (pool: string) => (await dev.api("GET", `${API}/hostpools/${pool}`)).body.status;
const namesOf = async (kinds: string): Promise<string[]> =>
  (await dev.api("GET", `${API}/${kinds}`)).body.items.map(({ metadata }: any) => metadata.name);

function fleetOn(pool: string, replicas: number) {
  const container = { image: "stadion/example-game", resources: { requests: { cpu: "500m" } } };
  const manifest = fleetManifest(pool, replicas, { container });
  manifest.spec.template.spec.template.spec.nodeSelector = { [POOL_LABEL]: pool };
  return manifest;
}

const credentialsOf = async (pool: string) => (await namesOf("credentials")).filter((name) => name.includes(pool));
const machines = () => Object.keys(JSON.parse(readFileSync(path.join(dev.dir, "machines.json"), "utf8"))).sort();

/** Changes nothing if the pool and its match are there already. */
async function matchOnLocalPool(replicas: number) {
  await dev.apply(hostPool("local", { scaleDownDelaySeconds: 0, host: { cpu: 1, memory: "1Gi" } }));
  await dev.apply(fleetOn("local", replicas));
  await until(async () => (await dev.servers({ fleet: "local", state: "Ready" })).length > 0, "a server is Ready");
  return dev.allocate("local", { requestId: "first" });
}

let motoStart: ReturnType<typeof startMoto> | undefined;
// It starts during the first test. A failure is reported by the test that needs it.
beforeAll(() => void (HAS_MOTO && (motoStart = startMoto()).catch(() => {})));
afterAll(() =>
  motoStart?.then(
    ({ stop }) => stop(),
    () => {},
  ),
);

test("local machines outlive kill -9 of everything, and none is bought twice", async () => {
  await matchOnLocalPool(1);

  // Killed while its second machine starts.
  await dev.apply(fleetOn("local", 3));
  const bought = await until(() => machines().length === 2 && machines(), "a second machine is bought", { everyMs: 5 });
  await dev.kill();
  await dev.start();
  await dev.untilReady("local", 2);
  await until(async () => (await statusOf("local")).state === "Steady", "the pool is at rest", SLOWLY);
  expect([machines(), await namesOf("hosts")]).toEqual([bought, ["host-0", ...bought]]);
  expect(await succeeds("get hostpools")).toMatch(/local +Steady +2 +2 +2 +0 +10/);
});

// Both spend most of their time waiting for a pool's next survey, so they wait together.
describe.concurrent("giving machines back", () => {
  test("the local pool is deleted, and each machine goes once its matches end", async () => {
    const match = await matchOnLocalPool(3);
    await dev.untilReady("local", 2);
    await dev.api("DELETE", `${API}/hostpools/local`);
    await until(() => machines().length === 1, "the machine without a match is given back");
    expect((await dev.servers({ state: "Allocated" })).map(({ metadata }) => metadata.name)).toEqual([
      match.gameServerName,
    ]);
    expect(await succeeds("why hostpool local")).toMatch(`The machine ${match.nodeName} has been emptying`);
    await succeeds(`end ${match.matchName}`);
    await until(async () => !(await namesOf("hostpools")).includes("local"), "the pool has gone", SLOWLY);
    expect([machines(), readdirSync(path.join(dev.dir, "machines")), await credentialsOf("local")]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test.skipIf(!HAS_MOTO)(
    "on EC2 (needs moto), user data lets a real agent join as that host alone, and it is terminated once retired",
    async ({ onTestFinished }) => {
      const moto = await motoStart!;
      const { endpoint, region, imageId } = moto;
      const ec2 = {
        endpoint,
        region,
        imageId,
        instanceType: "c5.large",
        startScript: "echo started",
        secretRef: { name: "aws" },
      };
      const host = { cpu: 1, memory: "1Gi", labels: { "topology.kubernetes.io/region": "eu" } };
      await dev.apply(hostPool("aws", { scaleDownDelaySeconds: 0, host, provider: { ec2 } }));
      await until(async () => (await statusOf("aws")).state === "InDoubt", "the Secret is missed");
      expect((await statusOf("aws")).message).toContain("the Secret default/aws does not exist");
      await dev.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "aws" }, stringData: EC2_KEYS });
      await dev.apply(fleetOn("aws", 2));
      // moto lists an instance before it has tagged it.
      await until(async () => (await statusOf("aws")).machines[0].stage === "Starting", "the pool has seen it", SLOWLY);
      const instance = (await moto.instances())[0]!;
      const name = instance.tags.Name!;
      expect(instance).toMatchObject({ type: "c5.large", tags: { [POOL_LABEL]: "aws", "stadion.dev/machine": name } });

      const etc = temporaryFolder();
      const script = (await moto.userDataOf(instance.id)).replaceAll("/etc/stadion", etc);
      expect(execFileSync("bash", ["-c", script], { encoding: "utf8" })).toBe("started\n");
      const env = parseEnv(readFileSync(path.join(etc, "agent.env"), "utf8")) as Record<string, string>;
      const startAgent = (...flags: string[]) =>
        spawnStadion(
          ["agent", "--runtime", "simulated", "--public-address", "127.0.0.1", "--data", temporaryFolder(), ...flags],
          { env },
        );
      expect((await startAgent("--name", "other").ended).stderr).toContain(
        `this join token is for the host "${name}" alone`,
      );
      const agent = startAgent();
      onTestFinished(async () => void (await agent.stop()));
      const servers = await dev.untilReady("aws", 2);
      expect(servers.map(({ status }) => status?.nodeName)).toEqual([name, name]);
      await until(
        async () => (await credentialsOf("aws")).join() === `host.${name}`,
        "its join token is revoked",
        SLOWLY,
      );
      expect((await dev.api("GET", `${API}/hosts/${name}`)).body.metadata.labels).toMatchObject(host.labels);

      await dev.apply(fleetOn("aws", 0));
      await agent.ended;
      await until(async () => (await statusOf("aws")).machines.length === 0, "the machine is forgotten", SLOWLY);
      expect((await moto.instances()).map(({ state }) => state)).toEqual(["terminated"]);
      expect(await credentialsOf("aws")).toEqual([]);
      expect(dev.log()).not.toMatch(new RegExp(`${EC2_KEYS.AWS_SECRET_ACCESS_KEY}|stadion-join-`));
    },
  );
});
