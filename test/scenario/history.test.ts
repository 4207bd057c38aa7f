import { expect, test } from "vitest";
import { shardAddress } from "../../protocol/addresses.js";
import type { HistoryEntry } from "../../protocol/records/index.js";
import { auditEntry, matchEntry } from "../support/history.js";
import { fleet, World } from "../support/world.js";
import { NO_FAULTS } from "../support/world/network.js";

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);
const add = (world: World, entries: HistoryEntry[]) => world.ask(shardAddress(0), { type: "history.add", entries });
const drained = (world: World) =>
  world.until(() => world.all("PendingMatch").length + world.all("PendingAudit").length === 0, "an empty backlog");
const idsIn = (world: World) => world.history.entries.matches.map(({ id }) => id);

test("entries that come together share a message, and leave the journal", async () => {
  const world = await World.start();
  const entries = range(0, 600).map((index) => matchEntry(index));
  await add(world, entries);
  await drained(world);
  expect(world.history.entries.matches).toEqual(entries);
  expect(world.history.chunks).toBe(3);
});

test("an owner that dies between storing entries and forgetting them causes no repeat, an hour later", async () => {
  const world = await World.start({ hosts: 0 });
  world.history.listeners.push(() => world.killSupervisor("supervisor-0"));
  await add(world, [matchEntry(1), matchEntry(2)]);
  await world.advance(3_600_000);
  expect(world.all("PendingMatch")).toHaveLength(2);
  world.history.listeners.length = 0;
  world.startSupervisor("supervisor-0");
  await add(world, [matchEntry(3)]);
  await drained(world);
  expect(idsIn(world)).toEqual([1, 2, 3].map((index) => matchEntry(index).id));
});

test.each([1, 2, 3])(
  "each entry is stored once through lost and late messages and failovers (seed %i)",
  async (seed) => {
    const world = await World.start({ seed, supervisors: 2, hosts: 0 });
    for (const index of range(0, 20)) {
      await add(world, [matchEntry(index)]);
      world.network.faults = { drop: 0.3, repeat: 0.3, late: 0.3, lateMs: 4000 };
      await world.advance(world.random() * 600);
      if (index % 3 === 0) world.startSupervisor(`supervisor-${index % 2}`);
      world.network.faults = NO_FAULTS;
    }
    await drained(world);
    expect(idsIn(world)).toEqual(range(0, 20).map((index) => matchEntry(index).id));
  },
);

test("while the history is away allocation goes on, and what passes the bound becomes one gap", async () => {
  const bound = { records: 5, bytes: 1e6 };
  const world = await World.start({ settings: { historyBacklog: { matches: bound, audit: bound } } });
  await world.apply(fleet("arena", 1));
  await world.untilCensus({ Ready: 1 });
  world.history.isAway = true;
  for (const index of range(0, 12)) await add(world, [matchEntry(index)]);
  await add(world, [auditEntry(1)]);
  expect(await world.allocate("arena")).toMatchObject({ state: "Allocated" });
  await world.restartControlPlane();
  world.history.isAway = false;
  await drained(world);
  expect(world.history.entries.matches).toMatchObject([
    ...range(0, 5).map((index) => matchEntry(index)),
    { type: "gap", gap: { dropped: 7 } },
  ]);
  expect(world.history.entries.audit).toContainEqual(auditEntry(1));
});

test("an entry that an act waits for is refused by a full backlog, and not dropped", async () => {
  const bound = { records: 1, bytes: 1e6 };
  const world = await World.start({ hosts: 0, settings: { historyBacklog: { matches: bound, audit: bound } } });
  const require = (index: number) =>
    world.ask(shardAddress(0), { type: "history.add", entries: [auditEntry(index)], isRequired: true });
  world.history.isAway = true;
  expect(await require(1)).toEqual({});
  expect(await require(2)).toMatchObject({ error: { code: "Unavailable" } });
  world.history.isAway = false;
  await drained(world);
  expect(await require(3)).toEqual({});
  await drained(world);
  expect(world.history.entries.audit).toEqual([auditEntry(1), auditEntry(3)]);
});
