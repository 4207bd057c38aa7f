import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { nuid } from "nats";
import { poolAddress, shardOf } from "../../../protocol/addresses.js";
import { decode, encode } from "../../../protocol/codec.js";
import { subjects } from "../../../protocol/subjects.js";
import { commandsOf } from "../../support/cli.js";
import { fleetManifest } from "../../support/dev.js";
import { EXAMPLE_GAME, gameStatus } from "../../support/example-game.js";
import { until } from "../../support/wait.js";
import type { Flood, FloodResult } from "../flood-process.js";
import { secondsTaken } from "../load.js";
import { nextMessage, startScript } from "../processes.js";
import { percentile } from "../report.js";
import { onStage, type Bench, type Stage } from "../stage.js";

const FLOODED = "flooded";
/** Joins cost a turn and a write each, as grants of Ready servers do, and never run out. */
const JOIN = { selectors: [{ gameServerState: "Allocated" }] };
const ASK_MS = 1000;
const ASKS_MAX = 120;
const MATCHMAKER_CALLS = 10;
const STANDING_QUEUE_MS = 1000;

function gameFleet(name: string, replicas: number, build = 1): any {
  const container = { command: EXAMPLE_GAME, env: [{ name: "BUILD", value: String(build) }] };
  const strategy = { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } };
  return fleetManifest(name, replicas, { container, server: { health: { disabled: true } }, spec: { strategy } });
}

/** The worst place for another fleet is the flooded one's own shard. */
async function neighbourName({ dev }: Stage): Promise<string> {
  const shardCount = JSON.parse(await commandsOf(dev).succeeds("get shards -o json")).items.length;
  const shard = (name: string): number => shardOf(poolAddress("default", name), shardCount);
  for (let index = 0; ; index++) if (shard(`other-${index}`) === shard(FLOODED)) return `other-${index}`;
}

/** As a plain matchmaker asks: again after Busy, and after a second of silence. */
async function ask({ nats }: Stage, fleet: string, body: object): Promise<{ reply: any; asks: number; ms: number }> {
  const [subject, startedAt] = [subjects.allocateFromFleet("default", fleet), performance.now()];
  const request = encode({ ...body, requestId: nuid.next() });
  for (let asks = 1; asks <= ASKS_MAX; asks++) {
    const answer = await nats.request(subject, request, { timeout: ASK_MS }).catch(() => undefined);
    const reply: any = answer && decode(answer.data);
    if (reply?.state) return { reply, asks, ms: performance.now() - startedAt };
    await sleep(10);
  }
  throw new Error(`${fleet} did not answer ${ASKS_MAX} asks`);
}

/** Gives the fleet a release to abort and a match to crash, and returns the way to time both, and its matchmaker. */
async function prepare(stage: Stage, fleet: string, build: number) {
  const { succeeds } = commandsOf(stage.dev);
  const { reply: match } = await ask(stage, fleet, { waitSeconds: 60 });
  const { pid } = await gameStatus(match.ports[0].port);
  await stage.dev.apply(gameFleet(fleet, 2, build));
  const isAtGate = async () => JSON.parse(await succeeds(`get fleet ${fleet} -o json`)).status.phase === "Paused";
  await until(isAtGate, `${fleet} awaits promotion`);

  async function askThenCrash() {
    const calls = [];
    while (calls.length < MATCHMAKER_CALLS) calls.push(await ask(stage, fleet, JOIN));
    if (calls.some(({ reply }) => reply.state !== "Allocated")) throw new Error(`${fleet} gave no server`);
    process.kill(pid, "SIGKILL");
    const crashSeconds = await secondsTaken(async () => {
      while ((await ask(stage, fleet, JOIN)).reply.state === "Allocated");
    });
    const latencies = calls.map(({ ms }) => ms);
    const asks = Math.max(...calls.map((call) => call.asks));
    return { asks, requestMs: percentile(latencies, 50), crashMs: 1000 * crashSeconds };
  }

  return async () => {
    const abort = secondsTaken(() => succeeds(`rollout abort ${fleet}`));
    const [abortSeconds, others] = await Promise.all([abort, askThenCrash()]);
    return { abortMs: 1000 * abortSeconds, ...others };
  };
}

async function flood(child: ChildProcess, load: Flood, meanwhile?: () => Promise<void>): Promise<FloodResult> {
  child.send(load);
  await nextMessage(child);
  const beside = meanwhile && sleep(STANDING_QUEUE_MS).then(meanwhile);
  return (await Promise.all([nextMessage<FloodResult>(child), beside]))[0];
}

export function overload(bench: Bench): Promise<void> {
  const { callers, report } = bench;
  if (bench.flood < 2) throw new Error(`--flood is ${bench.flood}: give 2 or more, as the first second is not counted`);
  const load = { subject: subjects.allocateFromFleet("default", FLOODED), body: JOIN, seconds: bench.flood };
  return onStage({ runtime: "process", ports: 20, args: ["--remember-seconds", "10"] }, async (stage) => {
    const other = await neighbourName(stage);
    await stage.bringUp(gameFleet(FLOODED, 1), gameFleet(other, 2));
    await ask(stage, FLOODED, {});
    const { child } = await startScript("flood-process.ts", [JSON.stringify(stage.dev.endpoints.nats)]);
    let build = 1;

    async function measureGoodput(): Promise<number> {
      const rates = [];
      for (const count of [callers, 4 * callers]) rates.push((await flood(child, { ...load, callers: count })).goodput);
      const peak = report.add("peak, in a closed loop", Math.max(...rates), "/s");
      for (const [times, atLeast] of [
        [5, 70],
        [10, 50],
      ] as const) {
        const { offered, goodput, answered } = await flood(child, { ...load, perSecond: times * peak });
        report.add(`goodput at ${times}× the peak`, goodput, "/s");
        report.percent(`of the peak, at ${times}×`, goodput, peak, atLeast);
        report.times(`offered in fact, of the peak, at ${times}×`, offered, peak);
        report.percent(`answered, of those offered, at ${times}×`, answered, offered);
      }
      return peak;
    }

    async function measureNeighbour(peak: number): Promise<void> {
      const quiet = await (await prepare(stage, other, ++build))();
      const measure = await prepare(stage, other, ++build);
      await flood(child, { ...load, perSecond: 5 * peak }, async () => {
        const { abortMs, asks, requestMs, crashMs } = await measure();
        report.add("another fleet's `rollout abort`, at 5×", abortMs, "ms");
        report.times("of its quiet time", abortMs, quiet.abortMs, 15);
        report.add("its matchmaker's median wait", requestMs, "ms");
        report.add(`  the most asks for one of ${MATCHMAKER_CALLS} servers`, asks, "asks", { atMost: 2 });
        report.add("from its game's crash until that server is refused", crashMs, "ms");
        report.times("of the quiet time and one request", crashMs, quiet.crashMs + requestMs, 2);
      });
    }

    try {
      await flood(child, { ...load, callers });
      await bench.repeat(async () => measureNeighbour(await measureGoodput()));
    } finally {
      child.disconnect();
    }
  });
}
