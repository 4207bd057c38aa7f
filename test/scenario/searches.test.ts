import { expect, test } from "vitest";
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
