import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { connect as connectTls } from "node:tls";
import { credentials, status } from "@grpc/grpc-js";
import { Events, type NatsConnection } from "nats";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { subjects } from "../../protocol/subjects.js";
import { connect, createClient } from "../../services/client/index.js";
import { hashToken, parseJoinToken, privateInbox } from "../../services/lib/pki/index.js";
import { grpcAllocator, inFleet } from "../support/allocator.js";
import { fleetManifest, readKubeconfig } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import type { RunningCommand } from "../support/command.js";
import { isDenied } from "../support/nats.js";
import { newToken } from "../support/new-token.js";
import { until } from "../support/wait.js";

const FLEETS = "/apis/agones.dev/v1/namespaces/eu/fleets";
const SIMULATED = ["--runtime", "simulated"];
let cluster: Cluster;
let gateway: Awaited<ReturnType<Cluster["startServer"]>>;
let supervisor: typeof gateway;
let agent: RunningCommand;
let joinToken: string;

const create = (name: string, role: string, ...args: string[]) =>
  cluster.stadion("credential", "create", name, "--role", role, ...args);
const hostNamed = async (name: string) => (await cluster.api("GET", `/apis/stadion.dev/v1alpha1/hosts/${name}`)).body;
const tokenOfHost = (machine: string) =>
  JSON.parse(readFileSync(path.join(cluster.dir, machine, "identity.json"), "utf8")).token;

beforeAll(async () => {
  cluster = await startCluster();
  [gateway, supervisor] = await Promise.all([
    cluster.startServer("front", "--roles", "gateway"),
    cluster.startServer("back", "--roles", "supervisor"),
  ]);
  joinToken = await create("hosts", "join");
  agent = await cluster.startAgent("rack-1", ...SIMULATED, "--join", joinToken, "--label", "region=eu");
  for (const namespace of ["eu", "us"]) {
    await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    await cluster.apply(fleetManifest("arena", 30, { namespace }));
    await cluster.untilReady("arena", 30, namespace);
  }
});
afterAll(() => cluster?.stop());
beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(cluster.log())));

/** What REST, gRPC and a new NATS connection say to an allocation. */
async function allocateEverywhere(token: string | null, namespace: string) {
  const body = { namespace, gameServerSelectors: [inFleet("arena")] };
  const rest = (await cluster.api("POST", "/gameserverallocation", { token, body })).status;
  const channel = credentials.createSsl(Buffer.from(readKubeconfig(cluster.kubeconfig).ca));
  const allocator = grpcAllocator(`127.0.0.1:${gateway.ports.grpc}`, channel);
  const grpc = (await allocator.allocate(body, token ? { authorization: `Bearer ${token}` } : {})).code ?? status.OK;
  allocator.close();
  const nats = await cluster
    .connect({ token: token ?? undefined })
    .then((connection) => createClient(connection).allocate({ fleet: "arena", namespace }))
    .then(
      ({ state }) => state,
      (error) => error.code,
    );
  return { rest, grpc, nats };
}

const GRANTED = { rest: 200, grpc: status.OK, nats: "Allocated" };
const UNKNOWN = { rest: 401, grpc: status.UNAUTHENTICATED, nats: "AUTHORIZATION_VIOLATION" };

function disconnections(nats: NatsConnection): { count: number } {
  const seen = { count: 0 };
  void (async () => {
    for await (const { type } of nats.status()) if (type === Events.Disconnect) seen.count++;
  })();
  return seen;
}

describe("the set-up", () => {
  test("gives a labelled host, JSON logs with no warning of data loss, and files for the owner alone", async () => {
    expect((await hostNamed("rack-1")).status).toMatchObject({
      state: "Ready",
      address: "127.0.0.1",
      labels: { region: "eu" },
    });
    expect((await fetch(`http://127.0.0.1:${supervisor.ports.http}/readyz`)).status).toBe(200);
    const messages = gateway
      .output()
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).msg);
    expect(messages.join("\n")).not.toMatch(/replicas|sync_interval/);
    for (const name of readdirSync(cluster.out, { recursive: true })) {
      expect(statSync(path.join(cluster.out, String(name))).mode & 0o077, String(name)).toBe(0);
    }
  });

  test("is never overwritten by a second init", async () => {
    await expect(cluster.stadion("init", "--out", cluster.out, "--nats", "a")).rejects.toThrow("is not empty");
  });
});

describe("credentials", () => {
  test("nobody gets in with none, or with a made-up one", async () => {
    expect(await allocateEverywhere(null, "eu")).toEqual(UNKNOWN);
    expect(await allocateEverywhere("made-up", "eu")).toEqual(UNKNOWN);
    expect((await cluster.api("GET", FLEETS, { token: null })).status).toBe(401);
  });

  test("an allocator works by every route in its namespace, and by none in another", async () => {
    const token = await create("matchmaker", "allocator", "-n", "eu");
    expect(await allocateEverywhere(token, "eu")).toEqual(GRANTED);
    expect(await allocateEverywhere(token, "us")).toEqual({
      rest: 403,
      grpc: status.PERMISSION_DENIED,
      nats: "Forbidden",
    });
    expect((await cluster.api("GET", FLEETS, { token })).status).toBe(403);
    expect(await cluster.stadion("credential", "list")).toMatch(/^matchmaker +allocator +eu +never/m);
  });

  test("no name, selector or reply subject takes an allocator into another namespace", async () => {
    const token = await newToken(cluster, "curious", "allocator", "eu");
    const nats = await cluster.connect({ token, inboxPrefix: privateInbox("curious") });
    const ask = async (subject: string, body: object) =>
      (await nats.request(subject, JSON.stringify(body), { timeout: 30_000 })).json<any>();
    for (const namespace of ["*", ">", "eu.arena", "us.eu"]) {
      expect(
        (await cluster.api("POST", "/gameserverallocation", { token, body: { namespace } })).status,
        namespace,
      ).toBeOneOf([400, 403]);
      await expect(create("wide", "allocator", "-n", namespace)).rejects.toThrow("spec.namespaces");
    }
    for (const fleet of ["*", ">", "arena.>", "us.arena"]) {
      expect((await ask("stadion.v1.allocate.eu", { selectors: [inFleet(fleet)] })).state, fleet).not.toBe("Allocated");
    }
    nats.publish("stadion.v1.allocate.eu.arena", "{}", { reply: "stadion.v1.allocate.us.arena" });
    expect((await ask("stadion.v1.allocate.eu.arena", {})).state).toBe("Allocated");
    expect(await cluster.servers({ namespace: "us", state: "Allocated" })).toEqual([]);
  });

  test("a viewer's kubeconfig reads, and neither writes nor reaches NATS", async () => {
    const file = path.join(cluster.dir, "viewer");
    writeFileSync(file, await create("watcher", "viewer", "-n", "eu", "-o", "kubeconfig"));
    expect(await cluster.stadion("get", "fleets", "-o", "name", "--kubeconfig", file)).toBe("fleet.agones.dev/arena");
    const { token } = readKubeconfig(file);
    expect((await cluster.api("PATCH", `${FLEETS}/arena`, { token, body: { spec: { replicas: 0 } } })).status).toBe(
      403,
    );
    expect(await allocateEverywhere(token, "eu")).toEqual({ ...UNKNOWN, rest: 403, grpc: status.PERMISSION_DENIED });
  });

  test("a revoked one stops working, also on an open NATS connection, and others stay connected", async () => {
    const [token, other] = await Promise.all([
      newToken(cluster, "leaked", "allocator"),
      newToken(cluster, "sound", "allocator"),
    ]);
    const [leaked, sound] = (await Promise.all([cluster.connect({ token }), cluster.connect({ token: other })])).map(
      disconnections,
    );
    const client = createClient(await cluster.connect({ token }), { namespace: "eu", timeoutMs: 600_000 });
    const waiting = client
      .allocate({ selectors: [{ matchLabels: { never: "ever" } }], waitSeconds: 600 })
      .catch((error) => error);
    await cluster.stadion("credential", "revoke", "leaked");
    expect(await allocateEverywhere(token, "eu")).toEqual(UNKNOWN);
    await until(() => leaked.count > 0, "its connection is closed");
    const refused = { code: "Forbidden", message: expect.stringContaining("has been revoked") };
    expect(await waiting).toMatchObject(refused);
    await expect(client.allocate({ fleet: "arena" })).rejects.toMatchObject(refused);
    expect(sound.count).toBe(0);
    await expect(cluster.stadion("credential", "revoke", "leaked")).rejects.toThrow('there is no credential "leaked"');
  });
});

describe("inboxes", () => {
  const allocated = async () => (await cluster.servers({ namespace: "a", state: "Allocated" })).length;
  let token: string;
  beforeAll(async () => {
    token = await create("team-a", "allocator", "-n", "a");
    await cluster.apply(fleetManifest("arena", 20, { namespace: "a" }));
    await cluster.untilReady("arena", 20, "a");
  });

  test("a limited credential cannot listen to the default inboxes, which an unlimited one still uses", async () => {
    expect(await isDenied(await cluster.connect({ token }), "subscribe", "_INBOX.>")).toBe(true);
    const unlimited = await cluster.connect({ token: await newToken(cluster, "everywhere", "allocator") });
    const reply = await unlimited.request("stadion.v1.allocate.a.arena", "{}", { timeout: 30_000 });
    expect(reply.json<any>().state).toBe("Allocated");
  });

  test("the typed client finds its private inbox on every node, however it is given the token", async () => {
    const spec = { role: "allocator", namespaces: ["a"], tokenSha256: hashToken("chosen by hand") };
    await cluster.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "own" }, spec });
    const ways = [
      { token },
      { user: "any", pass: token },
      { token, inboxPrefix: "_WRONG" },
      { token: "chosen by hand" },
    ];
    const tls = { ca: readKubeconfig(cluster.kubeconfig).ca };
    const before = await allocated();
    for (const [index, way] of ways.entries()) {
      const servers = cluster.natsAddresses[index % 3];
      const client = await connect({ servers, tls, timeout: 30_000, namespace: "a", ...way });
      for (const options of [{ fleet: "arena" }, {}]) expect((await client.allocate(options)).state).toBe("Allocated");
      await client.close();
    }
    expect(await allocated()).toBe(before + 2 * ways.length);
  });

  test("a limited client is told that a fleet does not exist", async () => {
    const client = createClient(await cluster.connect({ token }), { namespace: "a" });
    expect((await client.allocate({ fleet: "absent" })).state).toBe("UnAllocated");
  });

  test("a request whose answer could not be heard takes no server", async () => {
    const nats = await cluster.connect({ token, inboxPrefix: privateInbox("team-a") });
    const before = await allocated();
    for (const subject of ["stadion.v1.allocate.a.arena", "stadion.v1.allocate.a"]) {
      for (const reply of ["_INBOX.x.1", `${privateInbox("another")}.x.1`]) nats.publish(subject, "{}", { reply });
      // This one is heard, and comes after them.
      expect((await nats.request(subject, "{}", { timeout: 30_000 })).json<any>().state).toBe("Allocated");
    }
    expect(await allocated()).toBe(before + 2);
  });
});

test("metrics name a namespace only to a token that may view it, on a gateway and on a supervisor", async () => {
  const [viewer, limited, allocator] = await Promise.all([
    newToken(cluster, "prometheus", "viewer"),
    newToken(cluster, "prometheus-us", "viewer", "us"),
    newToken(cluster, "no-viewer", "allocator"),
  ]);
  for (const { ports } of [gateway, supervisor]) {
    const scrape = (token?: string) =>
      fetch(`http://127.0.0.1:${ports.http}/metrics`, { headers: token ? { authorization: `Bearer ${token}` } : {} });
    const namespacesFor = async (token: string) =>
      new Set((await (await scrape(token)).text()).match(/(?<=namespace=")\w+/g));
    const open = await (await scrape()).text();
    expect(open).toMatch(/^process_cpu_seconds_total /m);
    expect(open).toMatch(/^stadion_series_withheld 1/m);
    expect(open).not.toMatch(/arena|namespace="/);
    expect([...(await namespacesFor(viewer))]).toEqual(expect.arrayContaining(["eu", "us"]));
    expect([...(await namespacesFor(limited))]).toEqual(["us"]);
    expect([(await scrape("made-up")).status, (await scrape(allocator)).status]).toEqual([401, 403]);
  }
  expect((await cluster.api("GET", "/metrics", { token: viewer })).body).toMatch(/^stadion_series_withheld 0/m);
});

describe("hosts", () => {
  test.skipIf(process.platform !== "linux")("a join token leaves the agent's command line (needs Linux)", () => {
    const commandLine = readFileSync(`/proc/${agent.child.pid}/cmdline`, "utf8");
    expect(commandLine).toContain("--join <hidden> --label region=eu");
    expect(commandLine).not.toContain(joinToken.slice(-20));
  });

  test("one join token serves many, each of which reaches only its own subjects", async () => {
    await cluster.startAgent("rack-2", ...SIMULATED, "--join", joinToken);
    await until(async () => (await hostNamed("rack-2")).status.state === "Ready", "the second host is Ready");
    const nats = await cluster.connect({ token: tokenOfHost("rack-2") });
    expect(await isDenied(nats, "subscribe", subjects.toHost("rack-2", "commands"))).toBe(false);
    expect(await isDenied(nats, "subscribe", subjects.toHost("rack-1", "commands"))).toBe(true);
    for (const subject of [subjects.fromHost("rack-1", "heartbeat"), subjects.journalShard(0), subjects.join]) {
      expect(await isDenied(nats, "publish", subject), subject).toBe(true);
    }
    const joining = await cluster.connect({ token: parseJoinToken(joinToken).secret });
    expect(await isDenied(joining, "publish", subjects.fromHost("rack-1", "heartbeat"))).toBe(true);
    expect((await cluster.api("GET", FLEETS, { token: tokenOfHost("rack-2") })).status).toBe(403);
  });

  test("a machine cannot take another's name, or a name that is a wildcard", async () => {
    const joinAs = (name: string) => cluster.startAgent("impostor", ...SIMULATED, "--join", joinToken, "--name", name);
    await expect(joinAs("rack-1")).rejects.toThrow('another machine has joined as "rack-1"');
    await expect(joinAs("*")).rejects.toThrow("--name");
  });

  test("one that joins again after a revocation does not bring the revoked token back", async () => {
    const first = await cluster.startAgent("rack-4", ...SIMULATED, "--join", joinToken);
    const leaked = tokenOfHost("rack-4");
    const [again] = await Promise.all([
      create("again", "join"),
      cluster.stadion("credential", "revoke", "host.rack-4"),
      first.stop(),
    ]);
    await cluster.startAgent("rack-4", ...SIMULATED, "--join", again);
    await expect(cluster.connect({ token: leaked })).rejects.toThrow("Authorization Violation");
  });

  test("a drained one can be deleted as soon as its agent has stopped", async () => {
    const leaving = await cluster.startAgent("rack-3", ...SIMULATED, "--join", joinToken);
    await until(async () => (await hostNamed("rack-3")).status?.state === "Ready", "the third host is Ready");
    await cluster.stadion("drain", "rack-3", "--wait");
    await leaving.stop();
    expect(await cluster.stadion("delete", "host", "rack-3")).toContain("rack-3 deleted");
  });

  test("once its join token has expired no machine joins, and one that has joined still restarts", async () => {
    const past = new Date(Date.now() - 1000).toISOString();
    const patched = await cluster.api("PATCH", "/apis/stadion.dev/v1alpha1/credentials/hosts", {
      body: { spec: { expiresAt: past } },
    });
    expect(patched.status).toBe(200);
    await expect(cluster.startAgent("late", ...SIMULATED, "--join", joinToken)).rejects.toThrow("it has expired");
    expect((await agent.stop()).code).toBe(0);
    agent = await cluster.startAgent("rack-1", ...SIMULATED, "--join", joinToken, "--label", "region=back");
    await until(async () => (await hostNamed("rack-1")).status.labels.region === "back", "it has reported again");
  });
});

test("renewed certificates are taken up with no restart, and allocation goes on", async () => {
  async function servedSerial(): Promise<string> {
    const socket = connectTls({
      host: "127.0.0.1",
      port: gateway.ports.api,
      ca: readKubeconfig(cluster.kubeconfig).ca,
    });
    await once(socket, "secureConnect");
    const { serialNumber } = socket.getPeerX509Certificate()!;
    socket.destroy();
    return serialNumber;
  }
  const before = await servedSerial();
  await cluster.stadion("init", "--renew", "--out", cluster.out);
  const renewed = new X509Certificate(readFileSync(path.join(cluster.out, "server/cert.pem"))).serialNumber;
  expect(renewed).not.toBe(before);
  for (const node of cluster.nodes) {
    node.child.kill("SIGHUP");
    await until(() => node.output().includes("Reloaded server configuration"), "the node has reloaded");
  }
  await until(async () => (await servedSerial()) === renewed, "the gateway serves the new certificate");
  await cluster.apply(fleetManifest("after", 1, { namespace: "eu" }));
  await cluster.untilReady("after", 1, "eu");
  expect(await allocateEverywhere(await create("fresh", "allocator"), "eu")).toEqual(GRANTED);
  expect(await allocateEverywhere(await newToken(cluster, "fresh-eu", "allocator", "eu"), "eu")).toEqual(GRANTED);
});

test("servers stop cleanly on SIGTERM, and no log holds a secret", async () => {
  for (const server of [supervisor, gateway]) expect((await server.stop()).code).toBe(0);
  const { keys } = JSON.parse(readFileSync(path.join(cluster.out, "cluster.json"), "utf8"));
  for (const secret of [...Object.values(keys), parseJoinToken(joinToken).secret, tokenOfHost("rack-1")]) {
    expect(cluster.log().includes(secret as string)).toBe(false);
  }
});
