/** deploy/examples/canary.yaml as it is, with real games. */
import { createSocket } from "node:dgram";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { commandsOf } from "../support/cli.js";
import { gameStatus, tellGame } from "../support/example-game.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ ports: 30 });
const { succeeds } = commandsOf(dev);
const EXAMPLE = readFileSync("deploy/examples/canary.yaml", "utf8");
const FLEET = "/apis/agones.dev/v1/namespaces/default/fleets/canary";

const status = async () => (await dev.api("GET", FLEET)).body.status;
const release = (build: number) => succeeds("apply -f -", { input: EXAMPLE.replace("game:1", `game:${build}`) });

/** It skips the minute's pause, and nothing else. */
async function releaseUpToGate(build: number): Promise<void> {
  await release(build);
  await until(async () => (await status()).currentStepIndex === 1, "the pause");
  await succeeds("rollout promote canary --expect-step 1");
  await until(async () => (await status()).canary?.currentStepAnalysisRunStatus, "the gate");
}

/** Plays matches until the release is decided. Gives how many the revision had, and how many of those crashed. */
async function play(revision: number, crashes: (match: number) => boolean) {
  const seen = { matches: 0, crashed: 0 };
  for (let round = 0; round % 10 !== 0 || (await status()).releaseState === "Stepping"; round++) {
    const labels = { match: `${revision}-${round}` };
    const { ports, metadata } = await dev.allocate("canary", { waitSeconds: 60, metadata: { labels } });
    const [{ port }] = ports;
    // It may still be Allocated from its last match, and a Ready that knows only of that one would not end this one.
    await until(async () => (await gameStatus(port)).labels.match === labels.match, "the game hears of its match", {
      everyMs: 2,
    });
    if (metadata.labels["stadion.dev/revision"] !== String(revision) || !crashes(++seen.matches)) {
      await tellGame(port, "READY", { once: true });
      continue;
    }
    seen.crashed++;
    const socket = createSocket("udp4");
    socket.send("CRASH 3", port, "127.0.0.1", () => socket.close());
    // Or stable would take the canary's share while its server starts.
    const isOver = async () => (await dev.servers({ fleet: "canary", state: "Allocated" })).length === 0;
    await until(isOver, "the crash is seen");
    await until(async () => (await status()).updatedReadyReplicas > 0, "the canary has a server again");
  }
  return seen;
}

test("a build that crashes one match in five is aborted unaided, and a good one ships", async () => {
  await release(1);
  await dev.untilReady("canary", 4);
  await releaseUpToGate(2);
  const bad = await play(2, (match) => match % 5 === 0);
  expect(await status()).toMatchObject({ releaseState: "Aborted", activeRevision: 1 });
  expect(await succeeds("why fleet canary")).toMatch(/matches that crashed: \d+ of \d+ \([\d.]+%\), against 0 of/);

  await releaseUpToGate(3);
  const why = async () => JSON.stringify((await dev.api("GET", `${FLEET}/why`)).body.causes);
  await until(async () => (await why()).includes("waits for 50 more matches"), "why says so", { everyMs: 200 });
  const good = await play(3, () => false);
  expect(good.matches).toBeGreaterThanOrEqual(50);
  await succeeds("rollout status canary");
  expect(await status()).toMatchObject({ stableRevision: 3 });

  const { body: metrics } = await dev.api("GET", "/metrics");
  const series = 'stadion_matches_ended_total{fleet_name="canary",namespace="default",outcome="Crashed"}';
  expect(metrics).toContain(`${series} ${bad.crashed}\n`);
  await succeeds("delete fleet canary");
  await until(async () => !(await dev.api("GET", "/metrics")).body.includes(series), "the series goes with its fleet");
}, 300_000);
