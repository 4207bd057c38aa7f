/** The typed client on a real NATS, against responders that misbehave on cue. */
import type { Msg, NatsConnection } from "nats";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { decode, encode } from "../../../protocol/codec.js";
import { createClientWith } from "../../../services/client/client.js";
import { connect, createClient, type StadionClient } from "../../../services/client/index.js";
import { systemPorts } from "../../../services/lib/bus/index.js";
import { startNats, type TestNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";
import { VirtualClock } from "../../support/world/clock.js";

const GRANT = { state: "Allocated", gameServerName: "arena-1", address: "127.0.0.1", ports: [], nodeName: "host" };
const REFUSAL = { state: "UnAllocated", reason: "none is Ready" };
const BUSY = { error: { code: "Busy", message: "try again" } };

let server: TestNats;
let nats: NatsConnection;
let client: StadionClient;

beforeAll(async () => {
  server = await startNats();
  nats = await server.connect();
  client = await connect({ servers: server.address, timeoutMs: 60_000 });
});
afterAll(async () => {
  await client.close();
  await server.stop();
});

/** Gives the requests that arrive. `reply` returns the answer to the nth, or nothing to stay silent. */
async function respond(subject: string, reply: (count: number) => object | undefined) {
  const heard: { body: any; message: Msg }[] = [];
  const subscription = nats.subscribe(`stadion.v1.allocate.${subject}`, {
    callback(_error, message) {
      const answer = reply(heard.push({ body: decode(message.data), message }));
      if (answer) message.respond(encode(answer));
    },
  });
  onTestFinished(() => subscription.unsubscribe());
  await nats.flush();
  return heard;
}

test("one request id and one deadline are kept through Busy and silence", async () => {
  const heard = await respond("default.arena", (count) => [BUSY, undefined, BUSY, GRANT][count - 1]);
  const allocation = await client.allocate({ fleet: "arena" });
  expect(allocation).toEqual({ ...GRANT, requestId: heard[0]!.body.requestId });
  expect(heard[0]!.body).toEqual({ requestId: expect.any(String), deadline: expect.any(Number) });
  expect(heard.map(({ body }) => body)).toEqual(Array(Math.max(4, heard.length)).fill(heard[0]!.body));
});

test("a fleet with no responder is asked for on the namespace's subject, in every selector", async () => {
  const heard = await respond("games", () => REFUSAL);
  const options = { namespace: "games", fleet: "absent", preferred: [{ matchLabels: { map: "dust" } }] };
  expect(await client.allocate({ ...options, requestId: "match-1" })).toEqual({ ...REFUSAL, requestId: "match-1" });
  const matchExpressions = [{ key: "agones.dev/fleet", operator: "In", values: ["absent"] }];
  expect(heard[0]!.body.selectors).toEqual([{ matchLabels: { map: "dust" }, matchExpressions }, { matchExpressions }]);
});

test("a grant that answers an earlier attempt is not lost", async () => {
  const heard = await respond("default.arena", (count) => {
    if (count === 2) heard[0]!.message.respond(encode(GRANT));
    return undefined;
  });
  expect(await client.allocate({ fleet: "arena" })).toMatchObject(GRANT);
});

test("a refusal of an earlier attempt does not hide what the latest takes", async () => {
  const heard = await respond("default.arena", (count) => {
    if (count === 2) heard[0]!.message.respond(encode(REFUSAL));
    return count >= 2 ? GRANT : undefined;
  });
  expect(await client.allocate({ fleet: "arena" })).toMatchObject(GRANT);
});

test("a resend asks for what is left of the wait", async () => {
  const heard = await respond("default.arena", (count) => (count > 1 ? GRANT : undefined));
  await client.allocate({ fleet: "arena", waitSeconds: 100 });
  expect(heard[0]!.body.waitSeconds).toBe(100);
  expect(heard[1]!.body.waitSeconds).toBeLessThan(100);
});

test("an abort rejects with its reason, and withdraws the wait", async () => {
  const heard = await respond("default.arena", (count) => (count > 1 ? REFUSAL : undefined));
  const controller = new AbortController();
  const call = client.allocate({ fleet: "arena", waitSeconds: 100, requestId: "m", signal: controller.signal });
  controller.abort(new Error("the players left"));
  await expect(call).rejects.toThrow("the players left");
  await until(() => heard.length > 1, "the withdrawal arrives");
  expect(heard[1]!.body).toEqual({ requestId: "m", deadline: 1 });
});

test("it goes on through a restart of NATS", async () => {
  let isBack = false;
  await respond("default.arena", () => (isBack ? GRANT : undefined));
  const call = client.allocate({ fleet: "arena" });
  await server.restart();
  isBack = true;
  expect(await call).toMatchObject(GRANT);
});

test("at its deadline it tells an unknown outcome from Busy, and gives the id", async () => {
  const clock = new VirtualClock();
  const hurried = createClientWith({ ...systemPorts, clock }, nats, { timeoutMs: 300 });
  await respond("default.busy", () => BUSY);
  await respond("default.silent", () => undefined);
  const outcomes = ["busy", "silent"].map((fleet) =>
    hurried.allocate({ fleet, requestId: fleet }).catch((error) => error),
  );
  // A Busy that comes after the deadline is no answer, so time passes only once each has gone there and back.
  for (let passedMs = 0; passedMs < 1500; passedMs += 25) {
    await nats.flush();
    await nats.flush();
    await clock.run(25);
  }
  expect(await Promise.all(outcomes)).toMatchObject([
    { name: "AllocationError", code: "Busy", requestId: "busy" },
    { name: "AllocationError", code: "Unavailable", requestId: "silent" },
  ]);
});

test("an invalid request rejects with its field", async () => {
  await respond("default.arena", () => ({ error: { code: "Invalid", message: "no", field: "lists" } }));
  await expect(client.allocate({ fleet: "arena" })).rejects.toMatchObject({ code: "Invalid", field: "lists" });
});

test.each([
  { namespace: "default.arena" },
  { namespace: "*" },
  { namespace: "" },
  { fleet: ">" },
  { fleet: "" },
  { fleet: "a..b" },
  { fleet: "arena 0\r\nPUB other" },
  { waitSeconds: NaN },
])("%j is refused before anything is sent", async (options) => {
  const heard = await respond(">", () => GRANT);
  await expect(client.allocate(options)).rejects.toMatchObject({ code: "Invalid", field: Object.keys(options)[0] });
  await nats.flush();
  expect(heard).toEqual([]);
});

test("closing fails the calls in flight, and leaves a borrowed connection open", async () => {
  const borrowed = createClient(nats);
  const call = borrowed.allocate({ fleet: "arena" });
  await borrowed.close();
  await expect(call).rejects.toMatchObject({ code: "Unavailable" });
  await expect(borrowed.allocate()).rejects.toMatchObject({ code: "Unavailable" });
  expect(nats.isClosed()).toBe(false);
});
