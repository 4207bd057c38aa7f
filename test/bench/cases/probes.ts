/** One real agent and keeper, with a scripted shard, since nothing else has a part in an SDK read or a probe. */
import { specWith, startLoneHost, type LoneServer } from "../../support/lone-host.js";
import { startNats } from "../../support/nats.js";
import { until } from "../../support/wait.js";
import { cpuSeconds, residentBytes, startScript } from "../processes.js";
import { percentile } from "../report.js";
import type { Bench } from "../stage.js";

/** Below the ports that tests reserve, and those that the system lends. */
const FIRST_PORT = 12_000;
const PATIENCE = { timeoutMs: 20 * 60_000, everyMs: 200 };

/** A game that times GetGameServer every 2 ms, and prints the times. */
const caller = (seconds: number): string => `
  const options = { host: "127.0.0.1", port: process.env.AGONES_SDK_HTTP_PORT, path: "/gameserver" };
  const call = () => new Promise((resolve) => http.get(options, (answer) => answer.resume().on("end", resolve)));
  (async () => {
    for (let warm = 0; warm < 2000; warm++) await call();
    const times = [];
    for (const end = Date.now() + ${seconds * 1000}; Date.now() < end; await timers.promises.setTimeout(2)) {
      const start = performance.now();
      await call();
      times.push(Number((performance.now() - start).toFixed(3)));
    }
    console.log(JSON.stringify(times));
  })();`;

export async function probes({ many, flood, report, repeat }: Bench): Promise<void> {
  const server = await startNats();
  const last = FIRST_PORT + many - 1;
  const portRanges = { default: [FIRST_PORT, last] as [number, number] };
  const host = await startLoneHost(await server.connect(), { portRanges, capacity: {} });
  const games: LoneServer[] = [];
  let responder: Awaited<ReturnType<typeof startScript>> | undefined;

  async function measure(name: string): Promise<number[]> {
    const command = [process.execPath, "-e", caller(flood)];
    const [cpuBefore, startedAt] = [cpuSeconds(host.keepers()[0]!.pid), performance.now()];
    const game = host.start(specWith({ command }, {}, { ports: [], health: { disabled: true } }));
    await until(() => game.reports.at(-1)?.phase === "ended", "the caller has ended", PATIENCE);
    const { pid } = host.keepers()[0]!;
    const times: number[] = JSON.parse((await game.log()).split("\n")[0]!);
    const cpuPercent = (100_000 * (cpuSeconds(pid) - cpuBefore)) / (performance.now() - startedAt);
    const figures = [50, 99].map((percent) =>
      report.add(`SDK call ${name}, p${percent}`, percentile(times, percent), "ms"),
    );
    report.add("  longest " + name, Math.max(...times), "ms");
    report.add("  the keeper's CPU " + name, cpuPercent, "%");
    report.add("  the keeper's memory " + name, residentBytes(pid) / 1e6, "MB");
    return figures;
  }

  try {
    const quiet: number[][] = [];
    await repeat(async () => void quiet.push(await measure("with no probes")));
    const probe = { query: { type: "quake3" }, endWhenEmptySeconds: 3600 };
    const spec = specWith({ command: ["sleep", "infinity"] }, { terminationGracePeriodSeconds: 0 }, { probe });
    for (let started = 0; started < many; started++) games.push(host.start(spec));
    await until(
      () => games.every(({ reports }) => reports.some(({ phase }) => phase !== "refused")),
      "all are placed",
      PATIENCE,
    );
    responder = await startScript("query-process.ts", [String(FIRST_PORT), String(last)]);
    await until(() => games.every((game) => game.view().state === "Ready"), "all are Ready", PATIENCE);
    // An empty match costs the most: each answer is written to the host's disk.
    for (const game of games)
      game.show({ state: "Allocated", allocations: 1, players: { count: 0, capacity: 8, ids: [] } });
    await repeat(async () => {
      const [[p50, p99], [quietP50, quietP99]] = [await measure(`with ${many} probes`), quiet.shift()!];
      report.add("  added to p50", p50! - quietP50!, "ms", { atMost: 1 });
      report.add("  added to p99", p99! - quietP99!, "ms", { atMost: 5 });
    });
    const failed = games.filter(({ reports }) => reports.some(({ fault }) => fault));
    if (failed.length > 0)
      throw new Error(`${failed.length} servers failed: ${JSON.stringify(failed[0]!.reports.at(-1))}`);
  } finally {
    await host.close();
    responder?.child.kill();
    await server.stop();
  }
}
