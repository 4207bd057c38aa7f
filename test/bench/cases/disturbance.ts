import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/wait.js";
import { clientCaller, closedLoop, natsCaller, openLoop, secondsTaken } from "../load.js";
import { folderBytes, nextMessage, startScript } from "../processes.js";
import { percentile } from "../report.js";
import { benchFleet, onStage, type Bench } from "../stage.js";
import { warmUp } from "./allocation.js";

const WATCHES = 20;
const QUIET_SECONDS = 5;
const CHURN_SAMPLES = 5;

export function noisy(bench: Bench): Promise<void> {
  const { servers, hosts, rate, report } = bench;
  const quietCalls = Math.min(rate * QUIET_SECONDS, Math.ceil(servers / 2));
  return onStage({ hosts }, async (stage) => {
    await warmUp(bench, stage, (fleet) => natsCaller(stage.nats, fleet));
    await bench.repeat(() =>
      stage.withFleets([benchFleet("bench", servers), benchFleet("other", servers)], async () => {
        // Once no server is Ready, requests join matches, so that they last however long the release takes.
        const call = natsCaller(stage.nats, "bench", { selectors: [{}, { gameServerState: "Allocated" }] });
        // What is left to do after the fleets' start would make the quiet figure an easy one to stay near.
        await openLoop(call, rate, (sent) => sent < quietCalls / 2);
        const quiet = percentile(await openLoop(call, rate, (sent) => sent < quietCalls), 99);
        report.add(`p99 at ${rate} a second, quiet`, quiet, "ms");

        const { child } = await startScript("watch-process.ts", [stage.dev.kubeconfig, String(WATCHES)]);
        const watchedBytes = () => (child.send("bytes", () => {}), nextMessage<number>(child));
        let bytesBefore = -1;
        const isCaughtUp = async () => bytesBefore === (bytesBefore = await watchedBytes());
        await until(isCaughtUp, "the watches have their first lists", { everyMs: 500, timeoutMs: 600_000 });

        let isReplacing = true;
        const [seconds, latencies] = await Promise.all([
          stage.bringUp(benchFleet("other", servers, { image: "game:2" })).finally(() => (isReplacing = false)),
          openLoop(call, rate, () => isReplacing),
        ]);
        const disturbed = report.add(`p99 during a release, with ${WATCHES} watches`, percentile(latencies, 99), "ms");
        report.times("of the quiet p99", disturbed, quiet, 5);
        report.add("p90 meanwhile", percentile(latencies, 90), "ms");
        report.add(`the release of ${servers} servers`, seconds, "s");
        report.add("read by the watches meanwhile", ((await watchedBytes()) - bytesBefore) / 1e6, "MB");
        child.disconnect();
      }),
    );
  });
}

export function restart(bench: Bench): Promise<void> {
  const { large, servers, churn, settle, hosts, callers, report } = bench;
  return onStage({ hosts, args: ["--remember-seconds", "10", "--purge-seconds", "10"] }, async (stage) => {
    const { dev } = stage;
    const journalMegabytes = () => folderBytes(path.join(dev.dir, "nats")) / 1e6;
    const restarts = async (when: string): Promise<number> => {
      report.add(`journal on disk, ${when}`, journalMegabytes(), "MB");
      const seconds: number[] = [];
      await bench.repeat(async () => {
        await dev.kill();
        const taken = await secondsTaken(async () => {
          await dev.start();
          const nats = await dev.connect();
          await clientCaller(nats, "large", { waitSeconds: 600 })();
        });
        seconds.push(report.add(`kill -9 to the first allocation, ${when}`, taken, "s"));
        report.add(`resident memory once restarted, ${when}`, stage.residentBytes() / 1e6, "MB");
      });
      report.add("  connections to NATS lost so far", dev.log().split("lost the connection to NATS").length - 1, "");
      return percentile(seconds, 50);
    };

    await stage.bringUp(benchFleet("large", large));
    const before = await restarts("before");

    // Each match ends by its lifetime, and a new server takes its place.
    const matches = benchFleet("matches", servers, { server: { lifetime: { allocatedSeconds: 1 } } });
    await stage.withFleets([matches], async () => {
      const call = clientCaller(await dev.connect(), "matches", { waitSeconds: 600 });
      for (let part = 1; part <= CHURN_SAMPLES; part++) {
        const count = Math.ceil(churn / CHURN_SAMPLES);
        report.add("matches come and gone", (await closedLoop(call, count, callers)).perSecond, "/s");
        report.add(`journal on disk after ${part * count}`, journalMegabytes(), "MB");
        report.add(`resident memory after ${part * count}`, stage.residentBytes() / 1e6, "MB");
      }
    });
    await sleep(settle * 1000);
    report.times("restart after, of restart before", await restarts("after"), before, 1.5);
  });
}
