import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { explainRisks } from "../../../../actors/explain/cluster.js";
import type { Facts } from "../../../../actors/explain/index.js";
import type { MatchEntry } from "../../../../protocol/records/index.js";
import type { Match, MatchOutcome } from "../../../../protocol/resources/index.js";
import { ensureHistory, HistoryStream, KEEP_DAYS } from "../../../../services/lib/history/index.js";
import { streamsOf } from "../../../../services/lib/journal/index.js";
import { record, removal, startJournalRig, type JournalRig, type RigGateway } from "../../../support/gateway.js";
import { auditEntry, FIRST_START, historyWriter, matchEntry } from "../../../support/history.js";
import { until } from "../../../support/wait.js";
import { seededRandom } from "../../../support/world/clock.js";

const ROOT = "/apis/stadion.dev/v1alpha1";
const MATCHES = `${ROOT}/namespaces/default/matches`;
const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const nameOf = ({ match }: { match: Match }) => match.metadata.name;

function useHistory(bytes: number) {
  const settings = { replicas: 1, keepDays: KEEP_DAYS, bytes };
  const parts = {} as { rig: JournalRig; gateway: RigGateway; write: ReturnType<typeof historyWriter> };
  beforeAll(async () => {
    parts.rig = await startJournalRig();
    await ensureHistory(parts.rig.nats, settings);
    [parts.gateway, parts.write] = [await parts.rig.addGateway(), historyWriter(parts.rig.nats)];
  });
  afterAll(() => parts.rig.stop());

  async function listAll(url: string, gateway = parts.gateway): Promise<Match[]> {
    const all: Match[] = [];
    for (let next: string | undefined = ""; next !== undefined;) {
      const page: any = await gateway.get(`${url}&continue=${next}`);
      all.push(...page.items);
      next = page.metadata.continue;
    }
    return all;
  }

  async function endedAfter(cursor: string, query = "") {
    const all = { items: [] as any[], gaps: [] as any[] };
    for (;;) {
      const page = await parts.gateway.get(`${MATCHES}/ended?after=${cursor}&${query}`);
      if (page.items.length + page.gaps.length === 0) return all;
      all.items.push(...page.items);
      all.gaps.push(...page.gaps);
      cursor = page.cursor;
    }
  }
  const cursorNow = async (): Promise<string> => (await parts.gateway.get(`${MATCHES}/ended`)).cursor;
  const stream = (part: "log" | "index") => new HistoryStream(parts.rig.nats, "matches", part);
  return Object.assign(parts, { settings, listAll, endedAfter, cursorNow, stream });
}

/** Entries are written as of a journal that is newer than the rig's, so that a reader who starts now gets them. */
const LATER_ERA = 2 ** 48;

describe("a history that is mostly in its stored index", () => {
  const history = useHistory(16 * 2 ** 20);
  const random = seededRandom(1);
  const outcomes: MatchOutcome[] = ["Finished", "Finished", "Unhealthy", "Ended"];
  // They end in another order than they begin, and a few last very long.
  const entries = range(6000)
    .map((index) => {
      const endedAt = FIRST_START + 1000 * (index + (index % 997 === 0 ? 4000 : 200 * random()));
      return matchEntry(index, {
        namespace: index % 5 === 0 ? "other" : "default",
        fleet: index % 1999 === 1 ? "rare" : `fleet-${index % 11}`,
        outcome: index % 1501 === 2 ? "Crashed" : outcomes[index % 4],
        endedAt: new Date(endedAt).toISOString(),
      });
    })
    .sort((left, right) => left.match.status.endedAt!.localeCompare(right.match.status.endedAt!));
  const newestFirst = entries
    .map(({ match }) => match)
    .sort((left, right) => right.status.startedAt.localeCompare(left.status.startedAt));
  const joined = matchEntry(11, { fleet: "fleet-0" });
  const about = { namespace: "default", name: nameOf(joined) };
  const files = [{ path: "crash.dmp", bytes: 7 }];
  let fresh: RigGateway;

  beforeAll(async () => {
    // Two gateways index at once.
    await history.rig.addGateway();
    await history.write([{ type: "requestIds", id: "ids", ...about, requestIds: ["the 101st"] }]);
    for (let at = 0; at < entries.length; at += 20) await history.write(entries.slice(at, at + 20));
    await history.write([{ type: "files", id: "files", ...about, files }]);
    const isIndexed = async () => {
      const { state, config } = (await history.stream("index").info())!;
      const id = (await history.stream("log").info())!.config.metadata!.id! + config.metadata!.id!;
      return state.messages > 512 && (await history.stream("index").read(`${id}.checkpoint`))!.sequence > 512;
    };
    await until(isIndexed, "the index is stored");
    fresh = await history.rig.addGateway();
  });

  const since = new Date(FIRST_START + 5_500_000).toISOString();
  test.each<[string, (match: Match) => boolean]>([
    ["limit=700", () => true],
    ["limit=2&fleet=rare", ({ status }) => status.fleet === "rare"],
    ["limit=1&outcome=Crashed", ({ status }) => status.outcome === "Crashed"],
    ["limit=50&fleet=fleet-3&outcome=Ended", ({ status }) => status.fleet === "fleet-3" && status.outcome === "Ended"],
    [`limit=200&since=${since}`, ({ status }) => status.endedAt! >= since],
    ["limit=40&fieldSelector=status.nodeName=host-7", ({ status }) => status.nodeName === "host-7"],
  ])("the pages of %s hold each match once, newest first", async (query, isWanted) => {
    const names = (matches: Match[]) => matches.map(({ metadata }) => metadata.name);
    const wanted = newestFirst.filter(isWanted);
    expect(wanted.length).toBeGreaterThan(2);
    expect(names(await history.listAll(`${ROOT}/matches?${query}`))).toEqual(names(wanted));
    const inDefault = wanted.filter(({ metadata }) => metadata.namespace === "default");
    expect(names(await history.listAll(`${MATCHES}?${query}`, fresh))).toEqual(names(inDefault));
  });

  test.each([
    "?limit=20",
    "?outcome=Crashed",
    "?fleet=rare",
    "?fleet=none",
    "?requestId=request-7",
    "?requestId=none",
    `/${about.name}`,
  ])("%s reads few of the 300 chunks", async (query) => {
    const read = vi.spyOn(HistoryStream.prototype, "read");
    expect((await fresh.api("GET", MATCHES + query)).status).toBe(200);
    expect(read.mock.calls.filter(([which]) => typeof which === "number").length).toBeLessThan(20);
    read.mockRestore();
  });

  test("a match is found by its name and by any request id, with its files, in its namespace alone", async () => {
    for (const query of ["requestId=request-11", "requestId=the%20101st", `fieldSelector=metadata.name=${about.name}`])
      expect((await fresh.get(`${MATCHES}?${query}`)).items).toMatchObject([{ metadata: about, status: { files } }]);
    expect((await fresh.get(`${MATCHES}/${about.name}`)).status.files).toEqual(files);
    const listed = await history.listAll(`${MATCHES}?fleet=fleet-0`);
    expect(listed.filter(({ status }) => status.files)).toMatchObject([{ metadata: about }]);
    const elsewhere = `${ROOT}/namespaces/other/matches`;
    expect((await fresh.api("GET", `${elsewhere}/${about.name}`)).status).toBe(404);
    expect(await fresh.names(`${elsewhere}?requestId=request-11`)).toEqual([]);
  });

  test("a cursor from long ago gives each end once, and goes on from any of them", async () => {
    const [log] = (await history.cursorNow()).split("-");
    const wanted = entries.filter(({ match }) => match.metadata.namespace === "default");
    const { items, gaps } = await history.endedAfter(`${log}-1-0-0-0`);
    expect([items.map(nameOf), gaps]).toEqual([wanted.map(nameOf), []]);
    const rare = await history.endedAfter(items[1234].cursor, "fleet=rare");
    const later = wanted.slice(1235).filter(({ match }) => match.status.fleet === "rare");
    expect(rare.items.map(nameOf)).toEqual(later.map(nameOf));
  });

  test("an index that is lost is made again", async () => {
    await (await streamsOf(history.rig.nats)).delete(history.stream("index").name);
    await ensureHistory(history.rig.nats, history.settings);
    await until(async () => (await history.stream("index").info())!.state.messages > 512, "it is stored again");
    expect(await fresh.names(`${MATCHES}?requestId=request-11`)).toEqual([about.name]);
  });
});

describe("a small history", () => {
  const history = useHistory(2 ** 20);
  const pending = (entry: object & { id: string }) =>
    record("PendingMatch", entry.id, { entry, at: 0 }, { namespace: "" });

  test("an entry is seen once while it is in the journal, in both, and in the log", async () => {
    const entry = matchEntry(1);
    const seen = async () => [
      await history.gateway.names(`${MATCHES}?`),
      await history.gateway.names(`${MATCHES}?requestId=request-1`),
    ];
    const once = [[nameOf(entry)], [nameOf(entry)]];
    await history.rig.append([pending(entry)]);
    expect(await seen()).toEqual(once);
    const risks = () => explainRisks({ cluster: history.gateway.context.health(), now: Date.now() } as Facts);
    expect(await until(() => risks().find(({ code }) => code === "HistoryBehind"), "why knows")).toMatchObject({
      message: expect.stringContaining("1 wait in the journal"),
    });
    const cursor = await history.cursorNow();
    await history.write([entry]);
    expect(await seen()).toEqual(once);
    await history.rig.append([removal(pending(entry))]);
    expect(await seen()).toEqual(once);
    expect((await history.endedAfter(cursor)).items).toEqual([]);
  });

  test("only HostLost is corrected: a match that a restore ends again keeps its first record", async () => {
    const cursor = await history.cursorNow();
    const ends = (index: number, ...outcomes: MatchOutcome[]): MatchEntry[] =>
      outcomes.map((outcome) => matchEntry(index, { fleet: "twice", outcome }));
    for (const entry of [...ends(2, "HostLost", "HostLost", "Crashed"), ...ends(3, "Finished", "HostLost", "Ended")])
      await history.write([entry], LATER_ERA);
    const outcomes = async (query: string) =>
      (await history.listAll(`${MATCHES}?fleet=twice&${query}`)).map(({ status }) => status.outcome);
    expect(await outcomes("limit=1")).toEqual(["Finished", "Crashed"]);
    expect([await outcomes("outcome=HostLost"), await outcomes("outcome=Ended")]).toEqual([[], []]);
    expect(
      (await history.endedAfter(cursor)).items.map(({ match, corrects }) => [match.status.outcome, corrects]),
    ).toEqual([
      ["HostLost", undefined],
      ["Crashed", true],
      ["Finished", undefined],
    ]);
  });

  test("a match that is lost, plays on and is lost again has the record of its last loss", async () => {
    const cursor = await history.cursorNow();
    const lostAt = (endedAt: string, requestIds: string[], corrects?: true): MatchEntry => {
      const entry = matchEntry(4, { fleet: "flaky", outcome: "HostLost", endedAt, requestIds });
      return { ...entry, id: `${entry.id}/${endedAt}`, corrects };
    };
    const [first, second, repeated] = [1, 2, 3].map((hour) => `2026-01-01T0${hour}:00:00.000Z`) as [
      string,
      string,
      string,
    ];
    for (const entry of [lostAt(first, ["a"]), lostAt(second, ["a", "b"], true), lostAt(repeated, ["a"])])
      await history.write([entry], LATER_ERA);
    for (const query of ["fleet=flaky", "requestId=b", `fleet=flaky&since=${second}`])
      expect(await history.listAll(`${MATCHES}?${query}`), query).toMatchObject([
        { status: { endedAt: second, requestIds: ["a", "b"] } },
      ]);
    expect(
      (await history.endedAfter(cursor)).items.map(({ match, corrects }) => [match.status.endedAt, corrects]),
    ).toEqual([
      [first, undefined],
      [second, true],
    ]);
  });

  test("the first end of an adopted match corrects nothing", async () => {
    const cursor = await history.cursorNow();
    await history.write([{ ...matchEntry(5), corrects: true }], LATER_ERA);
    expect((await history.endedAfter(cursor)).items.map(({ corrects }) => corrects)).toEqual([undefined]);
  });

  test("a gap shows in lists, in a failed look-up and to a reader of ends", async () => {
    const cursor = await history.cursorNow();
    const gap = { dropped: 7, since: FIRST_START + 10_000, until: FIRST_START + 20_000 };
    await history.write([{ type: "gap", id: "gap", gap }], LATER_ERA);
    const lacks = expect.stringContaining("lacks 7 entries");
    const list = await history.gateway.api("GET", `${MATCHES}?requestId=request-9`);
    expect([list.body.gaps, list.headers.warning]).toMatchObject([[{ dropped: 7 }], lacks]);
    expect(await history.gateway.get(`${MATCHES}/${nameOf(matchEntry(9))}`)).toMatchObject({
      code: 404,
      message: lacks,
    });
    expect((await history.gateway.get(`${MATCHES}?since=2026-01-02T00:00:00Z`)).gaps).toBeUndefined();
    expect((await history.endedAfter(cursor)).gaps).toMatchObject([{ dropped: 7 }]);
  });

  test("the audit log is read by object and by time, and an entry that was sent twice shows once", async () => {
    const write = historyWriter(history.rig.nats, "audit");
    await write([auditEntry(1), auditEntry(2, { name: "other" }), auditEntry(3, { kind: "Secret" })]);
    await write([auditEntry(1), auditEntry(4)]);
    const read = async (query: object) =>
      (await history.gateway.context.history.audit({ limit: 10, ...query })).items.map(({ summary }) => summary);
    expect(await read({ kind: "Fleet", name: "arena" })).toEqual(["change 4", "change 1"]);
    expect(await read({ since: FIRST_START + 3000 })).toEqual(["change 4", "change 3"]);
  });

  test.each([
    ["?outcome=Lost", 'outcome is "Lost": use one of Running, Finished'],
    ["?since=yesterday", 'since is "yesterday": use a duration'],
    ["?continue=x", "continue is not a token"],
    ["/ended?after=12", 'after is "12", which is no cursor'],
    ["/ended?waitSeconds=61", "waitSeconds is 61"],
  ])("%s is refused by name", async (query, message) => {
    expect((await history.gateway.get(MATCHES + query)).message).toContain(message);
  });

  test("past its size it forgets its oldest, says so to a cursor, and finds all that it keeps", async () => {
    const cursor = await history.cursorNow();
    const entries = range(14_000).map((index) => matchEntry(100 + index));
    await history.write(entries);
    for (const index of range(300)) await history.write([matchEntry(20_000 + index)]);
    expect((await history.stream("log").info())!.state.first_seq).toBeGreaterThan(10);
    const oldest = async () => {
      const all = await history.listAll(`${MATCHES}?limit=5000`);
      const { metadata, status } = all.at(-1)!;
      const found = await history.gateway.names(`${MATCHES}?requestId=${status.requestIds[0]}`);
      return found[0] === metadata.name && all;
    };
    const kept = await until(oldest, "the oldest match that is listed is found by its request id");
    expect(kept.length).toBeGreaterThan(1000);
    expect(kept.map(({ metadata }) => metadata.name).slice(300)).toEqual(
      entries
        .map(nameOf)
        .reverse()
        .slice(0, kept.length - 300),
    );
    // The log may still be shrinking, and overtake the reader again.
    expect((await history.endedAfter(cursor)).gaps[0]?.message).toContain("no longer reaches");
  });
});
