import { describe, expect, test } from "vitest";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { serveWeb } from "../support/web-server.js";

const dev = useDev({ runtime: "simulated" });

const AGONES = "/apis/agones.dev/v1/namespaces/default";
const AUTOSCALERS = "/apis/autoscaling.agones.dev/v1/namespaces/default/fleetautoscalers";
const RUNS = "/apis/stadion.dev/v1alpha1/namespaces/default/analysisruns";

const get = async (path: string) => (await dev.api("GET", path)).body;
const untilStatus = (path: string, wanted: object) =>
  until(
    async () => expect((await get(path)).status).toMatchObject(wanted) ?? true,
    `${path} shows ${JSON.stringify(wanted)}`,
  );
const eventsOf = async (name: string): Promise<string> =>
  JSON.stringify(await get(`/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=${name}`));

async function applyExample(name: string): Promise<void> {
  expect(await dev.cli(["apply", "-f", `deploy/examples/${name}.yaml`])).toMatchObject({ code: 0 });
}

describe("autoscalers", () => {
  test("a buffer follows a match from its start to its end", async () => {
    await applyExample("autoscaler-buffer");
    await dev.untilReady("buffered", 2);
    const { gameServerName } = await dev.allocate("buffered");
    await untilStatus(`${AUTOSCALERS}/buffered`, { currentReplicas: 3, desiredReplicas: 3, ableToScale: true });
    await dev.untilReady("buffered", 2);
    await dev.api("DELETE", `${AGONES}/gameservers/${gameServerName}`);
    await untilStatus(`${AUTOSCALERS}/buffered`, { currentReplicas: 2, desiredReplicas: 2 });
    expect(await eventsOf("buffered")).toContain("Scaling fleet buffered from 3 to 2");
  });

  test("a fleet at zero starts a server for a request that waits, and returns to zero", async () => {
    await applyExample("autoscaler-on-demand");
    await untilStatus(`${AUTOSCALERS}/on-demand`, { desiredReplicas: 0, ableToScale: true });
    expect(await dev.allocate("on-demand")).toMatchObject({ state: "UnAllocated" });
    const allocation = await dev.allocate("on-demand", { waitSeconds: 50 });
    expect(allocation).toMatchObject({ state: "Allocated" });
    await dev.api("DELETE", `${AGONES}/gameservers/${allocation.gameServerName}`);
    await untilStatus(`${AUTOSCALERS}/on-demand`, { currentReplicas: 0, desiredReplicas: 0 });
  });

  test("a counter's room is kept free", async () => {
    await applyExample("autoscaler-counter");
    await dev.untilReady("lobbies", 2);
    await dev.allocate("lobbies", { counters: { seats: { action: "Increment", amount: 5 } } });
    await untilStatus(`${AGONES}/fleets/lobbies`, { replicas: 3, counters: { seats: { count: 5, capacity: 24 } } });
  });

  test("a webhook sets the size of a fleet applied after it; a wrong answer changes nothing and says why", async () => {
    let replicas = 3;
    const url = await serveWeb((response, body) => {
      const { uid, name } = JSON.parse(body).request;
      response.end(JSON.stringify({ response: { uid, scale: name === "asked", replicas } }));
    });
    const spec = {
      fleetName: "asked",
      policy: { type: "Webhook", webhook: { url } },
      sync: { fixedInterval: { seconds: 1 } },
    };
    await dev.apply({
      apiVersion: "autoscaling.agones.dev/v1",
      kind: "FleetAutoscaler",
      metadata: { name: "asked" },
      spec,
    });
    await untilStatus(`${AUTOSCALERS}/asked`, { reason: "FleetMissing" });
    await dev.apply(fleetManifest("asked", 1));
    await dev.untilReady("asked", 3);

    replicas = -1;
    await untilStatus(`${AUTOSCALERS}/asked`, { reason: "WebhookWrong", ableToScale: false });
    expect((await get(`${AGONES}/fleets/asked`)).spec.replicas).toBe(3);
    expect((await dev.cli(["why", "fleetautoscaler", "asked"])).stdout).toContain("asked for -1 replicas");
    expect(await eventsOf("asked")).toContain("Error calculating desired fleet size on FleetAutoscaler");
    replicas = 1;
    await dev.untilReady("asked", 1);
  });
});

describe("analysis", () => {
  const templateOf = (name: string, ...metrics: object[]) => ({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "AnalysisTemplate",
    metadata: { name },
    spec: { metrics },
  });

  test("a bad condition is refused when it is applied", async () => {
    const metric = { name: "m", successCondition: "process.exit(1)", provider: { fleetHealth: {} } };
    await expect(dev.apply(templateOf("bad", metric))).rejects.toThrow(/422.*successCondition/);
  });

  test("a web check promotes one build and aborts the next; its credential is not shown; runs go with the fleet", async () => {
    const url = await serveWeb((response, _, { url, headers }) =>
      response.end(JSON.stringify({ ok: url === "/gated/2" && headers.authorization === "Bearer hunter2" })),
    );
    const headers = [{ key: "Authorization", value: "Bearer hunter2" }];
    const web = { url: `${url}/{{args.fleet}}/{{args.revision}}`, headers, jsonPath: "{$.ok}", timeoutSeconds: 50 };
    const smoke = { name: "smoke", successCondition: "result == true", provider: { web } };
    const health = { name: "health", successCondition: "result.ready == 2", provider: { fleetHealth: {} } };
    await dev.apply(templateOf("smoke", smoke, health));
    const strategy = {
      type: "BlueGreen",
      blueGreen: { prePromotionAnalysis: { templates: [{ templateName: "smoke" }] } },
    };
    const release = (build: number) =>
      dev.apply(fleetManifest("gated", 2, { container: { image: `game:${build}` }, spec: { strategy } }));

    await release(1);
    await dev.untilReady("gated", 2);
    await release(2);
    await untilStatus(`${AGONES}/fleets/gated`, { phase: "Healthy", stableRevision: 2 });
    await release(3);
    const message = expect.stringContaining("result == true is false");
    await untilStatus(`${AGONES}/fleets/gated`, { releaseState: "Aborted", activeRevision: 2, message });

    const { items } = await get(RUNS);
    expect(items.map(({ status }: any) => status.phase).sort()).toEqual(["Failed", "Successful"]);
    const { name } = items[0].metadata;
    const inspection = JSON.stringify(await get(`${RUNS}/${name}/inspect`));
    expect(inspection).toContain("Authorization");
    const shown = [await eventsOf(name), await eventsOf("gated"), inspection, dev.log()];
    expect(shown.filter((text) => text.includes("hunter2"))).toEqual([]);

    await dev.api("DELETE", `${AGONES}/fleets/gated`);
    await until(async () => (await get(RUNS)).items.length === 0, "the runs are gone");
  });
});
