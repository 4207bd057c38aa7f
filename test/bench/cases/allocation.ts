import { clientCaller, closedLoop, distinct, natsCaller, restCaller, type Caller } from "../load.js";
import { benchFleet, onStage, type Bench, type Stage } from "../stage.js";

const LATENCY_CALLS_MAX = 1000;

/** Runs the code that is about to be measured, so that the compiler has seen it. */
export function warmUp(
  { servers, callers }: Bench,
  stage: Stage,
  callerOf: (fleet: string) => Caller,
): Promise<unknown> {
  const count = Math.ceil(servers / 2);
  return stage.withFleets([benchFleet("warm-up", count)], () => closedLoop(callerOf("warm-up"), count, callers));
}

export async function perSecond({ servers, callers }: Bench, call: Caller): Promise<number> {
  return (await closedLoop(call, servers, callers)).perSecond;
}

async function measureRates(bench: Bench, stage: Stage, targets: { ready?: number; rate?: number }): Promise<void> {
  const { servers, report, floors } = bench;
  await warmUp(bench, stage, (fleet) => natsCaller(stage.nats, fleet));
  await bench.repeat(async () => {
    const bare = report.add("bare request/reply", await perSecond(bench, floors.bare), "/s");
    const floor = report.add("commit floor", await perSecond(bench, floors.commit), "/s");
    await stage.withFleets([benchFleet("bench", servers)], async (seconds) => {
      const ready = report.add(`servers brought to Ready, 0 to ${servers}`, servers / seconds, "/s");
      report.percent("of bare request/reply", ready, bare, targets.ready);
      const rate = await perSecond(bench, distinct(natsCaller(stage.nats, "bench")));
      report.add("durable allocations", rate, "/s");
      report.percent("of the commit floor", rate, floor, targets.rate);
      report.percent("of bare request/reply, which stores nothing", rate, bare);
    });
  });
}

async function measureLatency(bench: Bench, stage: Stage, timesAtMost?: number): Promise<void> {
  const { servers, repeats, report, floors } = bench;
  const count = Math.max(1, Math.min(LATENCY_CALLS_MAX, Math.floor(servers / (repeats + 1))));
  const medianMs = async (call: Caller) => (await closedLoop(call, count, 1)).medianMs;
  await stage.withFleets([benchFleet("bench", servers)], async () => {
    const call = distinct(natsCaller(stage.nats, "bench"));
    await medianMs(call);
    await bench.repeat(async () => {
      const floor = report.add("commit floor, median for one caller", await medianMs(floors.commit), "ms");
      const latency = report.add("allocation, median for one caller", await medianMs(call), "ms");
      report.times("of the commit floor's", latency, floor, timesAtMost);
    });
  });
}

function againstFloor(
  bench: Bench,
  floor: Caller,
  callerOf: (stage: Stage, fleet: string) => Caller,
  atLeast?: number,
) {
  const { servers, hosts, report } = bench;
  return onStage({ hosts }, async (stage) => {
    await warmUp(bench, stage, (fleet) => callerOf(stage, fleet));
    await bench.repeat(async () => {
      const floorRate = report.add("commit floor, reached the same way", await perSecond(bench, floor), "/s");
      const measure = () => perSecond(bench, distinct(callerOf(stage, "bench")));
      const rate = report.add(
        "durable allocations",
        await stage.withFleets([benchFleet("bench", servers)], measure),
        "/s",
      );
      report.percent("of that floor", rate, floorRate, atLeast);
    });
  });
}

export const nats = (bench: Bench) =>
  onStage({ hosts: bench.hosts }, (stage) => measureRates(bench, stage, { ready: 10, rate: 50 }));

export const latency = (bench: Bench) => onStage({ hosts: bench.hosts }, (stage) => measureLatency(bench, stage, 1.4));

export const rest = (bench: Bench) =>
  againstFloor(bench, bench.floors.commitBehindHttp, ({ dev }, fleet) => restCaller(dev.endpoints.http, fleet), 60);

export const client = (bench: Bench) =>
  againstFloor(bench, bench.floors.commitByClient, (stage, fleet) => clientCaller(stage.nats, fleet));

export const cluster = (bench: Bench) =>
  onStage({ hosts: bench.hosts, servers: 3 }, async (stage) => {
    await measureRates(bench, stage, {});
    await measureLatency(bench, stage);
  });

export const hosts = (bench: Bench) =>
  onStage({ hosts: bench.many }, async (stage) => {
    await measureRates(bench, stage, {});
    const name = `idle CPU with ${bench.many} hosts, of one core`;
    await bench.repeat(async () => void bench.report.add(name, await stage.idleCpuPercent(), "%"));
  });
