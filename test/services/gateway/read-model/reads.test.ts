import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { encode } from "../../../../protocol/codec.js";
import { versionAt } from "../../../../protocol/records/index.js";
import { subjects } from "../../../../protocol/subjects.js";
import { EVENTS_PER_OBJECT_MAX } from "../../../../services/gateway/read-model/events.js";
import { HISTORY_LENGTH } from "../../../../services/gateway/read-model/store.js";
import { STREAM } from "../../../../services/lib/journal/index.js";
import {
  configMap,
  record,
  removal,
  server,
  set,
  startJournalRig,
  type JournalRig,
  type RigGateway,
} from "../../../support/gateway.js";
import { until } from "../../../support/wait.js";

let rig: JournalRig;
let gateway: RigGateway;
beforeAll(async () => {
  rig = await startJournalRig();
  gateway = await rig.addGateway();
});
afterAll(() => rig.stop());

const maps = (namespace: string) => `/api/v1/namespaces/${namespace}/configmaps`;
const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";
const versionOf = async (url: string) => (await gateway.get(url)).metadata.resourceVersion;

/** A path to NATS that the test can cut. */
async function startLink(address: string) {
  const sockets: Socket[] = [];
  let isCut = false;
  const listener = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(Number(address.split(":")[1]), "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await new Promise<void>((resolve) => listener.listen(0, "127.0.0.1", resolve));
  return {
    address: `127.0.0.1:${(listener.address() as AddressInfo).port}`,
    cut(cut: boolean) {
      isCut = cut;
      if (cut) for (const socket of sockets) socket.destroy();
    },
    close: () => listener.close(),
  };
}

describe("the read model", () => {
  test("a read sees every write acknowledged before it, and concurrent reads share markers", async () => {
    for (let round = 0; round < 20; round++) {
      const sequence = await rig.append([configMap("seen", { round: String(round) }, "fresh")]);
      const { metadata } = await gateway.get(`${maps("fresh")}/seen`);
      expect([metadata.labels.round, metadata.resourceVersion]).toEqual([
        String(round),
        String(versionAt(sequence, 0)),
      ]);
    }
    const { model } = gateway.context;
    const before = model.store.position;
    await Promise.all(Array.from({ length: 500 }, () => model.sync()));
    expect(model.store.position - before).toBeLessThan(5);
  });

  test("old markers are purged", async () => {
    await rig.addGateway();
    const manager = await rig.nats.jetstreamManager();
    const markers = async () =>
      (await manager.streams.info(STREAM, { subjects_filter: subjects.journalMarker })).state.subjects![
        subjects.journalMarker
      ]!;
    await until(async () => (await markers()) <= 2, "only the last markers are left");
  });

  test("a gateway that was purged past rebuilds, drops what was removed meanwhile, and ends its watches with 410", async () => {
    const link = await startLink(rig.natsServer.address);
    const cutOff = await rig.addGateway({ nats: await rig.natsServer.connect({ servers: link.address }) });
    const [kept, gone] = [configMap("kept", {}, "gap"), configMap("gone", {}, "gap")];
    const first = await rig.append([kept, gone], { shard: 1 });
    const watch = await cutOff.watch(`${maps("gap")}?watch=true`);
    const steady = await gateway.watch(`${maps("gap")}?watch=true`);
    await watch.summary(2);

    link.cut(true);
    await until(() => !cutOff.isReady(), "the gateway knows that it is cut off");
    await rig.append([removal(gone)], { shard: 1 });
    const version = versionAt(first, 0);
    const rewritten = await rig.append([{ ...kept, version, edited: version }], { shard: 1, oldest: 0 });
    await gateway.context.model.sync();
    await rig.purge(1, rewritten);
    link.cut(false);

    await watch.ended;
    expect(await watch.summary(3)).toEqual(["ADDED gone", "ADDED kept", "ERROR 410"]);
    expect((await cutOff.get(maps("gap"))).items).toEqual((await gateway.get(maps("gap"))).items);
    expect(await cutOff.names(maps("gap"))).toEqual(["kept"]);

    await rig.append([configMap("last", {}, "gap")], { shard: 1, oldest: rewritten });
    expect(await steady.summary(4), "a rewrite is no change").toEqual([
      "ADDED gone",
      "ADDED kept",
      "DELETED gone",
      "ADDED last",
    ]);
    await cutOff.stop();
    link.close();
  });

  test("a gateway is not ready while a shard needs batches from before the first that it read", async () => {
    const needed = configMap("needed", {}, "early");
    const first = await rig.append([needed], { shard: 2 });
    const second = await rig.append([], { shard: 2, oldest: first });
    await gateway.context.model.sync();
    await rig.purge(2, second);
    const late = await rig.addGateway();
    const names = late.names(maps("early"));
    await until(() => late.context.model.store.position > second, "it has read to the end");
    expect((await late.api("GET", "/readyz")).status).toBe(503);

    const version = versionAt(first, 0);
    await rig.append([{ ...needed, version, edited: version }], { shard: 2, oldest: second });
    expect(await names).toEqual(["needed"]);
    await late.stop();
  });

  test("a gateway loads in one pass although a purge has gone through what no shard needs", async () => {
    const kept = configMap("kept", {}, "holes");
    await rig.append([configMap("replaced", {}, "holes")], { shard: 3 });
    const purged = await rig.append([removal(configMap("replaced", {}, "holes"))], { shard: 3 });
    await rig.append([kept], { shard: 3, oldest: 0 });
    await gateway.context.model.sync();
    const { streams } = await (await rig.natsServer.connect()).jetstreamManager();
    await streams.deleteMessage(STREAM, purged, false);
    const late = await rig.addGateway();
    expect(await late.names(maps("holes"))).toEqual(["kept"]);
    await late.stop();
  });

  test("a namespace exists while something is in it, and default always does", async () => {
    const only = configMap("only", {}, "implied");
    await rig.append([only]);
    expect(await gateway.names("/api/v1/namespaces")).toEqual(expect.arrayContaining(["default", "implied"]));
    await rig.append([removal(only)]);
    expect((await gateway.api("GET", "/api/v1/namespaces/implied")).status).toBe(404);
  });

  test("events are counted, bounded for each object, and outlive it", async () => {
    const about = { kind: "Fleet", namespace: "default", name: "noisy" };
    const event = (message: string, at: number) => ({ about, uid: "u1", at, reason: "Scaled", message });
    const url = "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=noisy,involvedObject.uid=u1";
    await rig.append([], { events: [event("again", 1000), event("again", 9000), { ...event("other", 0), uid: "u0" }] });
    expect((await gateway.get(url)).items).toMatchObject([
      { count: 2, firstTimestamp: "1970-01-01T00:00:01Z", lastTimestamp: "1970-01-01T00:00:09Z", type: "Normal" },
    ]);
    await rig.append([], { events: Array.from({ length: 200 }, (_, index) => event(`step ${index}`, index)) });
    const { items } = await gateway.get(url);
    expect([items.length, items.at(-1).message]).toEqual([EVENTS_PER_OBJECT_MAX, "step 199"]);
  });

  test("a shard shows who wrote it last, and whether anybody serves it", async () => {
    const sequence = await rig.append([], { shard: 5, owner: "server-2" });
    const status = async () => (await gateway.get("/apis/stadion.dev/v1alpha1/shards/5")).status;
    expect(await status()).toMatchObject({ owner: "server-2", sequence, state: "Unowned" });
    await until(async () => {
      rig.nats.publish(subjects.members, encode({ v: 1, id: "a", name: "server-2", claimed: [5], serving: [5] }));
      return (await status()).state === "Serving";
    }, "the shard is served");
  });

  test("remembered answers are not kept, and make no namespace", async () => {
    await rig.append([record("Answer", "a", { expiresAt: 0 }, { namespace: "answers" })]);
    expect(await gateway.names("/api/v1/namespaces")).not.toContain("answers");
  });
});

describe("lists", () => {
  test("pages are one snapshot, on any gateway", async () => {
    const other = await rig.addGateway();
    await other.context.model.sync();
    const all = ["a", "b", "c", "d", "e"].map((name) => configMap(name, {}, "paged"));
    await rig.append(all);
    const first = await gateway.get(`${maps("paged")}?limit=2`);
    await rig.append([removal(all[2]), configMap("cc", {}, "paged"), configMap("d", { later: "yes" }, "paged")]);
    for (const each of [gateway, other]) {
      const rest = await each.get(`${maps("paged")}?limit=3&continue=${first.metadata.continue}`);
      expect(rest.items.map(({ metadata }: any) => [metadata.name, metadata.labels])).toEqual([
        ["c", {}],
        ["d", {}],
        ["e", {}],
      ]);
      expect(rest.metadata).toEqual({ resourceVersion: first.metadata.resourceVersion });
    }
    await other.stop();
  });

  test.each([
    ["labelSelector=a%20b", "invalid label selector"],
    ["fieldSelector=metadata.nmae!=x", "field label not supported"],
    ["limit=few", "whole number"],
    ["continue=nonsense", "earlier page"],
  ])("%s is refused", async (query, words) => {
    const { status, body } = await gateway.api("GET", `${SERVERS}?${query}`);
    expect([status, body.message]).toEqual([400, expect.stringContaining(words)]);
  });

  test("a long list waits for a slow reader, and stays one snapshot meanwhile", async () => {
    await rig.append([{ ...set("big"), namespace: "big" }], { shard: 3 });
    for (let batch = 0; batch < 4; batch++) {
      const servers = Array.from({ length: 2500 }, (_, index) => ({
        ...server(`big-${batch}-${index}`, "big"),
        namespace: "big",
      }));
      await rig.append(servers, { shard: 3 });
    }
    const url = "/apis/agones.dev/v1/namespaces/big/gameservers";
    const list = await gateway.watch(url, { paused: true });
    await rig.append([removal({ ...server("big-3-999", "big"), namespace: "big" })], { shard: 3 });
    expect((await gateway.api("GET", `${url}/big-3-999`)).status).toBe(404);
    list.resume();
    await list.ended;
    expect(list.events[0].items).toHaveLength(10_000);
  });
});

describe("watches", () => {
  test("resume from a version, and add or delete what starts or stops matching", async () => {
    await rig.append([configMap("old", { pick: "yes" }, "resume")]);
    const from = await versionOf(maps("resume"));
    await rig.append([configMap("new", { pick: "no" }, "resume"), configMap("old", { pick: "no" }, "resume")]);
    await rig.append([configMap("new", { pick: "yes" }, "resume")]);
    const watch = await gateway.watch(`${maps("resume")}?watch=1&labelSelector=pick=yes&resourceVersion=${from}`);
    await rig.append([
      configMap("new", { pick: "yes", more: "yes" }, "resume"),
      removal(configMap("new", {}, "resume")),
    ]);
    expect(await watch.summary(4)).toEqual(["DELETED old", "ADDED new", "MODIFIED new", "DELETED new"]);
    const versions = watch.events.map(({ object }) => Number(object.metadata.resourceVersion));
    expect(versions).toEqual([...new Set(versions)].sort((left, right) => left - right));
    expect(versions[0]).toBeGreaterThan(Number(from));
  });

  test("sendInitialEvents ends with a marked bookmark, and a watch that times out leaves one to resume from", async () => {
    await rig.append([configMap("one", {}, "initial")]);
    const watch = await gateway.watch(
      `${maps("initial")}?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1`,
    );
    await watch.ended;
    expect((await watch.summary(3)).slice(0, 3)).toEqual(["ADDED one", "BOOKMARK", "BOOKMARK"]);
    expect(watch.events[1].object.metadata.annotations).toEqual({ "k8s.io/initial-events-end": "true" });
    await rig.append([configMap("two", {}, "initial")]);
    const next = await gateway.watch(
      `${maps("initial")}?watch=true&resourceVersion=${watch.events[2].object.metadata.resourceVersion}`,
    );
    expect(await next.summary(1)).toEqual(["ADDED two"]);
  });

  test("a change of a set's role reaches those who watch its servers, also after a broken watch", async () => {
    await rig.append([
      server("green-1", "green"),
      server("green-2", "green"),
      set("green", "preview"),
      set("blue"),
      server("blue-1", "blue"),
    ]);
    const url = `${SERVERS}?watch=true&labelSelector=stadion.dev/role=active&resourceVersion=`;
    const watch = await gateway.watch(url + (await versionOf(SERVERS)));
    await rig.append([set("blue", "retired"), set("green", "active")]);
    await rig.append([removal(set("green")), removal(server("green-1", "green")), removal(server("green-2", "green"))]);
    const seen = ["DELETED blue-1", "ADDED green-1", "ADDED green-2", "DELETED green-1", "DELETED green-2"];
    expect(await watch.summary(5)).toEqual(seen);
    const resumed = await gateway.watch(url + watch.events[1].object.metadata.resourceVersion);
    expect(await resumed.summary(4)).toEqual(seen.slice(1));
  });

  test("a reader that falls behind the history gets what came before without a hole, and then 410", async () => {
    const from = await versionOf(maps("slow"));
    const url = `${maps("slow")}?watch=true&resourceVersion=${from}`;
    const slow = await gateway.watch(url, { paused: true });
    const padding = "x".repeat(1500);
    let count = 0;
    const next = () =>
      record("ConfigMap", "one", { spec: { data: { count: String(count++), padding } } }, { namespace: "slow" });
    // Enough to fill the socket's buffers, and the history after that.
    while (count < HISTORY_LENGTH + 12_000) await rig.append(Array.from({ length: 400 }, next));
    await gateway.context.model.sync();
    slow.resume();
    await slow.ended;
    expect(slow.events.pop()).toMatchObject({ type: "ERROR", object: { code: 410, reason: "Expired" } });
    expect(slow.events.every(({ object }, index) => object.data.count === String(index))).toBe(true);
    expect(await (await gateway.watch(url)).summary(1)).toEqual(["ERROR 410"]);
  });

  test("go on through a restart of NATS", async () => {
    const watch = await gateway.watch(`${maps("restart")}?watch=true`);
    await rig.natsServer.restart();
    await until(() => rig.nats.rtt().then(() => true), "the test's own connection is back");
    await rig.append([configMap("after", {}, "restart")]);
    expect(await watch.summary(1)).toEqual(["ADDED after"]);
  });
});
