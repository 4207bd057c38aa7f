import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import path from "node:path";
import { create } from "tar";
import { expect, test } from "vitest";
import { fleetManifest } from "../support/dev.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../support/example-game.js";
import { temporaryFolder, writeProgram } from "../support/folder.js";
import { freePort } from "../../services/lib/system/index.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { serveWeb } from "../support/web-server.js";

const dev = useDev({ hosts: 3 });

function buildArchive(version: string): Buffer {
  const folder = temporaryFolder();
  writeProgram(path.join(folder, "bin/game"), `echo "${version} $TOKEN $(cat "$1") $(cat data/level)"; exec sleep 600`);
  create({ sync: true, gzip: true, cwd: folder, file: path.join(folder, "build.tgz") }, ["bin"]);
  return readFileSync(path.join(folder, "build.tgz"));
}

const logOf = async (name: string): Promise<string> =>
  (await dev.api("GET", `/apis/agones.dev/v1/namespaces/default/gameservers/${name}/log`)).body;

test("a fleet with an artifact, a Secret, a file, an init container and a sidecar is released and undone with no second download", async () => {
  const archives: Record<string, Buffer> = { "/v1": buildArchive("v1"), "/v2": buildArchive("v2") };
  const downloads: string[] = [];
  const url = await serveWeb((response, _body, request) =>
    response.end(archives[request.url!], () => downloads.push(request.url!)),
  );
  await dev.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { token: "hunter22" } });
  await dev.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "rules" },
    data: { "game.ini": "tick=64" },
  });

  const data = { name: "data", mountPath: "/data" };
  const pod = {
    initContainers: [
      { name: "level", command: ["sh", "-c", "echo dust > /data/level"], volumeMounts: [data] },
      { name: "sdk", restartPolicy: "Always", command: EXAMPLE_GAME },
    ],
    containers: [
      {
        name: "game",
        command: ["./bin/game", "/etc/game/game.ini"],
        env: [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: "keys", key: "token" } } }],
        volumeMounts: [data, { name: "rules", mountPath: "/etc/game" }],
      },
    ],
    volumes: [
      { name: "data", emptyDir: {} },
      { name: "rules", configMap: { name: "rules" } },
    ],
  };
  const release = (version: string) => {
    const artifact = {
      url: `${url}/${version}`,
      sha256: createHash("sha256").update(archives[`/${version}`]!).digest("hex"),
    };
    const server = {
      artifact,
      ports: [{ name: "default", containerPort: 7654, container: "sdk" }],
      template: { spec: pod },
    };
    const strategy = { type: "BlueGreen", blueGreen: { scaleDownDelaySeconds: 0 } };
    return dev.apply(fleetManifest("builds", 3, { server, spec: { scheduling: "Distributed", strategy } }));
  };
  const serves = (version: string) =>
    until(
      async () => {
        const servers = await dev.servers({ fleet: "builds" });
        const isDone =
          servers.length === 3 &&
          servers.every(({ spec, status }) => spec.artifact!.url!.endsWith(version) && status!.state === "Ready");
        return isDone && servers;
      },
      `only ${version} runs`,
      { timeoutMs: 100_000, everyMs: 200 },
    );

  await release("v1");
  const first = await serves("v1");
  expect(new Set(first.map(({ status }) => status!.nodeName)).size).toBe(3);
  await until(
    async () => (await logOf(first[0]!.metadata.name)).includes("v1 hunter22 tick=64 dust"),
    "the game has all it was given",
  );

  await release("v2");
  await serves("v2");
  expect((await dev.cli(["rollout", "undo", "builds"])).code).toBe(0);
  await serves("v1");

  expect(downloads.filter((name) => name === "/v1")).toHaveLength(3);
  expect(await logOf(first[0]!.metadata.name)).toMatch(/v1 hunter22 .*\n\[stadion\] the server ended/);
  expect(dev.log()).not.toContain("hunter22");
}, 240_000);

test("the agent is restarted under a live match, and its health and watch streams never break", async () => {
  const health = { initialDelaySeconds: 30, periodSeconds: 2, failureThreshold: 3 };
  await dev.apply(fleetManifest("live", 1, { container: { command: EXAMPLE_GAME }, server: { health } }));
  await dev.untilReady("live", 1);
  const { gameServerName, ports } = await dev.allocate("live");
  const { port } = ports[0];
  const { pid } = await gameStatus(port);

  await dev.kill("agent");
  await tellGame(port, "LABEL said meanwhile");
  await dev.kill();
  await dev.start();

  const path = `/apis/agones.dev/v1/namespaces/default/gameservers/${gameServerName}`;
  await until(
    async () => (await dev.api("GET", path)).body.metadata.labels?.["agones.dev/sdk-said"],
    "its label has arrived",
  );
  await dev.api("PATCH", path, { body: { metadata: { labels: { heard: "afterwards" } } } });
  await until(async () => (await gameStatus(port)).labels.heard, "its first watch hears of a change");
  expect(await gameStatus(port)).toMatchObject({ pid, state: "Allocated", streamErrors: 0 });
});

test.skipIf(process.platform !== "linux")(
  "games that dial one fixed SDK port each reach their own server (Linux only)",
  async () => {
    const grpcPort = await freePort();
    const httpPort = await freePort((port) => port === grpcPort);
    const script = `const sdk = (method, path, body) => fetch("http://localhost:${httpPort}" + path, { method, body: JSON.stringify(body) });
    sdk("PUT", "/metadata/label", { key: "port", value: process.env.PORT }).then(() => sdk("POST", "/ready"));
    setInterval(() => {}, 1000);`;
    const server = { sdkServer: { grpcPort, httpPort }, health: { disabled: true } };
    const fleet = fleetManifest("fixed", 2, { container: { command: [process.execPath, "-e", script] }, server });
    fleet.spec.template.metadata = { annotations: { "stadion.dev/fixed-sdk-ports": "true" } };
    // These hosts share one machine, and so one loopback.
    const { items } = (await dev.api("GET", "/apis/stadion.dev/v1alpha1/hosts")).body;
    for (const { metadata } of items.slice(1)) expect((await dev.cli(["cordon", metadata.name])).code).toBe(0);
    await dev.apply(fleet);

    for (const { metadata, status } of await dev.untilReady("fixed", 2)) {
      expect(metadata.labels!["agones.dev/sdk-port"]).toBe(String(status!.ports[0]!.port));
    }
  },
);
