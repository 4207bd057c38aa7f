/** What a real gateway keeps of large objects that change often, measured in its heap. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { EVENTS_BYTES_MAX } from "../../../../services/gateway/read-model/events.js";
import { SERVER_HISTORY_BYTES_MAX } from "../../../../services/gateway/read-model/store.js";
import { HISTORY_BYTES_MAX } from "../../../../services/gateway/read-model/table.js";
import { record, server, set, startJournalRig, type JournalRig, type RigGateway } from "../../../support/gateway.js";
import { heldBytes, MIB } from "../../../support/memory.js";

const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";
const MAPS = "/api/v1/namespaces/default/configmaps";
const IN_BATCH = 8;
/** For the buffers of NATS' client and of the codec. */
const SLACK = 12 * MIB;

let rig: JournalRig;
let gateway: RigGateway;
beforeEach(async () => {
  rig = await startJournalRig();
  gateway = await rig.addGateway();
  await rig.append([set("arena")]);
});
afterEach(() => rig.stop());

const large = (seed: number) => String(seed).padEnd(80_000, "x");
const versionOf = async (url: string) => (await gateway.get(url)).metadata.resourceVersion;

function game(annotation: string, count: number) {
  const made = server("game", "arena", "Allocated");
  made.data.meta.annotations = { state: annotation };
  made.data.counters = { kills: { count, capacity: 1e6 } };
  return made;
}

/** How much more the process holds once `write` has been called for each number, a batch at a time. */
async function growthOver(count: number, write: (numbers: number[]) => Promise<unknown>): Promise<number> {
  await gateway.context.model.sync();
  const before = await heldBytes();
  for (let from = 0; from < count; from += IN_BATCH)
    await write(Array.from({ length: IN_BATCH }, (_, offset) => from + offset));
  await gateway.context.model.sync();
  return (await heldBytes()) - before;
}

test("a large annotation that stays the same is kept once, and pushes no change out", async () => {
  const from = await versionOf(SERVERS);
  expect(await growthOver(600, (counts) => rig.append(counts.map((n) => game(large(0), n))))).toBeLessThan(SLACK);
  const watch = await gateway.watch(`${SERVERS}?watch=true&resourceVersion=${from}`, {
    parse: (line) => {
      const { metadata, status } = JSON.parse(line).object;
      return { object: {}, seen: [status.counters.kills.count, metadata.annotations.state === large(0)] };
    },
  });
  await watch.summary(600);
  expect(watch.events.map(({ seen }) => seen)).toEqual(Array.from({ length: 600 }, (_, count) => [count, true]));
});

test("one that changes each time fills the history, whose oldest changes then give 410", async () => {
  const from = await versionOf(SERVERS);
  const growth = await growthOver(1200, (counts) => rig.append(counts.map((n) => game(large(n), n))));
  expect(growth).toBeLessThan(SERVER_HISTORY_BYTES_MAX);
  const recent = await versionOf(SERVERS);
  await rig.append([game("small", 0)]);
  const watchFrom = async (version: string) =>
    (await gateway.watch(`${SERVERS}?watch=true&resourceVersion=${version}`)).summary(1);
  expect([await watchFrom(from), await watchFrom(recent)]).toEqual([["ERROR 410"], ["MODIFIED game"]]);
});

test("the sets that servers' changes refer to count too", async () => {
  const annotated = (n: number) =>
    record(
      "GameServerSet",
      "arena",
      { ...set("arena").data, meta: { annotations: { state: large(n) } } },
      { pool: "arena" },
    );
  const growth = await growthOver(1200, (counts) => rig.append(counts.flatMap((n) => [annotated(n), game("", n)])));
  expect(growth).toBeLessThan(SERVER_HISTORY_BYTES_MAX);
});

test("an open watch does not keep the objects that it began with", async () => {
  const maps = (seed: number) => (names: number[]) =>
    rig.append(names.map((n) => record("ConfigMap", `map-${n}`, { spec: { data: { key: large(seed + n) } } })));
  await growthOver(400, maps(0));
  const watch = await gateway.watch(`${MAPS}?watch=true&labelSelector=none`);
  expect(await growthOver(400, maps(1000))).toBeLessThan(HISTORY_BYTES_MAX);
  watch.close();
});

test("events with long messages are bounded, and the newest stay", async () => {
  const about = (n: number) => ({ kind: "Fleet", namespace: "default", name: `fleet-${n}` }) as const;
  const eventsOf = (names: number[]) =>
    names.map((n) => ({ about: about(n), at: 0, reason: "Long", message: large(n) }));
  const growth = await growthOver(1000, (names) => rig.append([], { events: eventsOf(names) }));
  expect(growth).toBeLessThan(2 * EVENTS_BYTES_MAX);
  expect([0, 999].map((n) => gateway.context.model.eventsAbout(about(n)).length)).toEqual([0, 1]);
});
