/** The allocator as it runs in production: a real gateway, supervisor and NATS, with TLS and credentials. */
import { X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect as connectHttp2 } from "node:http2";
import { request } from "node:https";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { credentials, status as Code } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { grpcTransport } from "../../../../services/gateway/allocator/clusters/grpc-transport.js";
import { startGateway, type Gateway } from "../../../../services/gateway/index.js";
import { ensureJournal } from "../../../../services/lib/journal/index.js";
import { silentLogger as log } from "../../../../services/lib/log/index.js";
import {
  createAuthority,
  hashToken,
  issueCertificate,
  tlsFilesIn,
  writeTlsFiles,
  type KeyPair,
} from "../../../../services/lib/pki/index.js";
import { startSupervisor } from "../../../../services/supervisor/index.js";
import { allocateOverRest, grpcAllocator, inFleet } from "../../../support/allocator.js";
import { startNats, type TestNats } from "../../../support/nats.js";
import { until } from "../../../support/wait.js";

const ADMIN = "admin-token";
const NAMES = ["localhost", "127.0.0.1"];
// No fleet exists, so a caller that is let in hears "no server", from the supervisor.
const BODY = { namespace: "games", gameServerSelectors: [inFleet("arena")] };

const folder = mkdtempSync(path.join(tmpdir(), "stadion-allocator-"));
const clientCaFile = path.join(folder, "studio.pem");
let server: TestNats;
let supervisor: ReturnType<typeof startSupervisor>;
let gateway: Gateway;
let cluster: KeyPair;
let matchmaker: KeyPair;
let stranger: KeyPair;

beforeAll(async () => {
  const [studio, other] = [await createAuthority(), await createAuthority()];
  cluster = await createAuthority();
  [matchmaker, stranger] = [
    await issueCertificate(studio, "matchmaker", ["m"]),
    await issueCertificate(other, "x", ["x"]),
  ];
  await writeTlsFiles(folder, cluster, "first", NAMES);
  writeFileSync(clientCaFile, studio.cert);
  server = await startNats();
  const nats = await server.connect();
  const journal = await ensureJournal(nats, { shardCount: 2, replicas: 1 });
  supervisor = startSupervisor({ nats, journal, name: "one", log, alone: true });
  gateway = await startGateway({
    ...{ nats, journal, log, dev: false, adminTokenSha256: hashToken(ADMIN) },
    tls: { ...tlsFilesIn(folder), clientCaFiles: [clientCaFile] },
    listen: { host: "127.0.0.1", api: 0, http: 0, grpc: 0 },
  });
  await supervisor.ready;
});
afterAll(async () => {
  await gateway.stop();
  await supervisor.stop();
  await server.stop();
  rmSync(folder, { recursive: true });
});

interface Caller {
  pair?: KeyPair;
  token?: string;
  origin?: string;
}
const headersOf = ({ token, origin }: Caller): Record<string, string> => ({
  ...(token && { authorization: `Bearer ${token}` }),
  ...(origin && { origin }),
});

function overHttps(port: number, caller: Caller, route = "/gameserverallocation", body: object = BODY) {
  const options = { ...caller.pair, ca: cluster.cert, headers: headersOf(caller), method: "POST", agent: false };
  return new Promise<{ status: number; serverName: string }>((resolve, reject) => {
    request(`https://127.0.0.1:${port}${route}`, options, (response) => {
      const { subject }: X509Certificate = (response.socket as any).getPeerX509Certificate();
      response.resume().on("end", () => resolve({ status: response.statusCode!, serverName: subject }));
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

async function overHttp2(caller: Caller): Promise<number> {
  const session = connectHttp2(`https://127.0.0.1:${gateway.ports.grpc}`, { ...caller.pair, ca: cluster.cert });
  const stream = session.request({ ":method": "POST", ":path": "/gameserverallocation", ...headersOf(caller) });
  const { code } = JSON.parse(await text(stream.end(JSON.stringify(BODY))));
  session.close();
  return code;
}

function grpcClient({ pair }: Caller) {
  const [key, cert] = pair ? [Buffer.from(pair.key), Buffer.from(pair.cert)] : [];
  const client = grpcAllocator(
    `127.0.0.1:${gateway.ports.grpc}`,
    credentials.createSsl(Buffer.from(cluster.cert), key, cert),
  );
  onTestFinished(() => client.close());
  return client;
}

async function expectEverywhere(caller: Caller, status: number, code: Code): Promise<void> {
  expect((await grpcClient(caller).allocate(BODY, headersOf(caller))).code).toBe(code);
  expect(await overHttp2(caller)).toBe(code);
  for (const port of [gateway.ports.grpc, gateway.ports.api])
    expect((await overHttps(port, caller)).status).toBe(status);
}

async function tokenOf(name: string, spec: object): Promise<Caller> {
  const credential = { apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name } };
  const body = { ...credential, spec: { ...spec, tokenSha256: hashToken(name) } };
  const made = await overHttps(gateway.ports.api, { token: ADMIN }, "/apis/stadion.dev/v1alpha1/credentials", body);
  expect(made.status).toBe(201);
  return { token: name };
}

test("a certificate from the studio's authority may allocate, over gRPC and REST on one port", () =>
  expectEverywhere({ pair: matchmaker }, 429, Code.RESOURCE_EXHAUSTED));

test("so may an allocator's token", async () =>
  expectEverywhere(await tokenOf("here", { role: "allocator", namespaces: ["games"] }), 429, Code.RESOURCE_EXHAUSTED));

test("nothing, an unknown token, a stranger's certificate and the cluster's own are no credential", async () => {
  const own = await issueCertificate(cluster, "nats", ["nats"]);
  for (const caller of [{}, { token: "unknown" }, { pair: stranger }, { pair: own }]) {
    await expectEverywhere(caller, 401, Code.UNAUTHENTICATED);
  }
});

test("a viewer, and an allocator of another namespace, are forbidden", async () => {
  await expectEverywhere(await tokenOf("viewer", { role: "viewer" }), 403, Code.PERMISSION_DENIED);
  await expectEverywhere(
    await tokenOf("there", { role: "allocator", namespaces: ["other"] }),
    403,
    Code.PERMISSION_DENIED,
  );
});

test("a page of another origin is forbidden, even with a good certificate", async () => {
  await expectEverywhere({ pair: matchmaker, origin: "https://example.com" }, 403, Code.PERMISSION_DENIED);
  const { api } = gateway.ports;
  expect((await overHttps(api, { pair: matchmaker, origin: `https://127.0.0.1:${api}` })).status).toBe(429);
});

test("plain HTTP takes no allocation, even with a good token", async () => {
  const { status, body } = await allocateOverRest(
    `http://127.0.0.1:${gateway.ports.http}`,
    BODY,
    headersOf({ token: ADMIN }),
  );
  expect([status, body.message]).toEqual([401, expect.stringContaining("TLS")]);
});

test("health needs no credential", async () => {
  await until(async () => (await grpcClient({}).check()).status === "SERVING", "the gateway serves");
});

test("another cluster needs a certificate or a token, to allocate and to give back", async () => {
  const transport = grpcTransport(false);
  onTestFinished(() => transport.close());
  const spec = { scheduling: "Packed" as const, selectors: [{ gameServerState: "Ready" as const }] };
  async function callAs(credential: object) {
    const link = transport.linkTo({
      policy: "b",
      endpoints: [`127.0.0.1:${gateway.ports.grpc}`],
      ca: cluster.cert,
      ...credential,
    });
    const debt = { requestId: "match", claim: crypto.randomUUID() };
    return [await link.allocate("games", { spec, ...debt }, 60_000), await link.giveBack("games", [debt])];
  }
  for (const credential of [matchmaker, { token: ADMIN }])
    expect(await callAs(credential)).toMatchObject([{ state: "UnAllocated" }, ["NothingTaken"]]);
  const refused = { error: { code: "Unavailable", message: expect.stringContaining("answered UNAUTHENTICATED") } };
  for (const credential of [{}, stranger, { token: "guess" }])
    expect(await callAs(credential)).toEqual([refused, refused]);
});

test("the server's certificate and the client authority are replaced without a restart", async () => {
  const successor = await createAuthority();
  const pair = await issueCertificate(successor, "matchmaker", ["m"]);
  await writeTlsFiles(folder, cluster, "second", NAMES);
  writeFileSync(clientCaFile, successor.cert);
  const isReloaded = async () => {
    const { status, serverName } = await overHttps(gateway.ports.grpc, { pair });
    return status === 429 && serverName === "CN=second";
  };
  await until(isReloaded, "both files are in use", { everyMs: 200 });
  await expectEverywhere({ pair: matchmaker }, 401, Code.UNAUTHENTICATED);
});
