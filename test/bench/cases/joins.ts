/** Matches that are joined again and again: the load that lasts, since it uses no server up. */
import { setTimeout as sleep } from "node:timers/promises";
import { poolAddress, shardOf } from "../../../protocol/addresses.js";
import { commandsOf } from "../../support/cli.js";
import { clientCaller, closedLoop, inTurn, natsCaller, secondsTaken } from "../load.js";
import { percentile } from "../report.js";
import { benchFleet, onStage, type Bench } from "../stage.js";

const JOIN = { selectors: [{ gameServerState: "Allocated" }] };
const PURGE_SECONDS = 30;
const SHARDS_RETURN_MS = 3000;
const RATINGS = 3000;
const WINDOW = 200;

/** One caller, for as long as asked. The journal is first purged after a fixed time. */
export function steady({ hosts, seconds, report }: Bench): Promise<void> {
  const args = ["--remember-seconds", "2", "--purge-seconds", String(PURGE_SECONDS)];
  return onStage({ hosts, args }, async (stage) => {
    await stage.bringUp(benchFleet("bench", 100));
    const startedAt = performance.now();
    await closedLoop(natsCaller(stage.nats, "bench"), 100, 1);
    const call = natsCaller(stage.nats, "bench", JOIN);
    await closedLoop(call, 2000, 1);
    async function waitsUntil(second: number): Promise<{ longest: number; median: number }> {
      const waits: number[] = [];
      for (let from = performance.now(); from - startedAt < second * 1000; from = performance.now()) {
        await call();
        waits.push(performance.now() - from);
      }
      if (waits.length === 0)
        throw new Error("the first purge came before the warm-up was over: the machine is too busy");
      return { longest: percentile(waits, 100), median: percentile(waits, 50) };
    }
    const [before, during] = [await waitsUntil(PURGE_SECONDS), await waitsUntil(PURGE_SECONDS + seconds)];
    report.add("longest wait before the first purge", before.longest, "ms");
    report.add(`longest wait in ${seconds} s of purges`, during.longest, "ms");
    report.times("of that before", during.longest, before.longest, 4);
    report.times("the median wait, of that before", during.median, before.median);
  });
}

/** Matches whose ratings are spread evenly, and callers who each ask for a window around their own. */
export function ratings(bench: Bench): Promise<void> {
  const { servers, hosts, callers, report } = bench;
  return onStage({ hosts }, async (stage) => {
    await stage.bringUp(benchFleet("bench", servers, { server: { counters: { rating: { capacity: RATINGS } } } }));
    const each = (specOf: (rating: number) => object) =>
      inTurn(Array.from({ length: RATINGS }, (_, at) => natsCaller(stage.nats, "bench", specOf((at * 7) % RATINGS))));
    const within = (rating: number) => ({
      selectors: [{ ...JOIN.selectors[0], counters: { rating: { minCount: rating, maxCount: rating + WINDOW } } }],
    });
    await closedLoop(
      each((amount) => ({ counters: { rating: { action: "Increment", amount } } })),
      servers,
      callers,
    );
    const [shared, own] = [each(() => within(RATINGS / 2)), each(within)];
    await bench.repeat(async () => {
      const rateOf = async (call: typeof own) => (await closedLoop(call, RATINGS, callers)).perSecond;
      const withShared = report.add("joins with one shared range", await rateOf(shared), "/s");
      const withOwn = report.add("joins with a range for each caller", await rateOf(own), "/s");
      report.times("the time for each, of that with the shared range", withShared, withOwn, 5);
    });
  });
}

/** A failover with no remembered answers, and with --ids of them. */
export function remembered({ hosts, ids, callers, report }: Bench): Promise<void> {
  return onStage({ hosts, servers: 3 }, async (stage) => {
    const { dev } = stage;
    await stage.bringUp(benchFleet("bench", 1000));
    await closedLoop(natsCaller(stage.nats, "bench"), 1000, callers);
    const join = clientCaller(stage.nats, "bench", JOIN);
    async function failOver(): Promise<number> {
      const { items } = JSON.parse(await commandsOf(dev).succeeds("get shards -o json"));
      const shard = String(shardOf(poolAddress("default", "bench"), items.length));
      await dev.kill(items.find(({ metadata }: any) => metadata.name === shard).status.owner);
      return secondsTaken(join);
    }
    const before = report.add("a failover, with few ids", await failOver(), "s");
    await dev.revive();
    await sleep(SHARDS_RETURN_MS);
    const bytesBefore = stage.residentBytes();
    const { perSecond } = await closedLoop(join, ids, callers);
    report.add(`${ids} ids granted by one fleet`, perSecond, "/s", { atLeast: 2000 });
    report.add("resident memory for each, in all processes", (stage.residentBytes() - bytesBefore) / ids / 1000, "KB");
    report.times("of that with few", report.add("a failover after them", await failOver(), "s"), before, 2);
  });
}
