import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { NatsConnection } from "nats";
import { beforeAll, expect, test } from "vitest";
import { subjects } from "../../../../protocol/subjects.js";
import { connectNats, PublicSubjects } from "../../../../services/lib/bus/index.js";
import {
  findNatsServer,
  formatConfiguration,
  nodeConfiguration,
  startNatsServer,
} from "../../../../services/lib/nats-server/index.js";
import {
  accountsConfiguration,
  allocatorGrant,
  hashToken,
  hostGrant,
  isLimitedClientSubscribed,
  NATS_USERS,
  newClusterKeys,
  privateInbox,
} from "../../../../services/lib/pki/index.js";
import { freePort } from "../../../../services/lib/system/index.js";
import { isDenied } from "../../../support/nats.js";
import { until } from "../../../support/wait.js";

let [server, matchmaker, unlimited, host, system]: NatsConnection[] = [];
/** Every subject on which something was published in the servers' account. */
const heardByServer: string[] = [];

beforeAll(async () => {
  const folder = mkdtempSync(path.join(tmpdir(), "stadion-accounts-"));
  const [keys, listen, file] = [newClusterKeys(), `127.0.0.1:${await freePort()}`, path.join(folder, "nats.conf")];
  const accounts = accountsConfiguration(keys, [
    { user: "matchmaker", password: "a", grant: allocatorGrant("matchmaker", hashToken("a"), ["eu"]) },
    { user: "unlimited", password: "b", grant: allocatorGrant("unlimited", hashToken("b")) },
    { user: "host", password: "a", grant: hostGrant("rack") },
  ]);
  writeFileSync(
    file,
    formatConfiguration({ ...nodeConfiguration({ name: "n", listen, storeDir: folder }), ...accounts }),
  );
  const { child, ready } = startNatsServer((await findNatsServer(console.error)).file, file, path.join(folder, "log"));
  await ready;
  const connect = (user: string, pass = "a", inboxPrefix?: string) =>
    connectNats({ servers: listen, user, pass, inboxPrefix });
  [server, matchmaker, unlimited, host, system] = await Promise.all([
    connect(NATS_USERS.server, keys.serverPassword),
    connect("matchmaker", "a", privateInbox("matchmaker")),
    connect("unlimited", "b"),
    connect("host"),
    connect(NATS_USERS.system, keys.systemPassword),
  ]);
  server.subscribe(">", { callback: (_error, { subject }) => heardByServer.push(subject) });
  const publicSubjects = new PublicSubjects(server, (inbox) => isLimitedClientSubscribed(system, inbox));
  publicSubjects.subscribe(subjects.allocateInNamespace(">"), {
    callback: (_error, request) => request.respond("answer"),
  });
  for (const subject of [subjects.fromAnyHost(">"), subjects.members]) {
    server.subscribe(subject, { callback: (_error, request) => request.respond("answer") });
  }
  await server.flush();
  return async () => {
    await Promise.all([server, matchmaker, unlimited, host, system].map((each) => each.close()));
    child.kill("SIGKILL");
    await once(child, "exit");
    rmSync(folder, { recursive: true });
  };
});

const ask = async (nats: NatsConnection, subject: string) =>
  (await nats.request(subject, "", { timeout: 30_000 })).string();

test("a matchmaker allocates in its namespace with its private inbox, and reaches nothing else", async () => {
  expect(await ask(matchmaker, "stadion.v1.allocate.eu")).toBe("answer");
  expect(await ask(matchmaker, "stadion.v1.allocate.eu.arena.v2")).toBe("answer");
  const others = [
    "stadion.v1.allocate.us.arena",
    "stadion.v1.allocate.*.arena",
    "stadion.v1.allocate.>",
    subjects.journalShard(0),
    subjects.toHost("rack", "commands"),
    "$JS.API.STREAM.LIST",
    "$SYS.REQ.USER.AUTH",
    "_INBOX.other",
  ];
  for (const subject of others) expect(await isDenied(matchmaker, "publish", subject), subject).toBe(true);
  for (const subject of [
    ">",
    "stadion.v1.allocate.eu",
    subjects.journal,
    "_INBOX.>",
    "_INBOX_PRIVATE.>",
    "_INBOX_PRIVATE.other.>",
  ]) {
    expect(await isDenied(matchmaker, "subscribe", subject), subject).toBe(true);
  }
  expect(await isDenied(matchmaker, "publish", "stadion.v1.allocate.eu")).toBe(false);
});

test("an unlimited matchmaker hears its own account's replies, and not the servers'", async () => {
  const heard: string[] = [];
  const subscription = unlimited.subscribe("_INBOX.>", { callback: (_error, { subject }) => heard.push(subject) });
  await unlimited.flush();
  expect(await ask(server, subjects.members)).toBe("answer");
  unlimited.publish("stadion.v1.allocate.eu", "", { reply: "_INBOX.mine" });
  await until(() => heard.includes("_INBOX.mine"), "its own reply has come");
  subscription.unsubscribe();
  expect(heard).toEqual(["_INBOX.mine"]);
});

test("naming the journal as the reply subject makes no server write to it", async () => {
  matchmaker.publish("stadion.v1.allocate.eu", "", { reply: subjects.journalShard(1) });
  unlimited.publish("stadion.v1.allocate.eu", "", { reply: subjects.journalShard(1) });
  host.publish(subjects.fromHost("rack", "secrets"), "", { reply: subjects.journalShard(2) });
  await Promise.all([matchmaker.flush(), unlimited.flush(), host.flush()]);
  // Inside one account the same trick works, which shows that this test can see it.
  server.publish(subjects.members, "", { reply: subjects.journalShard(3) });
  await until(() => heardByServer.includes(subjects.journalShard(3)), "the server has answered them all");
  expect(heardByServer.filter((subject) => subject.includes(".journal."))).toEqual([subjects.journalShard(3)]);
});

test("a host is reached on its own subjects, answers many times, and cannot pose as another", async () => {
  host.subscribe(subjects.toHost("rack", "logs"), {
    callback: (_error, request) => ["1", "2"].forEach((line) => request.respond(line)),
  });
  await host.flush();
  const lines: string[] = [];
  server.subscribe("_INBOX.logs", { callback: (_error, line) => lines.push(line.string()) });
  server.publish(subjects.toHost("rack", "logs"), "", { reply: "_INBOX.logs" });
  await until(() => lines.join() === "1,2", "both lines have come");

  for (const other of ["other", "rack.2", "*", ">"]) {
    expect(await isDenied(host, "publish", subjects.fromHost(other, "heartbeat")), other).toBe(true);
    expect(await isDenied(host, "subscribe", subjects.toHost(other, "commands")), other).toBe(true);
  }
  for (const subject of [
    subjects.fromAnyHost("heartbeat"),
    subjects.toHost("rack", "commands"),
    "stadion.v1.allocate.eu",
  ]) {
    expect(await isDenied(host, "publish", subject), subject).toBe(true);
  }
  for (const subject of [subjects.toAnyHost(">"), "_INBOX.>"])
    expect(await isDenied(host, "subscribe", subject), subject).toBe(true);
});
