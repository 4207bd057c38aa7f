import { randomBytes } from "node:crypto";
import { createReadStream, readdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { buildPath } from "../../protocol/builds.js";
import type { Cause } from "../../protocol/explanation.js";
import { connect } from "../../services/lib/api-client/api.js";
import { digestOf, tarOf } from "../support/builds.js";
import { fleetManifest } from "../support/dev.js";
import { temporaryFolder, writeProgram } from "../support/folder.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { serveWeb } from "../support/web-server.js";

// This cluster is all on loopback, so the proxy is never called. Games must not see its address.
const dev = useDev({ ports: 20, env: { HTTP_PROXY: "http://ci:hunter22@proxy.test:3128" } });

const SCRIPT = '#!/bin/sh\necho "runs with [$HTTP_PROXY]"; exec sleep 600';

async function applyServer(namespace: string, name: string, artifact: object) {
  const template = { spec: { containers: [{ name: "game", command: ["./game"] }] } };
  const spec = { artifact, health: { disabled: true }, template };
  await dev.apply({ apiVersion: "agones.dev/v1", kind: "GameServer", metadata: { namespace, name }, spec });
}
const pathOf = (namespace: string, name: string) => `/apis/agones.dev/v1/namespaces/${namespace}/gameservers/${name}`;

async function runs(namespace: string, name: string): Promise<void> {
  const log = async () => (await dev.api("GET", `${pathOf(namespace, name)}/log`)).body;
  await until(async () => /runs with/.test(await log()), `${name} runs`, { everyMs: 200 });
  expect((await dev.cli(["logs", name, "-n", namespace])).stdout).toContain("runs with []");
}

async function cause(namespace: string, name: string, code: Cause["code"]): Promise<Cause> {
  const found = await dev.untilCause(pathOf(namespace, name), code);
  expect(JSON.stringify((await dev.api("GET", `${pathOf(namespace, name)}/why`)).body)).not.toContain("hunter22");
  return found;
}

test("a deployer pushes a build once, for its namespace alone, and a server that waited for it starts", async () => {
  const folder = temporaryFolder();
  const archive = tarOf({ path: "arena-1.4/game", text: SCRIPT });
  const [file, sha256] = [path.join(folder, "arena.tar"), digestOf(archive)];
  writeFileSync(file, archive);
  await applyServer("eu", "early", { sha256 });
  expect(await cause("eu", "early", "BuildWaiting")).toMatchObject({
    message: expect.stringContaining('has not been pushed to the namespace "eu"'),
    nextStep: expect.stringContaining('Run "stadion build push -n eu"'),
  });

  const kubeconfig = path.join(folder, "ci");
  writeFileSync(
    kubeconfig,
    (await dev.cli(["credential", "create", "ci", "--role", "deployer", "--namespaces", "eu", "-o", "kubeconfig"]))
      .stdout,
  );
  const push = (namespace: string) =>
    dev.cli(["build", "push", file, "-n", namespace, "-o", "json", "--kubeconfig", kubeconfig]);
  expect((await push("us")).stderr).toContain('credential "ci" cannot push Build in the namespace "us"');
  const first = await push("eu");
  expect(first.stderr).toContain("uploading");
  expect(JSON.parse(first.stdout)).toEqual({ sha256, namespace: "eu", bytes: archive.length, uploaded: true });
  expect(JSON.parse((await push("eu")).stdout)).toMatchObject({ sha256, uploaded: false });
  // The refusal comes long before the body's end.
  const content = { bytes: 2 ** 30, read: () => createReadStream("/dev/zero", { end: 2 ** 30 - 1 }) };
  const refused = (await connect({ kubeconfig })).request("PUT", buildPath("us", sha256), { content });
  await expect(refused).rejects.toThrow("cannot push Build");
  await runs("eu", "early");
  const { items } = JSON.parse((await dev.cli(["audit", "build", sha256, "-n", "eu", "-o", "json"])).stdout);
  expect(items).toMatchObject([{ by: "ci", verb: "push", kind: "Build", name: sha256 }]);

  await applyServer("us", "guess", { sha256 });
  await cause("us", "guess", "BuildWaiting");
  expect((await dev.cli(["why", "gs", "guess", "-n", "us"])).stdout).toContain('not been pushed to the namespace "us"');
});

test("a push with other bytes, or one that breaks off, leaves nothing", async () => {
  const [client, bytes] = [await connect({ kubeconfig: dev.kubeconfig }), randomBytes(2 ** 20)];
  const address = buildPath("default", digestOf(bytes));
  const drafts = () => readdirSync(path.join(dev.dir, "store/drafts"));
  const put = (read: () => AsyncIterable<Buffer>) =>
    client.request("PUT", address, { content: { bytes: bytes.length, read } });
  await expect(
    put(async function* () {
      yield randomBytes(bytes.length);
    }),
  ).rejects.toThrow(/has the SHA-256 \w+, not \w+, and was not stored/);
  const breaksOff = async function* () {
    yield bytes.subarray(0, 1000);
    await until(() => drafts().length > 0, "the gateway has begun to store it");
    throw new Error("the cable was pulled");
  };
  await expect(put(breaksOff)).rejects.toThrow("the cable was pulled");
  await until(() => drafts().length === 0, "the draft has gone");
  expect(await client.find(address)).toBeUndefined();
});

test("a private build waits for its Secret, and another namespace does not get it from the host's cache", async () => {
  const archive = tarOf({ path: "game", text: SCRIPT });
  const url = await serveWeb((response, _, { headers }) =>
    headers.authorization === "Bearer hunter22" ? response.end(archive) : response.writeHead(401).end(),
  );
  const artifact = { url, sha256: digestOf(archive) };
  await applyServer("eu", "private", { ...artifact, secretRef: { name: "cdn" } });
  expect((await cause("eu", "private", "BuildWaiting")).message).toContain('the Secret "cdn" does not exist');
  const stringData = { Authorization: "Bearer hunter22" };
  await dev.apply({ apiVersion: "v1", kind: "Secret", metadata: { namespace: "eu", name: "cdn" }, stringData });
  await runs("eu", "private");

  await applyServer("us", "other", artifact);
  expect(await cause("us", "other", "BuildFailed")).toMatchObject({
    message: expect.stringContaining("the server answered 401"),
    nextStep: expect.stringContaining("spec.artifact.secretRef"),
  });
  expect(dev.log() + (await dev.cli(["events", "-A"])).stdout).not.toContain("hunter22");
});

test("a pushed build that knows no SDK becomes Ready, hears of its match, and is replaced when it hangs", async () => {
  const folder = temporaryFolder();
  const game = `require("node:http").createServer(({ url }, response) => {
    const hang = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (url === "/match") response.end(require("node:fs").readFileSync("match.json"));
    else response.end("well", url === "/hang" ? hang : undefined);
  }).listen(process.env.PORT, "127.0.0.1");`;
  writeFileSync(path.join(folder, "game.cjs"), game);
  writeProgram(path.join(folder, "bin/tell"), "cat > match.json");
  const { sha256 } = JSON.parse((await dev.cli(["build", "push", folder, "-o", "json"])).stdout);
  const server = {
    artifact: { sha256 },
    ports: [{ name: "default", containerPort: 7654, protocol: "TCP" }],
    probe: { httpGet: { path: "/" } },
    health: { periodSeconds: 1, failureThreshold: 5 },
    onAllocate: { command: ["./bin/tell"] },
  };
  await dev.apply(fleetManifest("plain", 1, { container: { command: ["node", "game.cjs"] }, server }));
  await dev.untilReady("plain", 1);

  const grant = await dev.allocate("plain", { metadata: { annotations: { map: "dust" } }, waitLoadedSeconds: 50 });
  expect(grant.loaded).toBe(true);
  const address = `http://127.0.0.1:${grant.ports[0].port}`;
  expect(await (await fetch(`${address}/match`)).json()).toMatchObject({ metadata: { annotations: { map: "dust" } } });

  await fetch(`${address}/hang`);
  const [successor] = await dev.untilReady("plain", 1);
  expect(successor!.metadata.name).not.toBe(grant.gameServerName);
  const match = await dev.api("GET", `/apis/stadion.dev/v1alpha1/namespaces/default/matches/${grant.matchName}`);
  expect(match.body.status.outcome).toBe("Unhealthy");
});
