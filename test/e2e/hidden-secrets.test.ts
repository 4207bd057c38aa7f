import { expect, test } from "vitest";
import { fleetManifest } from "../support/api.js";
import { EXAMPLE_GAME } from "../support/example-game.js";
import { newToken } from "../support/new-token.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { openWatch } from "../support/watch.js";
import { serveWeb } from "../support/web-server.js";

const dev = useDev({ ports: 10 });

const AGONES = "/apis/agones.dev/v1/namespaces/default";
const STADION = "/apis/stadion.dev/v1alpha1/namespaces/default";
const EVENTS = "/api/v1/namespaces/default/events";
/** Every secret here starts so, and ends with where it was put. */
const SECRET = /hush\w*/g;

let viewer: Promise<string> | undefined;
const viewerToken = () => (viewer ??= newToken(dev, "guest", "viewer"));

const textOf = (body: unknown): string => (typeof body === "string" ? body : JSON.stringify(body));
const asAdmin = async (path: string) => textOf((await dev.api("GET", path)).body);
const asViewer = async (path: string) => textOf((await dev.api("GET", path, { token: await viewerToken() })).body);
const onPage = (path: string) => asAdmin(`/console/api${path}`);

/** Each secret that a viewer, an admin's `inspect`, `why` or events, or an admin's console shows, with its route. */
async function shownSecrets(): Promise<string[]> {
  const shown: string[] = [];
  const look = async (read: typeof asAdmin, path: string): Promise<string> => {
    const text = await read(path);
    expect(text, path).not.toMatch(/"code":40[013]/);
    for (const secret of new Set(text.match(SECRET))) shown.push(`${secret} ${read.name} ${path}`);
    return text;
  };
  const collections = [
    ...["fleets", "gameserversets", "gameservers"].map((plural) => `${AGONES}/${plural}`),
    ...["analysistemplates", "analysisruns"].map((plural) => `${STADION}/${plural}`),
  ];
  for (const collection of collections) {
    for (const { metadata } of JSON.parse(await look(asViewer, collection)).items) {
      const object = `${collection}/${metadata.name}`;
      await look(asViewer, object);
      if (collection.endsWith("templates")) continue;
      for (const read of [asViewer, asAdmin, onPage])
        for (const route of ["inspect", "why"]) await look(read, `${object}/${route}`);
      if (collection.endsWith("/gameservers")) for (const read of [asViewer, onPage]) await look(read, `${object}/log`);
      if (!collection.endsWith("/fleets")) continue;
      await look(asViewer, `${object}/history`);
      await look(asAdmin, `${object}/inspect?actor=pool`);
      await look(onPage, `/fleet?namespace=default&name=${metadata.name}`);
    }
  }
  for (const read of [asViewer, asAdmin]) await look(read, EVENTS);
  for (const page of ["/overview", "/cluster", "/actors?kind=GameServer", "/actors?kind=AnalysisRun"])
    await look(onPage, page);
  return shown;
}

test("what a fleet and its analysis hold is shown to whoever may write them, and to nobody else", async () => {
  // A service that refuses the call, and repeats it.
  const url = await serveWeb((response, _body, request) =>
    response.end(JSON.stringify({ called: request.url, with: request.headers.authorization })),
  );
  const web = { url: `${url}/{{args.key}}/check`, headers: [{ key: "Authorization", value: "Bearer hushHeader" }] };
  await dev.apply({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "AnalysisTemplate",
    metadata: { name: "check" },
    spec: {
      args: [{ name: "key" }],
      metrics: [{ name: "echo", successCondition: "result.ok == true", consecutiveErrorLimit: 0, provider: { web } }],
    },
  });
  const prePromotionAnalysis = {
    templates: [{ templateName: "check" }],
    args: [{ name: "key", value: "hushArgument" }],
  };
  const build = (version: string) =>
    fleetManifest("arena", 1, {
      spec: { strategy: { type: "BlueGreen", blueGreen: { prePromotionAnalysis } } },
      container: {
        command: EXAMPLE_GAME,
        env: [
          { name: "VERSION", value: version },
          { name: "DATABASE", value: "postgres://ann:hushPostgres@127.0.0.1/games" },
        ],
        lifecycle: { preStop: { exec: { command: ["true", "--token=hushHook", "redis://:hushRedis@127.0.0.1"] } } },
        readinessProbe: {
          httpGet: { port: "default", httpHeaders: [{ name: "Authorization", value: "Basic hushProbe" }] },
        },
      },
    });
  await dev.apply(build("one"));
  await dev.untilReady("arena", 1);
  const watch = `${AGONES}/fleets?watch=true`;
  const [adminWatch, viewerWatch] = await Promise.all([
    openWatch(dev.kubeconfig, watch),
    openWatch(dev.kubeconfig, watch, { token: await viewerToken() }),
  ]);
  await dev.apply(build("two"));
  for (const { events } of [adminWatch, viewerWatch])
    await until(() => events.some(({ object }: any) => object.status.phase === "Degraded"), "the analysis has failed");

  expect(await shownSecrets()).toEqual([]);
  expect(JSON.stringify(viewerWatch.events).match(SECRET)).toBeNull();
  expect(JSON.stringify(adminWatch.events.at(-1)).match(SECRET)).toHaveLength(5);
  expect(await asViewer(`${STADION}/analysisruns`)).toContain("/<hidden>/check");
  await dev.api("DELETE", `${AGONES}/fleets/arena`);
});

test("a Secret that a game prints is hidden in its log and its ending, even once the Secret has changed", async () => {
  const secret = (key: string) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "keys" },
    stringData: { key },
  });
  await dev.apply(secret("hushPrintedByTheGameAndLongerThanItsMark"));
  const script =
    'trap \'echo "last $KEY"; exit 3\' USR1; echo $$$$; echo "one $KEY"; echo "two $KEY"; while sleep 0.2; do :; done';
  const env = [{ name: "KEY", valueFrom: { secretKeyRef: { name: "keys", key: "key" } } }];
  await dev.apply(
    fleetManifest("talker", 1, {
      container: { command: ["sh", "-c", script], env },
      server: { health: { disabled: true } },
    }),
  );
  const server = `${AGONES}/gameservers/${(await until(async () => (await dev.servers({ fleet: "talker" }))[0], "it has a server")).metadata.name}`;
  const log = await until(
    async () => /^(\d+)\none <hidden>\ntwo <hidden>\n$/.exec(await asViewer(`${server}/log`)),
    "it has written",
  );

  await dev.apply(secret("hushChanged"));
  expect(await asViewer(`${server}/log?tailBytes=12`)).not.toMatch(/Mark/);
  const followed = await openWatch(dev.kubeconfig, `${server}/log?follow=true&tailLines=2`, {
    parse: String,
    token: await viewerToken(),
  });
  await until(() => followed.events.length >= 2, "the last lines have come");
  process.kill(Number(log[1]), "SIGUSR1");
  await followed.ended;
  expect(followed.events).toEqual([
    "one <hidden>",
    "two <hidden>",
    "last <hidden>",
    expect.stringMatching(/^\[stadion\] .*code 3/),
  ]);

  await until(async () => (await dev.api("GET", server)).status === 404, "the server has gone");
  for (const read of [asViewer, onPage]) {
    expect(await read(`${server}/log`)).toMatch(/^last <hidden>$/m);
    for (const route of ["log", "why", "inspect"])
      expect((await read(`${server}/${route}`)).match(SECRET), route).toBeNull();
  }
  expect((await asAdmin(`${server}/why`)).match(SECRET)).toBeNull();
  expect(await asAdmin(`${server}/log`), "an admin may read the Secret anyway").toContain("last hushPrinted");
  expect(await shownSecrets()).toEqual([]);
});
