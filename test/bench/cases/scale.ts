import { until } from "../../support/wait.js";
import { closedLoop, distinct, inTurn, natsCaller, restCaller, type Caller } from "../load.js";
import { cpuSeconds, sum } from "../processes.js";
import { benchFleet, onStage, type Bench, type Stage } from "../stage.js";
import { perSecond, warmUp } from "./allocation.js";

const TEMPLATE = { labels: { mode: "duel" }, server: { counters: { rooms: { capacity: 4 } } } };
const WAYS: Record<string, (stage: Stage, fleet: string) => Caller> = {
  NATS: ({ nats }, fleet) => natsCaller(nats, fleet),
  REST: ({ dev }, fleet) => restCaller(dev.endpoints.http, fleet),
  "label selector": ({ nats }, fleet) => natsCaller(nats, fleet, { selectors: [{ matchLabels: TEMPLATE.labels }] }),
  "counter selector": ({ nats }, fleet) =>
    natsCaller(nats, fleet, {
      selectors: [{ counters: { rooms: { minAvailable: 1 } } }],
      counters: { rooms: { action: "Increment", amount: 1 } },
    }),
};

export function large(bench: Bench): Promise<void> {
  const { servers, large, hosts, report, floors } = bench;
  const ways = Object.entries(WAYS);
  if (large < ways.length * servers) throw new Error(`--large must be at least ${ways.length} times --servers`);
  // A new process for each repeat, because one that has held a large fleet keeps its memory.
  return bench.repeat(() =>
    onStage({ hosts }, async (stage) => {
      const small = new Map<string, number>();
      for (const [way, callerOf] of ways) {
        const measure = () => perSecond(bench, distinct(callerOf(stage, "small")));
        const once = () => stage.withFleets([benchFleet("small", servers, TEMPLATE)], measure);
        // The first time, the compiler has yet to see this kind of request.
        await once();
        const rate = await once();
        small.set(way, report.add(`${way}, ${servers} servers`, rate, "/s"));
        if (way.endsWith("selector")) report.percent(`${way}, of no selector`, rate, small.get("NATS")!);
      }
      const bare = report.add("bare request/reply", await perSecond(bench, floors.bare), "/s");
      const ready = large / (await stage.bringUp(benchFleet("large", large, TEMPLATE)));
      report.add(`servers brought to Ready, 0 to ${large}`, ready, "/s");
      report.percent("of bare request/reply", ready, bare, 10);
      for (const [way, callerOf] of ways) {
        const rate = report.add(
          `${way}, ${large} servers`,
          await perSecond(bench, distinct(callerOf(stage, "large"))),
          "/s",
        );
        report.percent(`${way}, of the rate with ${servers}`, rate, small.get(way)!, 90);
      }
    }),
  );
}

export const memory = ({ large, hosts, report, repeat }: Bench) =>
  repeat(() =>
    onStage({ hosts }, async (stage) => {
      report.add("resident memory with no server", stage.residentBytes() / 1e6, "MB");
      await stage.bringUp(benchFleet("large", large));
      const megabytes = report.add(`resident memory with ${large} servers`, stage.residentBytes() / 1e6, "MB");
      report.add("  all of it, for each server", (1000 * megabytes) / large, "KB", { atMost: 15 });
    }),
  );

function manyFleets(count: number, servers: number): any[] {
  const each = Math.ceil(servers / count);
  return Array.from({ length: count }, (_, at) => benchFleet(`fleet-${at}`, each, { labels: { number: `${at}` } }));
}

const acrossFleets = ({ nats }: Stage, fleets: any[]): Caller =>
  distinct(inTurn(fleets.map(({ metadata }) => natsCaller(nats, metadata.name))));

export function fleets(bench: Bench): Promise<void> {
  const { servers, many, hosts, report, floors } = bench;
  const SEARCHES = Math.min(many, 100);
  return bench.repeat(() =>
    onStage({ hosts }, async (stage) => {
      await warmUp(bench, stage, (fleet) => natsCaller(stage.nats, fleet));
      // One more server in each, for the searches.
      const all = manyFleets(many, servers + many);
      report.add(`${many} fleets applied and Ready`, await stage.bringUp(...all), "s");
      report.add("idle CPU, of one core", await stage.idleCpuPercent(), "%");
      const floor = report.add("commit floor", await perSecond(bench, floors.commit), "/s");
      const rate = report.add(
        "durable allocations, over all fleets",
        await perSecond(bench, acrossFleets(stage, all)),
        "/s",
      );
      report.percent("of the commit floor", rate, floor);
      const search = (fleet: any) =>
        natsCaller(stage.nats, undefined, { selectors: [{ matchLabels: fleet.spec.template.metadata.labels }] });
      const { medianMs } = await closedLoop(inTurn(all.map(search)), SEARCHES, 1);
      report.add("search of all fleets by label, median for one caller", medianMs, "ms");
    }),
  );
}

/** The same cluster both times, with its one gateway: for one supervisor, the other three are killed. */
export function spread(bench: Bench): Promise<void> {
  const { servers, hosts, report } = bench;
  const all = manyFleets(64, servers);

  async function cpuOf(stage: Stage, pids: number[]): Promise<number[]> {
    // Each of four supervisors sees a quarter of the requests, and so needs four rounds to be as warm as one.
    for (let round = 0; round < pids.length; round++)
      await stage.withFleets(all, () => perSecond(bench, acrossFleets(stage, all)));
    return stage.withFleets(all, async () => {
      const before = pids.map(cpuSeconds);
      await perSecond(bench, acrossFleets(stage, all));
      return pids.map((pid, at) => (1e6 * (cpuSeconds(pid) - before[at]!)) / servers);
    });
  }

  function untilOwners({ dev }: Stage, count: number): Promise<unknown> {
    const isSettled = async () => {
      const { items } = (await dev.api("GET", "/apis/stadion.dev/v1alpha1/shards")).body;
      const owners = new Set(items.map(({ status }: any) => status.owner));
      return owners.size === count && items.every(({ status }: any) => status.state === "Serving");
    };
    return until(isSettled, `${count} supervisors own the shards`, { everyMs: 200 });
  }

  return bench.repeat(() =>
    onStage({ hosts, servers: 5, args: ["--gateways", "1"] }, async (stage) => {
      const [, first, ...others] = stage.dev.endpoints.processes.filter(({ role }) => role === "server");
      await untilOwners(stage, 4);
      const four = await cpuOf(
        stage,
        [first!, ...others].map(({ pid }) => pid),
      );
      await stage.dev.kill(...others.map(({ name }) => name));
      await untilOwners(stage, 1);
      const one = report.add("CPU for each allocation, 1 supervisor", sum(await cpuOf(stage, [first!.pid])), "µs");
      report.times(
        "of 1 supervisor's",
        report.add("CPU for each allocation, 4 supervisors", sum(four), "µs"),
        one,
        1.3,
      );
      report.times("the busiest of the 4, of their mean", Math.max(...four), sum(four) / 4);
    }),
  );
}
