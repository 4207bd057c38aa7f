import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { httpCallFor, readHttpResult } from "../../../actors/analysis-run/providers.js";
import { judgeReading } from "../../../actors/analysis-run/verdicts.js";
import { performHttpCall } from "../../../services/lib/outbound/http-calls.js";
import { freePort, LOOPBACK } from "../../../services/lib/system/index.js";
import { until } from "../../support/wait.js";
import { serveWeb } from "../../support/web-server.js";

const lacksPrometheus = spawnSync("prometheus", ["--version"]).status !== 0;

/** Served under a path, as it is behind a proxy. */
async function startPrometheus(target: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "stadion-prometheus-"));
  const scrape = { job_name: "games", scrape_interval: "1s", static_configs: [{ targets: [target] }] };
  await writeFile(join(folder, "prometheus.yml"), JSON.stringify({ scrape_configs: [scrape] }));
  const address = `${LOOPBACK}:${await freePort()}`;
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.route-prefix=/prom"];
  const child = spawn("prometheus", [...flags, `--web.listen-address=${address}`], { cwd: folder, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  });
  return `http://${address}/prom/`;
}

test.skipIf(lacksPrometheus)("queries are judged against a real Prometheus (needs prometheus on PATH)", async () => {
  const game = await serveWeb((response) =>
    response
      .setHeader("content-type", "text/plain; version=0.0.4")
      .end('tick_seconds{revision="1"} 0.01\ntick_seconds{revision="2"} 0.03\n'),
  );
  const address = await startPrometheus(new URL(game).host);
  const measure = async (query: string, successCondition: string, at = address) => {
    const provider = { prometheus: { address: at, query } };
    const result = await performHttpCall({ id: "1", ...httpCallFor(provider)! });
    const { phase, value, message } = judgeReading(
      { name: "m", provider, successCondition },
      readHttpResult(provider, result),
    );
    return `${phase} ${phase === "Error" ? message : value}`;
  };
  await until(
    async () => (await measure("count(tick_seconds)", "result == [2]")) === "Successful [2]",
    "it has scraped",
  );

  const isQuick = "len(result) > 0 && result[0] < 0.02";
  expect(await measure('avg(tick_seconds{revision="1"})', isQuick)).toBe("Successful [0.01]");
  expect(await measure('avg(tick_seconds{revision="2"})', isQuick)).toBe("Failed [0.03]");
  expect(await measure('tick_seconds{revision="3&query=1#"}', isQuick)).toBe("Failed []");
  expect(await measure("sort(tick_seconds)", "all(result, {# < 0.05})")).toBe("Successful [0.01,0.03]");
  expect(await measure("scalar(count(tick_seconds)) + 1", "result == 3")).toBe("Successful 3");
  expect(await measure("vector(0) / 0", "isNaN(result[0])")).toBe("Successful [NaN]");
  expect(await measure("-1 / 0", "isInf(result) && result < 0")).toBe("Successful -Infinity");
  expect(await measure("nothing", "result[0] < 1")).toMatch(/^Error .*index 0 is out of range/);
  expect(await measure("tick_seconds[1m]", "all(result, {# < 0.02})")).toMatch(/^Failed \[(0.01,)+(0.03,?)+\]$/);
  expect(await measure('"text"', "true")).toMatch(/^Error the query gives a string/);
  expect(await measure("avg(", "true")).toMatch(/^Error Prometheus refused the query: .*parse error/);
  expect(await measure("1", "true", game)).toMatch(/^Error .*not from Prometheus/);
});
