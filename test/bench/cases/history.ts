/** What the history costs to read as it grows, and what a match costs to record. */
import { Agent, get } from "node:https";
import path from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { shardAddress } from "../../../protocol/addresses.js";
import { isFailure } from "../../../protocol/errors.js";
import { createActorClient } from "../../../services/lib/bus/index.js";
import { findJournal } from "../../../services/lib/journal/index.js";
import { readKubeconfig } from "../../support/api.js";
import { connectAsServer, historyWriter, matchEntry } from "../../support/history.js";
import { until } from "../../support/wait.js";
import { clientCaller, closedLoop } from "../load.js";
import { cpuSeconds, folderBytes, residentBytes, sum } from "../processes.js";
import { benchFleet, onStage, type Bench, type Stage } from "../stage.js";

const MATCHES = "/apis/stadion.dev/v1alpha1/namespaces/default/matches";
const SMALL = 10_000;
const CALLS = 100;
/** Matches end in another order than they begin, within this many. */
const SHUFFLED = 1000;
const ENTRIES_IN_REQUEST = 50;

/** One match in 2,500 crashes among the first 10,000, and none later, so that a filter for those matches little. */
function entryAt(position: number): ReturnType<typeof matchEntry> {
  const index = position - (position % SHUFFLED) + ((position * 387) % SHUFFLED);
  const outcome = index < SMALL && index % 2500 === 0 ? "Crashed" : "Finished";
  return matchEntry(index, { fleet: `fleet-${index % 10}`, outcome });
}

async function measureReading(stage: Stage, { records, report, repeat }: Bench): Promise<void> {
  const { dev } = stage;
  const { server, ca, token } = readKubeconfig(dev.kubeconfig);
  const options = { agent: new Agent({ ca, keepAlive: true }), headers: { authorization: `Bearer ${token}` } };
  async function read(query: string, expected: number): Promise<string> {
    const body = await new Promise<string>((resolve, reject) =>
      get(server + MATCHES + query, options, (response) => resolve(text(response))).on("error", reject),
    );
    const { items, kind } = JSON.parse(body);
    if ((items?.length ?? Number(kind === "Match")) !== expected)
      throw new Error(`${query} gave ${body.slice(0, 300)}`);
    return body;
  }

  const write = historyWriter(await connectAsServer(dev));
  let written = 0;
  const any = () => entryAt(Math.floor(Math.random() * written)).match;
  const reads: Record<string, () => Promise<string>> = {
    "a look-up by request id": () => read(`?requestId=${any().status.requestIds[0]}`, 1),
    "a look-up by name": () => read(`/${any().metadata.name}`, 1),
    "the first page of 500": () => read("?limit=500", 500),
    "the list of four old crashes": () => read("?outcome=Crashed", 4),
  };
  const ours = () => dev.endpoints.processes.filter(({ role }) => role !== "nats").map(({ pid }) => pid);

  async function measureWith(count: number, before?: Map<string, number>): Promise<Map<string, number>> {
    while (written < count) {
      const length = Math.min(SMALL, count - written);
      await write(Array.from({ length }, (_, at) => entryAt(written + at)));
      written += length;
    }
    await until(() => reads["a look-up by name"]!(), "the gateway has indexed the history", { timeoutMs: 120_000 });
    await until(async () => (await stage.idleCpuPercent()) < 20, "the last sweep is over", { timeoutMs: 120_000 });
    const medians = new Map<string, number>();
    for (const call of Object.values(reads)) await closedLoop(call, CALLS, 1);
    await repeat(async () => {
      for (const [name, call] of Object.entries(reads)) {
        const ms = report.add(`${name}, with ${count} records`, (await closedLoop(call, CALLS, 1)).medianMs, "ms");
        medians.set(name, Math.min(ms, medians.get(name) ?? Infinity));
        if (before) report.times(`${name}, of that with ${SMALL}`, ms, before.get(name)!, 3);
      }
    });
    const megabytes = sum([...new Set([dev.endpoints.pid, ...ours()])].map(residentBytes)) / 1e6;
    report.add(`resident memory without NATS, with ${count} records`, megabytes, "MB");
    return medians;
  }

  await measureWith(Math.ceil(records / SHUFFLED) * SHUFFLED, await measureWith(SMALL));
  report.add("disk for each record, with its index", folderBytes(path.join(dev.dir, "nats")) / written, "B");
  options.agent.destroy();
}

/** Recording cannot be turned off, so its work is measured alone: entries that come with no match. */
async function measureRecording(stage: Stage, { servers, callers, report, repeat }: Bench): Promise<void> {
  const { dev } = stage;
  const nats = await connectAsServer(dev);
  const actors = createActorClient(nats, (await findJournal(nats))!.shardCount);
  const pids = [...new Set([dev.endpoints.pid, ...dev.endpoints.processes.map(({ pid }) => pid)])];
  async function cpuFor(work: () => Promise<unknown>): Promise<number> {
    const used = () => sum(pids.map(cpuSeconds));
    const before = used();
    await work();
    // The last matches end, and the last entries are stored.
    await sleep(1500);
    return (1e6 * (used() - before)) / servers;
  }

  let added = 0;
  async function addEntries(): Promise<string> {
    const entries = Array.from({ length: ENTRIES_IN_REQUEST }, () => matchEntry(added++));
    const reply = await actors.ask(shardAddress(0), { type: "history.add", entries });
    if (isFailure(reply)) throw new Error(reply.error.message);
    return "";
  }
  const record = () => closedLoop(addEntries, servers / ENTRIES_IN_REQUEST, 2);
  const call = clientCaller(stage.nats, "matches", { waitSeconds: 600 });
  const play = async () => report.add("whole matches", (await closedLoop(call, servers, callers)).perSecond, "/s");

  await stage.bringUp(benchFleet("matches", Math.ceil(servers / 4), { server: { lifetime: { allocatedSeconds: 1 } } }));
  await closedLoop(call, servers, callers);
  await record();
  await sleep(1500);
  await repeat(async () => {
    const whole = report.add("CPU for each match, in all processes", await cpuFor(play), "µs");
    const idle = await cpuFor(async () => {});
    const recording = report.add("CPU for each record alone", (await cpuFor(record)) - idle, "µs");
    report.add("  of that for a match", (100 * recording) / (whole - idle), "%", { atMost: 10 });
  });
}

export async function history(bench: Bench): Promise<void> {
  await onStage({ args: ["--history-size", "1Gi"] }, (stage) => measureReading(stage, bench));
  await onStage({ hosts: bench.hosts }, (stage) => measureRecording(stage, bench));
}
