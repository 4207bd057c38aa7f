import type { ChildProcess } from "node:child_process";
import { Agent, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { inFleet } from "../../support/allocator.js";
import { closedLoop, distinct, restCaller, secondsTaken, type Caller } from "../load.js";
import { nextMessage, startScript, sum } from "../processes.js";
import type { RestFlood, RestFloodResult } from "../rest-flood-process.js";
import { benchFleet, onStage, type Bench, type Stage } from "../stage.js";
import { perSecond, warmUp } from "./allocation.js";

const FIRST_CALLS = 1000;
/** Joins cost a turn and a write each, as grants of Ready servers do, and never run out. */
const JOIN = JSON.stringify({ gameServerSelectors: [{ ...inFleet("flooded"), gameServerState: "ALLOCATED" }] });
const PROBES = { afterMs: 1000, everyMs: 100, patienceMs: 10_000 };

/** Without an agent, on a new connection. No answer counts as the whole patience. */
async function healthMs(origin: string, agent: Agent | false): Promise<number> {
  const answered = (): Promise<unknown> =>
    new Promise((resolve) => {
      const signal = AbortSignal.timeout(PROBES.patienceMs);
      get(`${origin}/healthz`, { agent, signal }, (answer) => answer.resume().on("end", resolve)).on("error", () =>
        signal.aborted ? resolve(0) : signal.addEventListener("abort", resolve),
      );
    });
  return 1000 * (await secondsTaken(answered));
}

/** A cold server may be overloaded by what a warm one serves. The time lost counts against it. */
function retryingBusy(call: Caller): Caller {
  const ask: Caller = () =>
    call().catch((error: Error) => (/retry shortly/.test(error.message) ? sleep(10).then(ask) : Promise.reject(error)));
  return ask;
}

function flood(child: ChildProcess, load: RestFlood): Promise<RestFloodResult> {
  child.send(load);
  return nextMessage(child);
}

async function measureStart(bench: Bench, stage: Stage): Promise<void> {
  const { servers, callers, report } = bench;
  const callerOf = (fleet: string) => distinct(retryingBusy(restCaller(stage.dev.endpoints.http, fleet)));
  const first = async () => (await closedLoop(callerOf("cold"), FIRST_CALLS, callers)).perSecond;
  const cold = await stage.withFleets([benchFleet("cold", Math.max(servers, FIRST_CALLS))], first);
  await warmUp(bench, stage, callerOf);
  const warm = await stage.withFleets([benchFleet("warm", servers)], () => perSecond(bench, callerOf("warm")));
  report.add(`the first ${FIRST_CALLS} allocations after a start`, cold, "/s");
  report.percent("of the warm rate", cold, warm, 50);
}

async function measureFlood({ callers, report, flood: seconds }: Bench, stage: Stage, child: ChildProcess) {
  const origin = stage.dev.endpoints.http;
  await stage.bringUp(benchFleet("flooded", 1));
  await stage.dev.allocate("flooded");
  const load = { origin, body: JOIN, seconds };
  const peak = report.add("peak, in a closed loop", (await flood(child, { ...load, callers })).granted, "/s");

  // One open connection for each probe, so that none waits for another.
  const agent = new Agent({ keepAlive: true });
  const count = Math.floor((1000 * seconds - PROBES.afterMs) / PROBES.everyMs);
  await Promise.all(Array.from({ length: count }, () => healthMs(origin, agent)));
  const probe = (on: Agent | false): Promise<number[]> =>
    Promise.all(
      Array.from({ length: count }, (_, index) =>
        sleep(PROBES.afterMs + index * PROBES.everyMs).then(() => healthMs(origin, on)),
      ),
    );
  const flooded = flood(child, { ...load, perSecond: 2 * peak });
  const [{ offered, granted, refused, connections }, onOpen, onNew] = await Promise.all([
    flooded,
    probe(agent),
    probe(false),
  ]);
  agent.destroy();

  report.add("goodput at 2× the peak", granted, "/s");
  report.percent("of the peak", granted, peak);
  report.times("offered in fact, of the peak", offered, peak);
  report.percent("answered, of those offered", granted + refused, offered);
  report.add("  connections that the flood opened", connections, "");
  const openMs = report.add("/healthz on an open connection, mean", sum(onOpen) / count, "ms");
  const newMs = report.add("/healthz on a new connection, mean", sum(onNew) / count, "ms");
  report.times("of an open connection's", newMs, openMs, 10);
  report.add("/healthz on a new connection, longest", Math.max(...onNew), "ms");
}

export async function restOverload(bench: Bench): Promise<void> {
  if (bench.flood < 2) throw new Error(`--flood is ${bench.flood}: give 2 or more, as the first second is not counted`);
  const { child } = await startScript("rest-flood-process.ts", []);
  try {
    await bench.repeat(() =>
      onStage({ hosts: bench.hosts, args: ["--remember-seconds", "10"] }, async (stage) => {
        await measureStart(bench, stage);
        await measureFlood(bench, stage, child);
      }),
    );
  } finally {
    child.disconnect();
  }
}
