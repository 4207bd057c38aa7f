/** Calls to another cluster, against a gRPC server that has Agones' service and nothing else. */
import { Server, ServerCredentials, status as Code } from "@grpc/grpc-js";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { parseAllocationRequest } from "../../../../protocol/resources/index.js";
import { grpcTransport } from "../../../../services/gateway/allocator/clusters/grpc-transport.js";
import type { Connection } from "../../../../services/gateway/allocator/clusters/links.js";
import { allocatorMethods } from "../../../../services/gateway/allocator/methods.js";
import { createAuthority, issueCertificate, type KeyPair } from "../../../../services/lib/pki/index.js";
import { PROXY_PASSWORD, startProxy, useProxyVariables } from "../../../support/proxy.js";

const GRANT = {
  gameServerName: "arena-1",
  address: "203.0.113.7",
  ports: [{ name: "default", port: 7001 }],
  counters: { seats: { count: { value: 0 }, capacity: { value: 4 } } },
};

const server = new Server();
let [authority, client] = [] as KeyPair[] as [KeyPair, KeyPair];
let port: number;
let heard: any[];
let answer: (respond: (error: object | null, reply?: object) => void) => void;

beforeAll(async () => {
  authority = await createAuthority();
  client = await issueCertificate(authority, "client", ["client"]);
  const own = await issueCertificate(authority, "allocator", ["localhost", "studio.test"]);
  const pair = { private_key: Buffer.from(own.key), cert_chain: Buffer.from(own.cert) };
  const Allocate = ({ request }: any, respond: any) => (heard.push(request), answer(respond));
  server.addService({ Allocate: allocatorMethods().Allocate }, { Allocate });
  const mutual = ServerCredentials.createSsl(Buffer.from(authority.cert), [pair], true);
  port = await new Promise((resolve) => server.bindAsync("127.0.0.1:0", mutual, (_error, bound) => resolve(bound)));
});
afterAll(() => server.forceShutdown());
beforeEach(() => {
  heard = [];
  answer = (respond) => respond(null, GRANT);
});

function link(changes: Partial<Connection> = {}) {
  const transport = grpcTransport(false);
  onTestFinished(() => transport.close());
  const linked = transport.linkTo({
    policy: "b",
    endpoints: [`localhost:${port}`],
    ca: authority.cert,
    ...client,
    ...changes,
  });
  const allocate = (body = {}, timeoutMs = 60_000): Promise<any> =>
    linked.allocate(
      "games",
      { ...(parseAllocationRequest(body) as any).request, requestId: "é", claim: "c" },
      timeoutMs,
    );
  return { ...linked, allocate };
}

test("the request is Agones' own, goes to no further cluster, and is never wider than it was written", async () => {
  const inFleet = { key: "agones.dev/fleet", operator: "In", values: ["arena"] };
  const grant = await link().allocate({
    multiClusterSetting: { enabled: true },
    selectors: [{ gameServerName: "arena-1", gameServerState: "Allocated", matchExpressions: [inFleet] }],
    counters: { seats: { action: "Increment", amount: 2, capacity: 0 } },
    metadata: { labels: { mode: "duel" } },
  });
  const matchLabels = { "agones.dev/fleet": "arena", "stadion.dev/game-server-name": "arena-1" };
  expect(heard).toMatchObject([
    {
      namespace: "games",
      gameServerSelectors: [{ gameServerState: "ALLOCATED", matchLabels }],
      counters: { seats: { action: { value: "Increment" }, amount: { value: "2" }, capacity: {} } },
      metadata: { labels: { mode: "duel" } },
    },
  ]);
  expect(heard[0]).not.toHaveProperty("multiClusterSetting");
  const counters = { seats: { count: 0, capacity: 4 } };
  expect(grant).toMatchObject({ ...GRANT, counters, state: "Allocated", source: `localhost:${port}` });
});

test.each([
  [Code.RESOURCE_EXHAUSTED, "there is no available GameServer to allocate", { state: "UnAllocated" }],
  [Code.ABORTED, "too many concurrent requests have overwhelmed the system", { state: "UnAllocated" }],
  [Code.RESOURCE_EXHAUSTED, "a proxy's own limit", { error: { code: "Busy" } }],
  [Code.UNKNOWN, "anything else", { error: { code: "Busy" } }],
])("only an answer that shows that nothing was taken is a refusal (%s, %s)", async (code, details, reply) => {
  answer = (respond) => respond({ code, details });
  expect(await link().allocate()).toMatchObject(reply);
});

test("silence is Unavailable, and Agones takes no give-back", async () => {
  answer = () => {};
  expect(await link().allocate({}, 200)).toMatchObject({ error: { code: "Unavailable" } });
  expect(await link().giveBack("games", [])).toMatchObject({ error: { code: "NotApplicable" } });
});

test("an endpoint that is out of reach passes the call to the next", async () => {
  // The certificate is not for this name.
  const { allocate } = link({ endpoints: [`127.0.0.1:${port}`, `localhost:${port}`] });
  expect([(await allocate()).source, heard.length]).toEqual([`localhost:${port}`, 1]);
});

test("a wrong authority or key sends nothing, and no problem repeats a credential", async () => {
  const stranger = await createAuthority();
  const replies = [await link({ ca: stranger.cert }).allocate(), await link({ key: stranger.key }).allocate()];
  expect(replies.map(({ error }) => error.message)).toEqual([
    expect.stringContaining("certificate"),
    expect.stringContaining("not a pair"),
  ]);
  expect(heard).toEqual([]);
  answer = (respond) => respond({ code: Code.UNAUTHENTICATED, details: "Bearer hunter2 is unknown" });
  expect((await link({ token: "hunter2" }).allocate()).error.message).toMatch(/UNAUTHENTICATED: Bearer (?!hunter2)/);
});

test("it goes through HTTPS_PROXY", async () => {
  const proxy = await startProxy();
  const endpoints = [`studio.test:${port}`];
  useProxyVariables({ HTTPS_PROXY: proxy.url });
  expect(await link({ endpoints }).allocate()).toMatchObject({ state: "Allocated" });
  expect(proxy.seen).toEqual([`CONNECT studio.test:${port}`]);
  useProxyVariables({ HTTPS_PROXY: proxy.url.replace("ci:", "other:") });
  const { message } = (await link({ endpoints }).allocate()).error;
  expect(message).toContain(`through the proxy ${proxy.host}`);
  expect(message).not.toContain(PROXY_PASSWORD);
});
