/** A real gateway that gets more allocations over HTTP at once than it can begin. No time is judged, only order. */
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { encode } from "../../../protocol/codec.js";
import { TOO_MANY, UNCHECKED_MAX } from "../../../services/gateway/http/entrance.js";
import { grpcAllocator, inFleet } from "../../support/allocator.js";
import { startJournalRig, type JournalRig, type RigGateway } from "../../support/gateway.js";
import { until } from "../../support/wait.js";

const HEALTH = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
const head = (length: number) =>
  `POST /gameserverallocation HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${length}\r\n\r\n`;
const allocation = (body: string) => head(body.length) + body;
const ordinary = { gameServerSelectors: [inFleet("arena")] };
/** It is answered 400 once it has been checked. */
const INVALID = allocation("{");
const ON_EACH = 100;

let rig: JournalRig;
let gateway: RigGateway;
beforeAll(async () => {
  rig = await startJournalRig();
  const grant = encode({ state: "Allocated", gameServerName: "arena-1", ports: [] });
  rig.nats.subscribe("stadion.v1.actor.*.Pool.default.arena", { callback: (_, asked) => void asked.respond(grant) });
});
afterAll(() => rig.stop());

function dial(localAddress?: string): { socket: Socket; text: string; statuses(): number[] } {
  const socket = connect({ host: "127.0.0.1", port: gateway.ports.http, localAddress });
  onTestFinished(() => void socket.destroy());
  const statuses = () => [...caller.text.matchAll(/HTTP\/1.1 (\d+)/g)].map(([, code]) => Number(code));
  const caller = { socket, text: "", statuses };
  socket.on("data", (chunk) => (caller.text += chunk));
  return caller;
}

/** A connection that the gateway has accepted. */
async function open(localAddress?: string) {
  const caller = dial(localAddress);
  caller.socket.write(HEALTH);
  await once(caller.socket, "data");
  caller.text = "";
  return caller;
}

/** The gateway is in this process, so it finds all that `send` writes in one pass. */
async function prepareFlood(count: number) {
  gateway = await rig.addGateway();
  const callers = await Promise.all(Array.from({ length: Math.ceil(count / ON_EACH) }, () => open()));
  const statuses = () => callers.flatMap((caller) => caller.statuses());
  return {
    statuses,
    send: () => callers.forEach(({ socket }) => socket.write(INVALID.repeat(ON_EACH))),
    answered: () => until(() => statuses().length === callers.length * ON_EACH, "the flood is answered"),
  };
}

test("past its bound a caller is refused before its body has come, and another caller is served first", async () => {
  const flood = await prepareFlood(UNCHECKED_MAX + 1000);
  const [late, other] = [await open(), await open("127.0.0.2")];
  flood.send();
  late.socket.write(head(100));
  other.socket.write(INVALID + allocation(JSON.stringify(ordinary)));

  await once(other.socket, "data");
  expect(flood.statuses().filter((status) => status === 400).length).toBeLessThan(UNCHECKED_MAX / 2);
  await flood.answered();
  await until(() => other.statuses().length === 2, "the other caller is answered");
  expect([late.statuses(), other.statuses()]).toEqual([[503], [400, 200]]);
  expect(late.text).toContain("Retry-After: 1");
  expect(late.text).toContain(TOO_MANY);
  const refused = flood.statuses().filter((status) => status === 503).length;
  expect(refused).toBeGreaterThan(1000 - 2 * ON_EACH);
  const metrics = await (await fetch(`http://127.0.0.1:${gateway.ports.http}/metrics`)).text();
  expect(metrics).toContain(`stadion_gateway_busy_total ${refused + 1}\n`);

  late.socket.write(" ".repeat(100) + allocation(JSON.stringify(ordinary)));
  await until(() => late.statuses().length === 2, "the refused caller is answered again");
  expect(late.statuses()).toEqual([503, 200]);
});

test("new connections are accepted ahead of the allocations that wait", async () => {
  const flood = await prepareFlood(3000);
  flood.send();
  for (let ahead = 0; ahead < 100; ahead++) dial();
  await open();
  expect(flood.statuses().length).toBeLessThan(1500);
  await flood.answered();
  expect(new Set(flood.statuses())).toEqual(new Set([400]));
});

test("gRPC and the GameServerAllocation resource are refused at the same entrance", async () => {
  gateway = await rig.addGateway();
  gateway.context.entrance.refuses = () => true;
  const client = grpcAllocator(`127.0.0.1:${gateway.ports.grpc}`);
  onTestFinished(() => client.close());
  expect(await client.allocate(ordinary)).toMatchObject({ code: 14, details: TOO_MANY });
  expect(await client.check()).toHaveProperty("status");
  const path = "/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations";
  expect(await gateway.api("POST", path, { body: {} })).toMatchObject({
    status: 503,
    headers: { "retry-after": "1" },
    body: { message: TOO_MANY },
  });
  expect((await gateway.api("GET", "/api/v1/namespaces")).status).toBe(200);
});
