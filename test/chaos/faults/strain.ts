/** Faults of too much: a full disk, and more requests than the cluster can carry. */
import { equal, match, ok, throws } from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createInbox } from "nats";
import { subjects } from "../../../protocol/subjects.js";
import { residentBytes } from "../../bench/processes.js";
import { until } from "../../support/wait.js";
import { PATIENCE, SMALL_DISK_MEGABYTES } from "../cluster.js";
import { FLEETS, type Stage } from "../stage.js";
import { CONFIG_MAPS } from "../traffic.js";
import type { Fault, Figures } from "./fault.js";

const [FLEET] = FLEETS as [string];

/** Fills the leader's disk, which the cluster rides out. Then its successor is killed too, which stops all writes. */
async function fillDisk(stage: Stage): Promise<Figures> {
  const { cluster, traffic } = stage;
  await traffic.flows();
  const full = await stage.journalLeader();
  const filler = path.join(cluster.diskOf(full), "filler");
  throws(() => writeFileSync(filler, Buffer.alloc(SMALL_DISK_MEGABYTES * 2 ** 20)), { code: "ENOSPC" });
  await until(() => cluster.processOf(full).output().includes("JetStream Shutdown"), `${full} stops`, PATIENCE);
  await traffic.flows();
  const successor = await stage.journalLeader();
  await cluster.kill(successor);

  // Both need some seconds to tell a stalled journal from an election.
  const note = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: traffic.idOf("refused") } };
  const writing = cluster.api("POST", CONFIG_MAPS, { body: note });

  // It asks for nothing that exists, so it takes no server however it ends.
  const nats = await cluster.connectMatchmaker();
  const body = JSON.stringify({ selectors: [{ matchLabels: { game: "none" } }] });
  const ask = async () => (await nats.request(subjects.allocateFromFleet("default", FLEET), body)).json<any>().error;
  const refusal = await until(ask, "an allocation is refused", PATIENCE);
  equal(refusal.code, "Busy");
  match(refusal.message, /the journal takes no writes .* check NATS and its disks/);
  const write = await writing;
  equal(write.status, 503);
  match(write.body.message, /the journal takes no writes .* disk/);
  await nats.close();

  // The full node has forgotten the cluster's streams, and must learn them from a majority that knows them.
  await cluster.start(successor);
  await traffic.flows();
  rmSync(filler);
  await cluster.terminate(full);
  await cluster.start(full);
  await traffic.flows();
  return { note: refusal.message };
}

const BURST = 5000;
/** NATS drops what it holds for a reader that is too slow, so not every request is answered. */
const SILENCE_MS = 10_000;
const GROWTH_MEGABYTES_MAX = 400;

/** Requests that each cost a turn and a write: they all join one match. Two in three go straight to its pool. */
async function flood({ cluster, traffic, form }: Stage): Promise<Figures> {
  // Its pings wait behind the flood. If it reconnected for that, it would drop its own requests and their answers.
  const nats = await cluster.connectMatchmaker({ pingInterval: PATIENCE.timeoutMs });
  const lobby = await traffic.allocate({ ...traffic.matches.at(-1)!, target: { fleet: FLEET } }, "lobby");
  const body = Buffer.from(
    JSON.stringify({ selectors: [{ gameServerState: "Allocated", matchLabels: { match: lobby.requestId } }] }),
  );
  const routes = [0, 1].map(() => subjects.allocateFromFleet("default", FLEET));
  routes.push(subjects.allocateInNamespace("default"));

  const inbox = createInbox();
  const answers = new Map<string, number>();
  let [sent, answered, answeredAt] = [0, 0, Date.now()];
  nats.subscribe(`${inbox}.*`, {
    callback(_error, message) {
      const answer = message.data.length > 0 ? message.json<any>() : { state: "no responders" };
      const kind = answer.error?.code ?? answer.state;
      answers.set(kind, (answers.get(kind) ?? 0) + 1);
      [answered, answeredAt] = [answered + 1, Date.now()];
    },
  });

  const canMeasure = process.platform === "linux";
  const memory = () =>
    cluster.gateways.map((name) => (canMeasure ? residentBytes(cluster.processOf(name).child.pid!) : 0));
  const before = memory();
  let growth = 0;
  const startedAt = Date.now();
  let [sentAt, lost] = [startedAt, 0];
  const isSilent = () => Date.now() - Math.max(answeredAt, sentAt) > SILENCE_MS;
  const awaitsRefusal = () => !answers.has("Busy") && Date.now() - startedAt < PATIENCE.timeoutMs;
  while (sent < form.floodRequests || awaitsRefusal()) {
    if (isSilent()) lost = sent - answered;
    if (sent - answered - lost < form.floodOutstanding) {
      for (const end = sent + BURST; sent < end; sent++)
        nats.publish(routes[sent % routes.length]!, body, { reply: `${inbox}.${sent}` });
      sentAt = Date.now();
    }
    await sleep(5);
    growth = Math.max(growth, ...memory().map((bytes, index) => (bytes - before[index]!) / 2 ** 20));
  }
  await until(() => answered >= sent || isSilent(), "the flood has drained", PATIENCE);
  await nats.close();

  const counts = [...answers].map(([kind, count]) => `${count} ${kind}`).join(", ");
  const note = `${sent} requests in ${answeredAt - startedAt} ms: ${counts}; a server grew by ${Math.round(growth)} MB`;
  ok(answers.has("Busy"), note);
  ok(growth < GROWTH_MEGABYTES_MAX, note);
  return { note };
}

export const STRAINS: Fault[] = [
  { name: "far more requests than it can carry", run: flood },
  { name: "a full disk under one NATS node, and then the loss of another", needs: "small disks", run: fillDisk },
];
