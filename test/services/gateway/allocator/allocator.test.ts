/** The gateway's allocator on a real NATS, in front of a pool that answers only when told to. */
import type { Msg, NatsConnection } from "nats";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { decode, encode } from "../../../../protocol/codec.js";
import type { AllocationRequest } from "../../../../protocol/resources/index.js";
import { createAllocator, IN_FLIGHT_MAX } from "../../../../services/gateway/allocator/allocator.js";
import { silentLogger as log } from "../../../../services/lib/log/index.js";
import { inFleet } from "../../../support/allocator.js";
import { startNats, type TestNats } from "../../../support/nats.js";
import { until } from "../../../support/wait.js";

const GRANT = { state: "Allocated", gameServerName: "arena-1" };
const spec: AllocationRequest["spec"] = {
  scheduling: "Packed",
  selectors: [{ ...inFleet("arena"), gameServerState: "Ready" }],
};

let server: TestNats;
let nats: NatsConnection;
beforeAll(async () => {
  server = await startNats();
  nats = await server.connect();
});
afterAll(() => server.stop());

function start() {
  const heard: Msg[] = [];
  const pool = nats.subscribe("stadion.v1.actor.*.Pool.default.arena", {
    callback: (_error, each) => void heard.push(each),
  });
  // A request for one fleet does not touch the read model.
  const allocator = createAllocator({ nats, log, shardCount: 4 } as any);
  onTestFinished(() => allocator.stop().then(() => pool.unsubscribe()));
  const messages = () => heard.map(({ data }) => (decode(data) as any).message);
  const grantAll = () => heard.splice(0).forEach((message) => message.respond(encode(GRANT)));
  return { allocator, heard, messages, grantAll };
}

test("past its bound it answers Busy without asking a pool, and recovers", async () => {
  const { allocator, heard, grantAll } = start();
  const calls = Array.from({ length: IN_FLIGHT_MAX.prompt }, () => allocator.allocate("default", { spec }));
  expect(await allocator.allocate("default", { spec })).toMatchObject({ error: { code: "Busy" } });
  calls.push(allocator.allocate("default", { spec, waitSeconds: 100 }));
  expect(allocator.load).toEqual({ prompt: IN_FLIGHT_MAX.prompt, waiting: 1, refusedBusy: 1 });
  await until(() => heard.length >= calls.length, "the pool has every request");
  grantAll();
  expect(await Promise.all(calls)).toEqual(calls.map(() => GRANT));
  expect(allocator.load).toMatchObject({ prompt: 0, waiting: 0 });
});

test("a fleet that fills the gateway leaves room for another's requests", async () => {
  const { allocator, heard, grantAll } = start();
  const lobby = nats.subscribe("stadion.v1.actor.*.Pool.other.arena", {
    callback: (_error, each) => void each.respond(encode(GRANT)),
  });
  onTestFinished(() => lobby.unsubscribe());
  const calls = Array.from({ length: IN_FLIGHT_MAX.prompt + 1 }, () => allocator.allocate("default", { spec }));
  expect(await calls.pop()).toMatchObject({ error: { code: "Busy" } });
  expect(await allocator.allocate("other", { spec })).toEqual(GRANT);
  await until(() => heard.length >= calls.length, "the pool has every request");
  grantAll();
  await Promise.all(calls);
});

test("a request without an id is resent under one short-lived id", async () => {
  const { allocator, messages, grantAll } = start();
  const call = allocator.allocate("default", { spec });
  const [first, second] = await until(() => messages().length > 1 && messages(), "it is sent again");
  expect(first).toMatchObject({ shortLived: true, request: { requestId: expect.any(String) } });
  expect(second).toEqual(first);
  grantAll();
  expect(await call).toEqual(GRANT);
});

test("resends of a waiting request are held once", async () => {
  const { allocator, heard, grantAll } = start();
  const calls = [1, 2, 3].map(() => allocator.allocate("default", { spec, requestId: "m", waitSeconds: 100 }));
  expect(allocator.load.waiting).toBe(1);
  await until(() => heard.length > 0, "the pool has the request");
  grantAll();
  expect(await Promise.all(calls)).toEqual([GRANT, GRANT, GRANT]);
});

test("a gateway that stops withdraws the waits that nobody could retry, and leaves the others queued", async () => {
  const { allocator, messages, heard } = start();
  const calls = [undefined, "m"].map((requestId) =>
    allocator.allocate("default", { spec, requestId, waitSeconds: 100 }),
  );
  const stopped = allocator.stop();
  const isWithdrawal = ({ request }: any) => request.deadline < Date.now();
  await until(() => heard.length >= 3 && messages().some(isWithdrawal), "the pool has both requests and a withdrawal");
  const [anonymous, ...later] = messages();
  // Any of the three may have been sent again since.
  heard[messages().findLastIndex(isWithdrawal)]!.respond(encode({ state: "UnAllocated", reason: "withdrawn" }));
  await stopped;
  expect(await Promise.all(calls)).toMatchObject(Array(2).fill({ error: { code: "Unavailable" } }));
  const withdrawn = later.filter(isWithdrawal).map(({ request }) => request.requestId);
  expect(new Set(withdrawn)).toEqual(new Set([anonymous.request.requestId]));
});
