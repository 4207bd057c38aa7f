/** Faults that operators have met in other systems. Those of releases are with their strategies. */
import { expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { fleet, World } from "../support/world.js";

const namesOf = (world: World, state?: string) => world.servers({ state }).map(({ name }) => name);

test("a fleet that cannot start makes few events, and holds up no other (Agones 1557)", async () => {
  const world = await World.start({ shards: 1, behaviours: { "broken:1": { cannotStart: true } } });
  await world.apply(fleet("broken", 3, { image: "broken:1" }));
  await world.apply(fleet("arena", 2));
  await world.advance(300_000);
  const events = world.journal.events.length;
  await world.advance(300_000);
  expect(world.journal.events.length - events).toBeLessThan(200);
  await world.apply(fleet("arena", 6));
  await world.untilCensus({ Ready: 6 }, "arena", 1000);
});

test("a surplus server that is still starting goes before a Ready one (Agones 2052)", async () => {
  const world = await World.start({ behaviours: () => ({ readyMs: 10_000 }) });
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  const ready = namesOf(world);
  await world.apply(fleet("arena", 4));
  await world.untilCensus({ Ready: 2, Scheduled: 2 });
  await world.apply(fleet("arena", 2));
  await world.advance(1000);
  expect(namesOf(world)).toEqual(ready);
});

test("an allocation whose reply is lost strands no server, and the match is never reclaimed (Agones 607)", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 3));
  await world.untilCensus({ Ready: 3 });
  const lost: string[] = [];
  world.network.intercept = ({ subject, data }) =>
    subject.startsWith("_INBOX.") && lost.length < 2 && lost.push((decode(data) as any).gameServerName) > 0;
  const { gameServerName } = await world.allocate("arena", { requestId: "match-1" });
  expect(lost).toEqual([gameServerName, gameServerName]);
  await world.advance(700_000);
  expect(namesOf(world, "Allocated")).toEqual([gameServerName]);
});

test("a server that its host refuses for lack of room starts on another (Agones 2683)", async () => {
  const world = await World.start({ hosts: [{ portRanges: { default: [7000, 7003] } }] });
  let refusals = 0;
  world.network.intercept = ({ data }) => void (refusals += Number(JSON.stringify(decode(data)).includes('"refused"')));
  // Pools on different shards count on the same room.
  await world.settle(Promise.all([..."abcd"].map((name) => world.sendApply(fleet(name, 3)))));
  await world.untilCensus({ Ready: 4, PortAllocation: 8 });
  expect(refusals).toBeGreaterThan(0);
  world.startHost("host-1");
  await world.untilCensus({ Ready: 12 });
  expect(world.servers({ host: "host-0" })).toHaveLength(4);
});

test("the servers of a rebooted host are replaced, matches too, and give back their ports (Agones 2683)", async () => {
  const world = await World.start({ hosts: [{ portRanges: { default: [7000, 7002] } }] });
  await world.apply(fleet("arena", 3));
  await world.untilCensus({ Ready: 3 });
  await world.allocate("arena");
  const dead = namesOf(world);
  world.killAgent("host-0");
  world.hosts.get("host-0")!.runtime.reboot();
  await world.advance(3000);
  world.startHost("host-0");
  await world.untilCensus({ Ready: 3 }, "arena", 10_000);
  expect(namesOf(world).filter((name) => dead.includes(name))).toEqual([]);
});
