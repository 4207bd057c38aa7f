/** Each file in deploy/ is read by its own tool, and held against what `stadion` really takes and writes. */
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { agentFlags, serverFlags } from "../../services/cli/run/flags.js";
import { NATS_VERSION_MIN } from "../../services/lib/nats-server/index.js";
import { packageRoot, packageVersion, readJsonFile, DEFAULT_PORTS } from "../../services/lib/system/index.js";
import { isOnPath, runStadion, spawnCommand } from "../support/command.js";

const read = (file: string) => readFileSync(path.resolve(packageRoot, file), "utf8");
const run = (program: string, args: string[], env?: NodeJS.ProcessEnv) =>
  spawnCommand(program, args, { cwd: packageRoot, env }).ended;
const QUIET_SUCCESS = { code: 0, stderr: "" };
const SERVER_FOLDER = serverFlags().find((flag) => flag.long === "--config")!.defaultValue;

let cluster: string;
beforeAll(async () => {
  cluster = mkdtempSync(path.join(tmpdir(), "stadion-deploy-"));
  const init = /^#\s+stadion (init .*)/m.exec(read("deploy/compose.yaml"))![1]!;
  expect(await runStadion([...init.split(" "), "--out", cluster])).toMatchObject(QUIET_SUCCESS);
});
afterAll(() => rmSync(cluster, { recursive: true, force: true }));

/** The folder that must be on a volume. */
const storeFolder = () => path.dirname(/store_dir: "(.*)"/.exec(read(`${cluster}/nats-0/nats.conf`))![1]!);

function expectSupportedNats(image: string): void {
  const version = /nats:([\d.]+)/.exec(image)![1]!;
  expect(version.localeCompare(NATS_VERSION_MIN, "en", { numeric: true })).toBeGreaterThanOrEqual(0);
}

test("the Dockerfile copies what exists, and links the package's command", () => {
  const dockerfile = read("deploy/Dockerfile");
  const sources = [...dockerfile.matchAll(/^COPY (?!--from)(.*) \S+$/gm)].flatMap(([, files]) => files!.split(" "));
  const ignored = read(".dockerignore").split("\n");
  expect(sources).toContain("protocol/proto");
  expect(sources.filter((file) => !existsSync(path.join(packageRoot, file)) || ignored.includes(file))).toEqual([]);
  expect(dockerfile).toContain(`ln -s /opt/stadion/${JSON.parse(read("package.json")).bin.stadion} `);
  expect(dockerfile).toContain(`EXPOSE ${DEFAULT_PORTS.http} ${DEFAULT_PORTS.grpc} ${DEFAULT_PORTS.api}\n`);
});

test.skipIf(!isOnPath("docker-compose"))("the compose file fits `stadion init` (needs docker-compose)", async () => {
  const args = ["--file", "deploy/compose.yaml", "--profile", "trial", "config", "--format", "json"];
  const result = await run("docker-compose", args, { CLUSTER_DIR: cluster });
  expect(result).toMatchObject(QUIET_SUCCESS);
  const { services } = JSON.parse(result.stdout);
  const mounted = (name: string, target: string) => services[name].volumes.find((each: any) => each.target === target);

  const nodes = readJsonFile<{ nats: string[] }>(`${cluster}/server/server.json`)!.nats.map(
    (each) => each.split(":")[0]!,
  );
  expect(nodes).toHaveLength(3);
  for (const [index, node] of nodes.entries()) {
    expectSupportedNats(services[node].image);
    expect(mounted(node, services[node].working_dir).source).toBe(path.join(cluster, node));
    expect(mounted(node, storeFolder())).toMatchObject({ type: "volume", source: node });
    expect(mounted(`server-${index}`, SERVER_FOLDER).source).toBe(path.join(cluster, "server"));
  }
  const { target, published } = services["server-0"].ports[0];
  expect(target).toBe(DEFAULT_PORTS.api);
  expect(read(`${cluster}/kubeconfig`)).toContain(`https://localhost:${published}`);
  expect(agentFlags().map(({ envVar }) => envVar)).toEqual(
    expect.arrayContaining(Object.keys(services.agent.environment)),
  );
  const addresses = Object.values<any>(services).flatMap(({ ports }) => ports.map((port: any) => port.host_ip));
  expect(new Set(addresses)).toEqual(new Set(["127.0.0.1"]));
});

describe("the systemd units", () => {
  const units = readdirSync(path.join(packageRoot, "deploy/systemd")).map((name) => `deploy/systemd/${name}`);

  test.skipIf(!isOnPath("systemd-analyze"))("pass systemd-analyze verify (needs systemd)", async () => {
    const { code, stderr } = await run("systemd-analyze", ["verify", ...units]);
    // It exits with 0 after a misspelt key, and also remarks on the machine's own units.
    const isOurs = (line: string) => line.includes("stadion") && !/Unknown key.*DelegateSubgroup/.test(line);
    expect({ code, remarks: stderr.split("\n").filter(isOurs) }).toEqual({
      code: 0,
      remarks: [],
    });
  });

  test("spare the games when the agent restarts, and let NATS write its journal", () => {
    const agent = read("deploy/systemd/stadion-agent.service");
    expect(agent.split("\n")).toEqual(
      expect.arrayContaining(["KillMode=process", "OOMPolicy=continue", "Delegate=yes"]),
    );
    expect(agent).not.toMatch(/^(PrivateTmp|RuntimeDirectory|DynamicUser|Requires|BindsTo)=/m);
    expect(`/var/lib/${/^StateDirectory=(.*)/m.exec(read("deploy/systemd/stadion-nats.service"))![1]}`).toBe(
      storeFolder(),
    );
  });
});

describe.skipIf(!isOnPath("helm"))("the Helm chart (needs helm)", () => {
  const CHART = "deploy/helm/stadion";
  const IMAGE = "image.repository=example.com/stadion";
  const helm = (command: string[], ...values: string[]) =>
    run("helm", [...command, CHART, ...values.flatMap((each) => ["--set", each])]);

  async function render(...values: string[]): Promise<any[]> {
    const result = await helm(["template", "stadion"], IMAGE, ...values);
    expect(result).toMatchObject(QUIET_SUCCESS);
    return parseAllDocuments(result.stdout).map((document) => document.toJS());
  }

  test("passes helm lint, and has the package's version", async () => {
    expect(await helm(["lint", "--strict"], IMAGE)).toMatchObject(QUIET_SUCCESS);
    expect(read(`${CHART}/Chart.yaml`)).toContain(`\nversion: ${packageVersion}\nappVersion: ${packageVersion}\n`);
  });

  test("uses only fields that Kubernetes has, and the paths and ports that Stadion does", async () => {
    const { loadYaml } = await import("@kubernetes/client-node");
    const objects = await render("nats.storage.className=fast", "server.args={--log-level,debug}");
    // Loading into the client's models drops every field that they lack.
    for (const object of objects) expect(JSON.parse(JSON.stringify(loadYaml(stringify(object))))).toEqual(object);

    const podOf = (kind: string) => objects.find((each) => each.kind === kind).spec.template.spec;
    const [[server], [nats]] = [podOf("Deployment").containers, podOf("StatefulSet").containers];
    expect(server).toMatchObject({
      image: `example.com/stadion:${packageVersion}`,
      args: ["server", "--log-level", "debug"],
      ports: (["api", "grpc", "http"] as const).map((name) => ({ name, containerPort: DEFAULT_PORTS[name] })),
      volumeMounts: [
        { mountPath: SERVER_FOLDER },
        { mountPath: server.env.find(({ name }: any) => name === "STADION_STATE_DIR").value },
      ],
    });
    expectSupportedNats(nats.image);
    const folders = readdirSync(cluster).filter((name) => name.startsWith("nats-"));
    expect(nats.volumeMounts.map(({ mountPath }: any) => mountPath)).toEqual([
      storeFolder(),
      ...folders.map((name) => `/etc/stadion/${name}`),
    ]);
  });

  test("scrapes with a viewer's token, over TLS, when it is given one", async () => {
    const monitor = (await render("metrics.tokenSecret=viewer")).find(({ kind }) => kind === "PodMonitor");
    expect(monitor.spec.podMetricsEndpoints).toMatchObject([
      {
        port: "api",
        scheme: "https",
        authorization: { credentials: { name: "viewer", key: "token" } },
        tlsConfig: { ca: { secret: { name: "stadion-server", key: "ca.pem" } } },
      },
    ]);
  });

  test("gives the servers the store and its keys", async () => {
    const rendered = await render("store.url=s3://studio/eu,store.secret=keys");
    const [{ env, envFrom }] = rendered.find(({ kind }) => kind === "Deployment").spec.template.spec.containers;
    expect([env.at(-1), envFrom]).toEqual([
      { name: "STADION_STORE", value: "s3://studio/eu" },
      [{ secretRef: { name: "keys" } }],
    ]);
  });

  test("leaves NATS out on request, and refuses values that cannot work", async () => {
    expect((await render("nats.enabled=false")).map(({ metadata }) => metadata.name).join()).not.toContain("nats");
    expect((await helm(["template"])).stderr).toContain("set image.repository");
    expect((await helm(["template"], IMAGE, "nats.replicas=2")).stderr).toMatch(/nats.replicas/);
    expect((await helm(["template"], IMAGE, "server.replica=2")).stderr).toMatch(/replica\W+(is )?not allowed/);
  });
});

test.skipIf(!isOnPath("actionlint"))(
  "the GitHub workflow passes actionlint, and names tests that exist (needs actionlint)",
  async () => {
    const workflow = ".github/workflows/ci.yaml";
    expect(await run("actionlint", [workflow])).toEqual({ ...QUIET_SUCCESS, stdout: "" });
    const tests = read(workflow).match(/test\/\S+/g)!;
    expect(tests.filter((file) => !existsSync(path.join(packageRoot, file)))).toEqual([]);
  },
);
