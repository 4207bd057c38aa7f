import { expect, test } from "vitest";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ runtime: "simulated", hosts: 2 });
const AGONES = "/apis/agones.dev/v1/namespaces/default";
const ALLOCATORS = 50;

const read = async (name: string) => (await dev.api("GET", `${AGONES}/fleets/${name}`)).body;
const replace = (fleet: any) => dev.api("PUT", `${AGONES}/fleets/${fleet.metadata.name}`, { body: fleet });
const untilStatus = (name: string, field: string, value: unknown) =>
  until(async () => (await read(name)).status[field] === value, `${name} has ${field} ${value}`);
const revisionOf = (answer: any): string => answer.metadata?.labels["stadion.dev/revision"] ?? answer.state;

function newImage(fleet: any): void {
  fleet.spec.template.spec.template.spec.containers[0].image += "x";
}

test.each([
  { name: "scale-down", type: "RollingUpdate", change: (fleet: any) => void (fleet.spec.replicas = 0) },
  { name: "recreate", type: "Recreate", change: newImage },
  { name: "rolling", type: "RollingUpdate", change: newImage },
])("50 allocators lose no match to a $name, whose stale update is no conflict", async ({ name, type, change }) => {
  await dev.apply(fleetManifest(name, 400, { spec: { strategy: { type } } }));
  await untilStatus(name, "readyReplicas", 400);
  const copy = await read(name);
  const answers: any[] = [];
  const allocateEach = (times: number) =>
    Promise.all(
      Array.from({ length: ALLOCATORS }, async () => {
        for (let made = 0; made < times; made++) answers.push(await dev.allocate(name));
      }),
    );

  await allocateEach(1);
  await untilStatus(name, "allocatedReplicas", ALLOCATORS);
  change(copy);
  let isAnswered = false;
  const updating = replace(copy).finally(() => (isAnswered = true));
  // Load lasts from before the update to after it, but leaves servers for the last round.
  for (let round = 0; round < 3 && !isAnswered; round++) await allocateEach(1);
  await allocateEach(3);
  expect((await updating).status).toBe(200);

  expect(answers.filter(({ state }) => state !== "Allocated" && state !== "UnAllocated")).toEqual([]);
  const granted = answers.flatMap(({ gameServerName }) => gameServerName || []);
  expect(new Set(granted).size).toBe(granted.length);
  await untilStatus(name, "phase", "Healthy");
  const ready = await dev.untilReady(name, Math.max(0, copy.spec.replicas - granted.length));
  expect(ready.filter(({ metadata }) => metadata.labels?.["stadion.dev/revision"] !== "2")).toEqual([]);
  const allocated = await dev.servers({ fleet: name, state: "Allocated" });
  expect(allocated.map(({ metadata }) => metadata.name).sort()).toEqual(granted.sort());

  copy.spec.replicas = 7;
  expect((await replace(copy)).status).toBe(409);
  await dev.api("DELETE", `${AGONES}/fleets/${name}`);
});

/**
 * One match after another, so that the answers are in the order of their commits. It keeps at most ten matches ahead
 * of the hosts, or one that stalled would leave the fleet without a Ready server.
 */
function playMatches(name: string) {
  const revisions: string[] = [];
  const deleted: string[] = [];
  let isStopped = false;
  const playing = (async () => {
    while (!isStopped) {
      const answer = await dev.allocate(name);
      revisions.push(revisionOf(answer));
      if (!answer.gameServerName) continue;
      const server = `${AGONES}/gameservers/${answer.gameServerName}`;
      await dev.api("DELETE", server);
      const oldest = deleted.push(server) > 10 && deleted.shift();
      if (oldest) await until(async () => (await dev.api("GET", oldest)).status === 404, `${oldest} has gone`);
    }
  })();
  async function more(): Promise<void> {
    const goal = revisions.length + 10;
    await until(() => revisions.length >= goal, "ten more matches have been played");
  }
  async function stop(): Promise<string[]> {
    await more();
    isStopped = true;
    await playing;
    return revisions.filter((revision, index) => revision !== revisions[index - 1]);
  }
  return { revisions, more, stop };
}

async function startBlueGreen(name: string, blueGreen: object) {
  const fleet = fleetManifest(name, 40, { spec: { strategy: { type: "BlueGreen", blueGreen } } });
  await dev.apply(fleet);
  await untilStatus(name, "phase", "Healthy");
  const matches = playMatches(name);
  await matches.more();
  newImage(fleet);
  await dev.apply(fleet);
  return matches;
}

const rollout = (name: string, verb: string) => dev.api("POST", `${AGONES}/fleets/${name}/rollout`, { body: { verb } });

test("under steady allocation, a promotion is one change of revision and fails no request", async () => {
  const matches = await startBlueGreen("promoted", { autoPromotionEnabled: false, scaleDownDelaySeconds: 0 });
  await untilStatus("promoted", "releaseState", "AwaitingPromotion");
  await matches.more();
  expect(matches.revisions).not.toContain("2");
  expect((await rollout("promoted", "promote")).status).toBe(200);
  await untilStatus("promoted", "phase", "Healthy");
  expect(await matches.stop()).toEqual(["1", "2"]);
});

test("so is an abort during post-promotion analysis, and it holds from the moment it returns", async () => {
  await dev.apply({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "AnalysisTemplate",
    metadata: { name: "endless" },
    spec: { metrics: [{ name: "health", interval: "1s", provider: { fleetHealth: {} } }] },
  });
  const matches = await startBlueGreen("aborted", {
    postPromotionAnalysis: { templates: [{ templateName: "endless" }] },
  });
  await untilStatus("aborted", "releaseState", "PostAnalysis");
  await matches.more();
  expect((await rollout("aborted", "abort")).status).toBe(200);
  const inFlight = matches.revisions.length;
  expect(await matches.stop()).toEqual(["1", "2", "1"]);
  expect(matches.revisions.slice(inFlight + 1)).not.toContain("2");
});
