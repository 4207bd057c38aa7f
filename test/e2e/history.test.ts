import { spawnSync } from "node:child_process";
import path from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { createClient, type Allocated, type EndedMatch, type StadionClient } from "../../services/client/index.js";
import { streamsOf } from "../../services/lib/journal/index.js";
import { fleetManifest } from "../support/api.js";
import { commandsOf } from "../support/cli.js";
import { spawnCommand } from "../support/command.js";
import { connectAsServer } from "../support/history.js";
import { newToken } from "../support/new-token.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { openWatch } from "../support/watch.js";

const MATCHES = "/apis/stadion.dev/v1alpha1/namespaces/default/matches";
const DAY_NS = 86_400e9;
const lacksKubectl = spawnSync("kubectl", ["version", "--client"]).status !== 0;

const dev = useDev({ runtime: "simulated", args: ["--keep-days", "7"], env: { STADION_KEEP_AUDIT_DAYS: "90" } });
const { succeeds, fails } = commandsOf(dev);
let client: StadionClient;

beforeAll(async () => {
  client = createClient(await dev.connect(), { timeoutMs: 90_000 });
  for (const name of ["arena", "duel"]) await dev.apply(fleetManifest(name, 4));
});

const begin = async (requestId: string, fleet = "arena") =>
  (await client.allocate({ fleet, requestId, waitSeconds: 60 })) as Allocated;
const end = ({ gameServerName }: Allocated) =>
  dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${gameServerName}`);
async function play(requestId: string, fleet?: string): Promise<string> {
  const grant = await begin(requestId, fleet);
  await end(grant);
  return grant.matchName;
}
const nextOf = async (ends: AsyncIterator<EndedMatch>): Promise<EndedMatch> => (await ends.next()).value;
const namesIn = ({ items }: any): string[] => items.map((item: any) => (item.match ?? item).metadata.name);

test("a match is watched from its start to its end, and then found, described and explained", async () => {
  const { metadata } = (await dev.api("GET", MATCHES)).body;
  const watch = (query: string) =>
    openWatch(dev.kubeconfig, `${MATCHES}?watch=true&resourceVersion=${metadata.resourceVersion}&${query}`);
  const [first, second] = [await begin("first"), await begin("second", "duel")];
  expect((await client.match(first.matchName)).status).toMatchObject({ outcome: "Running", requestIds: ["first"] });
  await end(first);
  const changes = async (query: string, count: number) => {
    const opened = await watch(query);
    onTestFinished(() => void opened.close());
    await until(() => opened.events.length >= count, "the watch has its events");
    return opened.events.map(({ type, object }) => `${type} ${object.status.outcome}`);
  };
  expect(await changes("fleet=arena", 2)).toEqual(["ADDED Running", "MODIFIED Ended"]);
  expect(await changes("fleet=arena&outcome=Running", 2)).toEqual(["ADDED Running", "DELETED Ended"]);

  const lines = [
    "get matches",
    "get matches --request-id first --since 1h -o json",
    "get matches --fleet duel -o json",
  ];
  const [table, byId, byFleet, described] = await Promise.all(
    [...lines, `describe match ${first.matchName}`].map((line) => succeeds(line)),
  );
  expect(table).toMatch(RegExp(`^NAME +OUTCOME.*\n${second.matchName} +Running +duel .*\n${first.matchName} +Ended`));
  expect([byId, byFleet].map((json) => namesIn(JSON.parse(json!)))).toEqual([[first.matchName], [second.matchName]]);
  expect(described).toMatch(/Outcome: +Ended.*Why:\n +\S+ deleted its server/s);
  expect(await fails("get fleets --outcome Crashed")).toContain('use it with "get matches"');
  expect((await dev.api("DELETE", `${MATCHES}/${first.matchName}`)).status).toBe(405);
  await expect(client.match("arena-0000000a")).rejects.toMatchObject({ name: "MatchError", code: "NotFound" });
});

test.skipIf(lacksKubectl)("kubectl pages through matches (skipped where none is on PATH)", async () => {
  const name = await play("by kubectl");
  const args = ["--kubeconfig", dev.kubeconfig, "--cache-dir", path.join(dev.dir, "kubectl")];
  const { stdout } = await spawnCommand("kubectl", [...args, "get", "matches", "--chunk-size", "1"]).ended;
  const listed = namesIn((await dev.api("GET", MATCHES)).body);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => line.split(" ")[0]),
  ).toEqual(["NAME", name, ...listed.slice(1)]);
});

test("a matchmaker reads fleets and matches in its namespaces, and an allocator reads none", async () => {
  const name = await play("for roles");
  const [matchmaker, allocator] = await Promise.all([
    newToken(dev, "a", "matchmaker", "default"),
    newToken(dev, "b", "allocator"),
  ]);
  const fleets = "/apis/agones.dev/v1/namespaces/default/fleets";
  const urls = [
    MATCHES,
    `${MATCHES}/ended`,
    fleets,
    MATCHES.replace("default", "other"),
    fleets.replace("fleets", "gameservers"),
  ];
  const statuses = (token: string) =>
    Promise.all(urls.map(async (url) => (await dev.api("GET", url, { token })).status));
  expect(await statuses(matchmaker)).toEqual([200, 200, 200, 403, 403]);
  expect(await statuses(allocator)).toEqual([403, 403, 403, 403, 403]);

  const clientOf = async (token: string) =>
    createClient(await dev.connect({ user: undefined, pass: undefined, token }));
  const limited = await clientOf(matchmaker);
  expect((await limited.match(name)).status.outcome).toBe("Ended");
  await expect(limited.match(name, { namespace: "other" })).rejects.toMatchObject({ code: "Forbidden" });
  await expect((await clientOf(allocator)).ended().next()).rejects.toMatchObject({ code: "Forbidden" });
});

test("ends come once each through kill -9 of everything, and one cursor serves the client, NATS and REST", async () => {
  // "Now" is what the gateway has read, which may lag behind its answer to a delete.
  await client.match(await play("too early"));
  const ends = client.ended({ fleet: "arena" });
  const names = [await play("one")];
  await play("of another fleet", "duel");
  const { cursor, match } = await nextOf(ends);
  expect(match.metadata.name).toBe(names[0]);
  names.push(await play("two"));
  await dev.kill();
  await dev.start();
  names.push(await play("three"));
  expect(namesIn({ items: [await nextOf(ends), await nextOf(ends)] })).toEqual(names.slice(1));
  const waiting = ends.next();
  await ends.return!();
  expect((await waiting).done).toBe(true);

  const body = JSON.stringify({ fleet: "arena", after: cursor });
  const overNats = await (await dev.connect()).request("stadion.v1.matches.default.ended", body, { timeout: 30_000 });
  const overRest = await dev.api("GET", `${MATCHES}/ended?fleet=arena&after=${cursor}`);
  expect([namesIn(overNats.json()), namesIn(overRest.body)]).toEqual([names.slice(1), names.slice(1)]);
});

test("the streams have the given ages and a size, and a lost one is made again for the entries that wait", async () => {
  const streams = await streamsOf(await connectAsServer(dev));
  const configs = await Promise.all(
    ["MATCHES", "AUDIT"].map(async (log) => (await streams.info(`STADION_${log}`)).config),
  );
  expect(configs.map(({ max_age, max_bytes }) => [max_age / DAY_NS, max_bytes > 0])).toEqual([
    [7, true],
    [90, true],
  ]);
  const { cursor } = (await dev.api("GET", `${MATCHES}/ended`)).body;
  await streams.delete("STADION_MATCHES");
  const name = await play("while it is lost");
  const ends = client.ended({ after: cursor });
  expect(await nextOf(ends)).toMatchObject({ match: { metadata: { name } }, gaps: [{ message: expect.any(String) }] });
  await ends.return!();
});
