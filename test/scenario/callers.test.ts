/** What the typed client and a gateway's callers hear, and when, on the virtual clock. */
import { expect, test } from "vitest";
import { decode, encode } from "../../protocol/codec.js";
import { failure } from "../../protocol/errors.js";
import { FLEET_LABEL, parseAllocationRequest } from "../../protocol/resources/index.js";
import { subjects } from "../../protocol/subjects.js";
import { Callers } from "../simulation/callers.js";
import { fleet, World } from "../support/world.js";

const ARENA = { selectors: [{ matchLabels: { [FLEET_LABEL]: "arena" } }] };
const requestOf = (body: object) => (parseAllocationRequest(body) as any).request;

async function start(replicas = 0) {
  const world = await World.start();
  await world.apply(fleet("arena", replicas));
  await world.apply(fleet("other", 0));
  await world.advance(2000);
  const callers = new Callers(world, 1);
  return { world, client: callers.client, gateway: callers.gateways.get("gateway-0")! };
}

/** While `isBusy` holds, every request that a gateway sends to a shard is answered Busy, and does not arrive. */
function answerBusy(world: World, isBusy: (request: any) => boolean): void {
  const bus = world.network.busOf(world.supervisors.get("supervisor-0")!.process);
  world.network.intercept = ({ data, reply }) => {
    const { request } = (decode(data) as any)?.message ?? {};
    if (!reply || !request || !isBusy(request)) return false;
    bus.publish(reply, encode(failure("Busy", "too much to do")));
    return true;
  };
}

async function expectNobodyWaits(world: World): Promise<void> {
  await world.apply(fleet("arena", 1));
  await world.advance(5000);
  expect(world.census()).toEqual({ Ready: 1 });
}

test.each([0.5, 3, 8, 20, 37].flatMap((seconds) => [[seconds, "arena"] as const, [seconds, undefined] as const]))(
  "the typed client that waits %d s for fleet %s hears UnAllocated when that time is up",
  async (waitSeconds, name) => {
    const { world, client } = await start();
    const askedAt = world.clock.now();
    const answer = await world.settle(client.allocate({ fleet: name, waitSeconds }));
    expect(answer).toMatchObject({ state: "UnAllocated", reason: expect.stringContaining("no servers") });
    expect((world.clock.now() - askedAt) / 1000 - waitSeconds).toSatisfy((late: number) => late >= 0 && late < 0.5);
    await expectNobodyWaits(world);
  },
);

test("a caller without an id whose resend hears Busy goes on waiting, and gets the next server", async () => {
  const { world, gateway } = await start();
  const answer = gateway.allocate(requestOf({ ...ARENA, waitSeconds: 30 }));
  await world.advance(500);
  answerBusy(world, () => true);
  await world.advance(5000);
  await world.apply(fleet("arena", 1));
  expect(await world.settle(answer)).toMatchObject({ state: "Allocated" });
});

test("a first attempt that hears Busy is passed on at once", async () => {
  const { world, gateway } = await start();
  answerBusy(world, () => true);
  const answer = await world.settle(gateway.allocate(requestOf({ ...ARENA, waitSeconds: 30 })), 100);
  expect(answer).toMatchObject({ error: { code: "Busy" } });
});

test("the wait of a caller that hangs up is withdrawn, also if the shard is busy just then", async () => {
  const { world, gateway } = await start();
  let hangUp!: () => void;
  void gateway.allocate(requestOf({ ...ARENA, waitSeconds: 60 }), (run) => (hangUp = run));
  await world.advance(500);
  const busyUntil = world.clock.now() + 2000;
  answerBusy(world, () => world.clock.now() < busyUntil);
  hangUp();
  await world.advance(3000);
  await expectNobodyWaits(world);
});

test.each(["arena", undefined])("an aborted wait for fleet %s is not sent again by a gateway", async (name) => {
  const { world, client } = await start();
  const patience = new AbortController();
  const answer = client.allocate({ fleet: name, waitSeconds: 60, signal: patience.signal }).catch((error) => error);
  await world.advance(3000);
  patience.abort("enough");
  expect(await world.settle(answer)).toBe("enough");
  await world.advance(2000);
  await expectNobodyWaits(world);
});

test("a request that expires before a shard reads it is Busy, and takes no server", async () => {
  const { world, client, gateway } = await start(1);
  const { process } = world.supervisors.get("supervisor-0")!;
  const deadline = world.clock.now() + 400;
  process.freeze();
  world.clock.after(600, () => process.wake());
  const answers = Promise.all([
    client.allocate({ fleet: "arena", deadline }).catch(({ code }) => code),
    gateway.allocate(requestOf({ ...ARENA, deadline })).then((answer: any) => answer.error?.code),
    gateway.allocate(requestOf({ deadline })).then((answer: any) => answer.error?.code),
  ]);
  expect(await world.settle(answers)).toEqual(["Busy", "Busy", "Busy"]);
  expect(world.census()).toEqual({ Ready: 1 });
});

test("a request whose deadline had passed when it was sent is UnAllocated, as is a wait that its deadline ends", async () => {
  const { world, client } = await start();
  const late = await world.settle(world.request(subjects.allocateFromFleet("default", "arena"), { deadline: 1 }));
  expect(late).toMatchObject({ state: "UnAllocated", reason: "the request's deadline has passed" });
  expect(await world.settle(client.allocate({ fleet: "arena", deadline: 1 }))).toMatchObject({ state: "UnAllocated" });
  for (const name of ["arena", undefined]) {
    const answer = client.allocate({ fleet: name, waitSeconds: 60, deadline: world.clock.now() + 3000 });
    expect(await world.settle(answer)).toMatchObject({ reason: expect.stringContaining("no server") });
  }
});

test("closing the typed client withdraws a wait whose id it made up", async () => {
  const { world, client } = await start();
  const answer = client.allocate({ fleet: "arena", waitSeconds: 60 }).catch(({ code }) => code);
  await world.advance(500);
  await client.close();
  expect(await world.settle(answer)).toBe("Unavailable");
  await expectNobodyWaits(world);
});
