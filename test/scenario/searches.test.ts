import { expect, test } from "vitest";
import { poolAddress, shardOf, type Address } from "../../protocol/addresses.js";
import { DEFAULT_ALLOCATION_SPEC } from "../../protocol/resources/index.js";
import { fleet, World } from "../support/world.js";

test.each([[["arena"]], [["arena", "lobby"]]])(
  "a search of %j that waits for a fleet that does not exist yet asks a few times a second, and then gets its server",
  async (pools) => {
    const world = await World.start();
    const stops = pools.map((pool) => ({ pool, selectors: [0] }));
    const request = { spec: DEFAULT_ALLOCATION_SPEC, requestId: "match", waitSeconds: 30 };
    const answer = world.send(
      { kind: "Ticket", namespace: "default", name: "match" },
      { type: "ticket.open", request, stops },
    );
    await world.advance(2000);
    expect(world.get("Ticket", "match")!.data.attempt / pools.length).toBeLessThanOrEqual(10);
    await world.apply(fleet("arena", 1));
    expect(await world.settle(answer)).toMatchObject({ state: "Allocated" });
  },
);

test("a search whose question was lost while the fleet's shard moved asks again as soon as that serves", async () => {
  const world = await World.start({ supervisors: 2, shards: 8 });
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  const ownerOf = (address: Address) =>
    [...world.supervisors.values()].find(
      ({ supervisor }) => supervisor.slots[shardOf(address, 8)]!.state === "Serving",
    );
  const leaver = ownerOf(poolAddress("default", "arena"))!;
  const tickets = [..."abcdefgh"].map((name): Address => ({ kind: "Ticket", namespace: "default", name }));
  const ticket = tickets.find((each) => ownerOf(each) !== leaver)!;
  void leaver.supervisor.leave();
  const slot = leaver.supervisor.slots[shardOf(poolAddress("default", "arena"), 8)]!;
  let answer: Promise<any> | undefined;
  let askedAt = 0;
  world.clock.afterStep = () => {
    if (answer || slot.state === "Serving") return;
    const request = { spec: DEFAULT_ALLOCATION_SPEC, requestId: ticket.name };
    [answer, askedAt] = [
      world.send(ticket, { type: "ticket.open", request, stops: [{ pool: "arena", selectors: [0] }] }),
      world.clock.now(),
    ];
  };
  await world.until(() => answer !== undefined, "the shard to move");
  expect(await world.settle(answer!)).toMatchObject({ state: "Allocated" });
  expect(world.clock.now() - askedAt).toBeLessThan(200);
});
