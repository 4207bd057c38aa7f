import { expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { fleet, World, type WorldOptions } from "../support/world.js";
import { NO_FAULTS } from "../support/world/network.js";

const gate = { templates: [{ templateName: "check" }] };
const blueGreen = { type: "BlueGreen", blueGreen: { prePromotionAnalysis: gate } };
const health = (fields = {}) => ({
  name: "health",
  interval: "10s",
  count: 3,
  successCondition: "result.failures == 0",
  provider: { fleetHealth: {} },
  ...fields,
});
const web = (fields = {}) => ({
  name: "web",
  successCondition: "result",
  provider: { web: { url: "http://qa.example.com/{{args.revision}}" } },
  ...fields,
});
const templateOf = (...metrics: object[]) => ({
  apiVersion: "stadion.dev/v1alpha1",
  kind: "AnalysisTemplate",
  metadata: { name: "check" },
  spec: { metrics },
});

async function start(strategy: object, metrics: object[], options: WorldOptions = {}) {
  const world = await World.start(options);
  const release = (image: string, replicas = 4) => world.apply(fleet("arena", replicas, { image, spec: { strategy } }));
  if (metrics.length > 0) await world.apply(templateOf(...metrics));
  await release("game:1");
  await world.untilCensus({ Ready: 4 });
  const status = () => world.get("Fleet", "arena")!.data.status;
  const untilState = (state: string) => world.until(() => status().releaseState === state, state, 300_000);
  const verb = (verb: "promote" | "retry" | "abort") =>
    world.ask(world.get("Fleet", "arena")!, { type: "fleet.verb", writeId: world.newUid(), verb });
  return { world, release, status, untilState, verb, runs: () => world.all("AnalysisRun") };
}

test("a build that crashes after it is Ready is never promoted, and the fleet says what was measured", async () => {
  const { release, status, untilState } = await start(blueGreen, [health()], {
    behaviours: { "game:2": { crashMs: 5000 } },
  });
  await release("game:2");
  await untilState("Aborted");
  expect(status()).toMatchObject({ activeRevision: 1, message: expect.stringContaining('"failureRate":1') });
});

test("a match that ends and a scale-down are no failures, and allocations are counted", async () => {
  const strategy = { type: "BlueGreen", blueGreen: { postPromotionAnalysis: gate } };
  const { world, release, untilState, runs } = await start(strategy, [health()]);
  await release("game:2");
  await world.until(() => runs()[0]?.state === "Measuring", "the run");
  world.endMatch((await world.allocate("arena")).gameServerName);
  await world.advance(2000);
  await release("game:2", 2);
  await untilState("Stable");
  const last = runs()[0]!.data.status.metricResults![0]!.measurements.at(-1)!;
  expect(JSON.parse(last.value!)).toEqual({
    ready: 2,
    allocated: 0,
    reserved: 0,
    allocations: 1,
    failures: 0,
    observed: 5,
    failureRate: 0,
  });
});

test("a missing template aborts; once it is applied a retry passes; an edit does not reach a run", async () => {
  const { world, release, status, untilState, verb, runs } = await start(blueGreen, []);
  await release("game:2");
  await untilState("Aborted");
  expect(status().message).toContain("AnalysisTemplate check does not exist");
  await world.apply(templateOf(health()));
  await verb("retry");
  await world.until(() => runs().some(({ state }) => state === "Measuring"), "a new run");
  await world.apply(templateOf(health({ successCondition: "false" })));
  await untilState("Stable");
  expect(
    runs()
      .map(({ state }) => state)
      .sort(),
  ).toEqual(["Error", "Successful"]);
});

test("an inconclusive run halts the release, and promote measures again", async () => {
  let body = "5";
  const metric = web({ successCondition: "result < 1", failureCondition: "result > 9" });
  const { release, status, untilState, verb, runs } = await start(blueGreen, [metric], {
    http: () => ({ status: 200, body }),
  });
  await release("game:2");
  await untilState("Inconclusive");
  body = "0";
  await verb("promote");
  await untilState("Stable");
  expect([status().stableRevision, runs().length]).toEqual([2, 2]);
});

test("a background run is cancelled when the release ends, and goes with its fleet", async () => {
  const strategy = {
    type: "Canary",
    canary: { analysis: gate, steps: [{ setWeight: 50 }, { pause: { duration: 30 } }] },
  };
  const urls: string[] = [];
  const http = ({ url }: { url: string }) => (urls.push(url), { status: 200, body: "true" });
  const { world, release, untilState, runs } = await start(strategy, [web({ interval: "7s" })], { http });
  await release("game:2");
  await untilState("Stable");
  await world.advance(120_000);
  expect([runs().map(({ state }) => state), urls]).toEqual([["Cancelled"], Array(5).fill("http://qa.example.com/2")]);
  await world.delete("Fleet", "arena");
  await world.until(() => runs().length === 0, "the run to go");
});

test.each([1, 2])(
  "through a bad network and failovers, one run takes each measurement once (seed %i)",
  async (seed) => {
    const options = { seed, supervisors: 2, http: () => ({ status: 200, body: "true" }) };
    const { world, release, untilState, runs } = await start(
      blueGreen,
      [health(), web({ interval: "5s", count: 6 })],
      options,
    );
    world.network.faults = { drop: 0.1, repeat: 0.2, late: 0.2, lateMs: 1500 };
    await release("game:2");
    for (let step = 0; step < 6; step++) {
      await world.advance(world.random() * 12_000);
      world.startSupervisor(`supervisor-${step % 2}`);
    }
    world.network.faults = NO_FAULTS;
    await untilState("Stable");
    expect(
      runs().map(({ data }) => data.status.metricResults!.map(({ successful, error }) => [successful, error])),
    ).toEqual([
      [
        [3, 0],
        [6, 0],
      ],
    ]);
  },
);

test("a run that a late start brings back is discarded, and its verdict changes nothing", async () => {
  const http = () => ({ status: 200, body: "false" });
  const { world, status, runs } = await start(blueGreen, [web()], { http });
  const arena = world.get("Fleet", "arena")!;
  const { stable, meta } = arena.data;
  const reported: string[] = [];
  world.network.intercept = ({ data }) => {
    const { type, verdict } = (decode(data) as any)?.message ?? {};
    if (type !== "fleet.analysisReported") return false;
    reported.push(verdict);
    return verdict === "Running";
  };
  // Several, so that some are on another shard than the Fleet, where their first report can be lost.
  for (const name of "abcd") {
    void world.send(
      { kind: "AnalysisRun", namespace: "default", name },
      {
        type: "analysis.start",
        fleet: { name: "arena", uid: meta.uid },
        templates: ["check"],
        args: { revision: "1" },
        dryRunMetrics: [],
        sets: { current: stable, stable },
        labels: {},
      },
    );
  }
  await world.advance(900);
  expect(reported).toContain("Failed");
  expect(runs()).toEqual([]);
  expect(status().phase).toBe("Healthy");
});
