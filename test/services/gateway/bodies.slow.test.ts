/** The budget for bodies, on each port of a real gateway. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as connectHttp2 } from "node:http2";
import { connect, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { status as Code } from "@grpc/grpc-js";
import type { Msg } from "nats";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { encode } from "../../../protocol/codec.js";
import { BODIES_BYTES_MAX } from "../../../services/gateway/http/bodies.js";
import { tlsFilesIn } from "../../../services/lib/pki/index.js";
import { allocateOverRest, grpcAllocator, inFleet } from "../../support/allocator.js";
import { startJournalRig, TOKEN, type JournalRig, type RigGateway } from "../../support/gateway.js";
import { heldBytes, MIB } from "../../support/memory.js";
import { until } from "../../support/wait.js";

const GRANT = encode({ state: "Allocated", gameServerName: "arena-1", ports: [] });
const HALF = Buffer.alloc(96 * 1024, " ");
const ordinary = { gameServerSelectors: [inFleet("arena")] };

let rig: JournalRig;
let gateway: RigGateway;
let origin: string;
beforeAll(async () => {
  rig = await startJournalRig();
  gateway = await rig.addGateway();
  origin = `http://127.0.0.1:${gateway.ports.http}`;
  rig.nats.subscribe("stadion.v1.actor.*.Pool.default.arena", { callback: (_, asked) => void asked.respond(GRANT) });
});
afterAll(() => rig.stop());

const load = () => gateway.context.bodies.load;
const untilEmpty = () => until(() => load().arrivingBytes + load().wholeBytes === 0, "no body is counted");

/** Resolves once half the body is on its way. */
async function sendHalf(socket: Socket, path: string, half: Buffer) {
  const sender = { answer: "", close: () => socket.destroy() };
  socket.on("data", (chunk) => (sender.answer += chunk)).on("error", () => {});
  const headers = `Host: localhost\r\nAuthorization: Bearer ${TOKEN}\r\nContent-Length: ${2 * half.length}`;
  socket.write(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n`);
  await new Promise((resolve) => socket.write(half, resolve));
  return sender;
}

test("half bodies on every port share one budget, the oldest go, and other callers are served", async () => {
  const before = await heldBytes();
  const session = connectHttp2(`http://127.0.0.1:${gateway.ports.grpc}`);
  const overGrpc = session.request({
    ":method": "POST",
    ":path": "/allocation.AllocationService/Allocate",
    "content-type": "application/grpc",
  });
  const trailers = once(overGrpc.resume(), "trailers");
  overGrpc.write(HALF);
  await until(() => load().arrivingBytes > HALF.length, "the gRPC body is counted");

  const ca = readFileSync(tlsFilesIn(rig.dir).caFile);
  const [senders, large] = [[], Buffer.alloc(MIB / 2, " ")] as [Awaited<ReturnType<typeof sendHalf>>[], Buffer];
  for (let count = 0; count < 50; count++) {
    const socket = connectTls({ host: "127.0.0.1", port: gateway.ports.api, ca });
    senders.push(await sendHalf(socket, "/api/v1/namespaces/default/configmaps", large));
  }
  for (let count = 0; count < 1200; count++)
    senders.push(await sendHalf(connect(gateway.ports.http, "127.0.0.1"), "/gameserverallocation", HALF));

  expect((await trailers)[0]["grpc-status"]).toBe(String(Code.UNAVAILABLE));
  for (const first of [senders[0]!, senders[50]!]) {
    await until(() => first.answer.includes("slowest"), "the first sender is answered");
    expect(first.answer).toMatch(/^HTTP\/1.1 503 [^]*Retry-After: 1/);
  }
  expect(senders.at(-1)!.answer).toBe("");
  expect((await heldBytes()) - before, "of 137 MiB sent").toBeLessThan(BODIES_BYTES_MAX + 24 * MIB);

  const client = grpcAllocator(`127.0.0.1:${gateway.ports.grpc}`);
  expect(await client.allocate(ordinary)).toMatchObject({ gameServerName: "arena-1" });
  expect(await allocateOverRest(origin, JSON.stringify(ordinary) + HALF + " ")).toMatchObject({ status: 200 });
  const misnamed = { metadata: { name: "NOT A NAME" }, data: { key: large.toString() } };
  expect((await gateway.api("POST", "/api/v1/namespaces/default/configmaps", { body: misnamed })).status).toBe(422);
  expect(await (await fetch(`${origin}/metrics`)).text()).toMatch(/^stadion_gateway_bodies_refused_total [1-9]/m);

  client.close();
  session.destroy();
  for (const sender of senders) sender.close();
  await untilEmpty();
});

test("large requests that wait are counted, also once their callers have gone, and leave room for small ones", async () => {
  const heard: Msg[] = [];
  const pool = rig.nats.subscribe("stadion.v1.actor.*.Pool.default.empty", { callback: (_, m) => void heard.push(m) });
  await rig.nats.flush();
  const body = JSON.stringify({ gameServerSelectors: [inFleet("empty")] }).padEnd(190 * 1024);
  const hangUp = new AbortController();
  const refusedBefore = load().refused;
  for (let count = 1; load().refused === refusedBefore; count++) {
    const headers = { "stadion-wait-seconds": "100", "idempotency-key": `wait-${count}` };
    fetch(`${origin}/gameserverallocation`, { method: "POST", body, headers, signal: hangUp.signal }).catch(() => {});
    const isRead = () => load().wholeBytes === count * body.length || load().refused > refusedBefore;
    await until(isRead, "the body is read", { everyMs: 1 });
  }
  hangUp.abort();

  expect(await allocateOverRest(origin, body)).toMatchObject({
    status: 503,
    body: { message: expect.stringContaining("no room") },
  });
  expect(await allocateOverRest(origin, ordinary)).toMatchObject({ status: 200 });
  expect(load().wholeBytes).toBeGreaterThan(BODIES_BYTES_MAX - 4 * MIB);
  await until(
    () => (heard.splice(0).forEach((each) => each.respond(GRANT)), load().wholeBytes === 0),
    "all are served",
  );
  pool.unsubscribe();
});

test("a compressed request counts at its real size, and a watch of health not at all", async () => {
  const client = grpcAllocator(`127.0.0.1:${gateway.ports.grpc}`, undefined, {
    "grpc.default_compression_algorithm": 2,
  });
  onTestFinished(() => client.close());
  const watch = client.health.Watch({ service: "" }).on("error", () => {});
  await once(watch, "data");
  await untilEmpty();
  watch.cancel();

  const pool = rig.nats.subscribe("stadion.v1.actor.*.Pool.default.packed", { max: 1 });
  await rig.nats.flush();
  const metadata = { annotations: { map: "x".repeat(50_000) } };
  const call = client.allocate({ gameServerSelectors: [inFleet("packed")], metadata });
  for await (const asked of pool) {
    expect(load().wholeBytes).toBeGreaterThan(50_000);
    asked.respond(GRANT);
  }
  expect(await call).toMatchObject({ gameServerName: "arena-1" });
  await untilEmpty();
});
