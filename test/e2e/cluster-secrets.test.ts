/** What becomes of hosts, matches and matchmakers while a cluster's own files change. */
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { ErrorCode, Events } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { auditPath } from "../../protocol/audit.js";
import { connect, createClient } from "../../services/client/index.js";
import { endGames } from "../../services/host/agent/index.js";
import { formatConfiguration } from "../../services/lib/nats-server/index.js";
import { accountsConfiguration, CLIENT_ACCOUNTS, NATS_USERS } from "../../services/lib/pki/index.js";
import { readJsonFile } from "../../services/lib/system/index.js";
import { fleetManifest, readKubeconfig } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { EXAMPLE_GAME, gameStatus } from "../support/example-game.js";
import { isDenied } from "../support/nats.js";
import { reservePortRange } from "../support/ports.js";
import { until } from "../support/wait.js";

async function newCluster(
  nodes = 1,
): Promise<Cluster & { create(name: string, role: string, ...args: string[]): Promise<string> }> {
  const cluster = await startCluster({ nodes, shards: 2 });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(cluster.log());
    await cluster.stop();
  });
  return {
    ...cluster,
    create: (name, role, ...args) => cluster.stadion("credential", "create", name, "--role", role, ...args),
  };
}

const filesOf = (cluster: Cluster) => readJsonFile<any>(path.join(cluster.out, "cluster.json"));

test("init --rotate ends no match, and nothing that was in the old files gets in afterwards", async () => {
  const [cluster, ports] = await Promise.all([newCluster(), reservePortRange()]);
  const folder = path.join(cluster.dir, "rack");
  const hostToken = () => readJsonFile<any>(path.join(folder, "identity.json")).token;
  const startAgent = async (invitation: string) =>
    cluster.startAgent(
      ...(["rack", "--join", await cluster.create(invitation, "join"), "--port-range", `${ports.from}-${ports.to}`] as [
        string,
      ]),
      ...["--image", `game:*=${EXAMPLE_GAME.join(" ")}`],
    );
  const server = await cluster.startServer("server");
  let agent = await startAgent("before");
  onTestFinished(() =>
    agent
      .stop()
      .then(() => endGames(folder))
      .finally(ports.release),
  );
  await cluster.apply(fleetManifest("arena", 2));
  await cluster.untilReady("arena", 2);
  const token = await cluster.create("matchmaker", "allocator", "-n", "default");
  async function allocate(requestId: string): Promise<any> {
    const tls = { ca: readKubeconfig(cluster.kubeconfig).ca };
    const client = await connect({ servers: cluster.natsAddresses, tls, token, timeout: 30_000 });
    return client.allocate({ fleet: "arena", requestId, waitSeconds: 60 }).finally(client.close);
  }
  const match = await allocate("first");
  const { pid } = await gameStatus(match.ports[0].port);
  const old = { ...filesOf(cluster), hostToken: hostToken() };

  // The steps of docs/security.md. The server reads the folder of `init` itself, so it stops first.
  await server.stop();
  expect(await cluster.stadion("init", "--rotate", "--out", cluster.out)).toContain("Restart each agent");
  await cluster.nodes[0]!.stop();
  await cluster.startNode(0);
  await cluster.startServer("server", "--api-port", `${server.ports.api}`);
  await agent.stop();
  agent = await startAgent("after");

  expect(await allocate("second")).toMatchObject({ state: "Allocated" });
  expect(await allocate("first")).toEqual(match);
  expect(await gameStatus(match.ports[0].port)).toMatchObject({ pid, state: "Allocated" });

  // This one needs no restart. A second gateway, which tells of both again, adds no entry.
  await cluster.stadion("init", "--renew", "--out", cluster.out);
  await cluster.startServer("second", "--roles", "gateway");
  const audited = async () => (await cluster.api("GET", `${auditPath()}?kind=cluster`)).body.items;
  await until(async () => (await audited()).length > 1, "both are in the audit log");
  const by = expect.stringMatching(/^local:.+@.+$/);
  expect(await audited()).toMatchObject([
    { by, verb: "renew", summary: "new certificates" },
    { by, verb: "rotate" },
  ]);

  const { authority, keys } = filesOf(cluster);
  for (const [name, value] of Object.entries(keys)) expect(value, name).not.toBe(old.keys[name]);
  expect((await cluster.api("GET", "/api/v1/namespaces", { token: old.keys.adminToken })).status).toBe(401);
  for (const signIn of [
    { user: NATS_USERS.server, pass: old.keys.serverPassword },
    { user: NATS_USERS.system, pass: old.keys.systemPassword },
    { token: old.keys.adminToken },
    { token: old.hostToken },
  ]) {
    await expect(cluster.connect({ ...signIn, tls: { ca: authority.cert } })).rejects.toThrow(
      "Authorization Violation",
    );
  }
  await expect(cluster.connect({ token, tls: { ca: old.authority.cert } })).rejects.toThrow("certificate");
});

test("a limited matchmaker works before NATS has its account, and moves there after a SIGHUP", async () => {
  const cluster = await newCluster(3);
  const files = cluster.nodes.map((_, index) => path.join(cluster.out, `nats-${index}/accounts.conf`));
  const current = readFileSync(files[0]!);
  const earlier: any = accountsConfiguration(filesOf(cluster).keys);
  delete earlier.accounts[CLIENT_ACCOUNTS.limited];
  earlier.accounts.STADION.imports.length = 1;
  for (const file of files) writeFileSync(file, formatConfiguration(earlier));
  await cluster.restartNodes();
  // The server's node reloads first, while the others do not know the account.
  const server = await cluster.startServer("server", "--nats", cluster.natsAddresses[0]!);
  await cluster.startAgent("rack", "--runtime", "simulated", "--join", await cluster.create("hosts", "join"));
  await cluster.apply(fleetManifest("arena", 3));
  const token = await cluster.create("matchmaker", "allocator", "-n", "default");
  const servers = cluster.natsAddresses[2];
  const allocate = async () =>
    createClient(await cluster.connect({ token, servers })).allocate({ fleet: "arena", waitSeconds: 60 });

  expect((await allocate()).state).toBe("Allocated");
  expect(await isDenied(await cluster.connect({ token }), "subscribe", "_INBOX.>")).toBe(true);
  expect(server.output()).toContain("stadion init --renew");

  for (const [index, node] of cluster.nodes.entries()) {
    writeFileSync(files[index]!, current);
    node.child.kill("SIGHUP");
    await until(() => node.output().includes("Reloaded server configuration"), "the node has reloaded");
  }
  const system = await cluster.connect({
    servers,
    user: NATS_USERS.system,
    pass: filesOf(cluster).keys.systemPassword,
  });
  const hasMoved = async () => {
    await cluster.connect({ token, servers });
    const reply = await system.request(
      `$SYS.REQ.SERVER.${system.info!.server_id}.CONNZ`,
      JSON.stringify({ acc: CLIENT_ACCOUNTS.limited }),
      {
        timeout: 30_000,
      },
    );
    return reply.json<any>().data?.connections?.length > 0;
  };
  await until(() => hasMoved().catch(() => false), "new connections get the account", { everyMs: 500 });
  expect((await allocate()).state).toBe("Allocated");
});

test("while no gateway can vouch for a good credential, its client does not call it revoked", async () => {
  const cluster = await newCluster();
  const server = await cluster.startServer("server");
  const nats = await cluster.connect({ token: await cluster.create("matchmaker", "allocator") });
  const client = createClient(nats, { timeoutMs: 100 });
  await server.stop();
  await nats.reconnect();
  const refusals = [ErrorCode.AuthorizationViolation, ErrorCode.AuthenticationTimeout] as unknown[];
  for await (const { type, data } of nats.status()) if (type === Events.Error && refusals.includes(data)) break;
  await expect(client.allocate({ fleet: "arena" })).rejects.toMatchObject({ code: "Unavailable" });
});
