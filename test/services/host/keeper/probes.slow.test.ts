/** Probes and HTTP hooks under both runtimes, and games on the wrong port. None of these games calls Health. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import path from "node:path";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { RuntimeName } from "../../../../services/host/agent/index.js";
import { HostLayout } from "../../../../services/host/keeper/index.js";
import { startConfined, ConfineError } from "../../../../services/host/keeper/confine/start.js";
import { workingFolderOf } from "../../../../services/host/keeper/process/working-folder.js";
import { endProcess } from "../../../../services/lib/system/index.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../../support/lone-host.js";
import { startNats, type TestNats } from "../../../support/nats.js";
import { reservePortRange } from "../../../support/ports.js";
import { NODE_IMAGE, ONE_ENGINE, onEngines } from "../../../support/use-engine.js";
import { faultsOf, logged } from "../../../support/use-hosts.js";
import { until } from "../../../support/wait.js";

let server: TestNats;
let nats: NatsConnection;
let host: LoneHost;
let spare: Awaited<ReturnType<typeof reservePortRange>>;
let taken = 0;

beforeAll(async () => {
  nats = await (server = await startNats()).connect();
  spare = await reservePortRange(20);
});
afterAll(() => (spare.release(), server.stop()));

function useHost(runtime: RuntimeName): void {
  beforeAll(async () => void (host = await startLoneHost(nats, { runtime })));
  afterAll(async () => {
    const errors = host.keeperErrors();
    await host.close();
    expect(errors).toBe("");
  });
}

const PRELUDE = `
  const { PORT, AGONES_SDK_HTTP_PORT } = process.env;
  const sdk = (call) =>
    http.request({ host: "127.0.0.1", port: AGONES_SDK_HTTP_PORT, method: "POST", path: "/" + call }).on("error", () => {}).end("{}");
  const ready = () => sdk("ready");
  let asked = 0;
  setInterval(() => {}, 1000);`;
const node = (script: string) => ({ image: NODE_IMAGE, command: ["node", "-e", PRELUDE + script] });
const serving = (answer: string) => node(`http.createServer((request, response) => { ${answer} }).listen(PORT, ready)`);

/** With no pings, this fails a game within a second or two. */
const IMPATIENT = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 1 };
const TCP = { ports: [{ name: "default", containerPort: 7654, protocol: "TCP" }] };
const start = (container: object, pod: object = {}, spec: object = {}) =>
  host.start(specWith(container, { terminationGracePeriodSeconds: 1, ...pod }, { ...TCP, health: IMPATIENT, ...spec }));
const often = { periodSeconds: 1, timeoutSeconds: 30 };
const onceUp = { startupProbe: { tcpSocket: { port: "default" }, ...often, failureThreshold: 100 } };
const faultOf = async (game: LoneServer) => (await game.reported(({ fault }) => fault, "fails")).fault!;
const noted = (game: LoneServer, text: string) => game.reported(({ note }) => note?.includes(text), `notes ${text}`);

function everyRuntime(): void {
  test.concurrent("a livenessProbe takes the place of Health, and only failures in a row count", async () => {
    const httpGet = { port: 7654, path: "/live?token=hush", httpHeaders: [{ name: "X-Key", value: "hush" }] };
    const game = start({
      ...serving(`console.log(++asked, request.url, request.headers["x-key"]);
        response.writeHead([500, 302, 500, 200][asked - 1] ?? 503).end();`),
      ...onceUp,
      livenessProbe: { httpGet, ...often, failureThreshold: 2 },
    });
    expect(await faultOf(game)).toEqual({
      code: "HealthCheckFailed",
      message: 'the livenessProbe of "game" failed 2 times in a row: the answer had the HTTP status 503',
    });
    await logged(game, "6 /live?token=hush hush");
  });

  test.concurrent("a game that hangs fails by the probe's timeout, even with spec.health disabled", async () => {
    const livenessProbe = { httpGet: { port: "web" }, periodSeconds: 1, failureThreshold: 1 };
    const container = { ...serving(""), ...onceUp, livenessProbe, ports: [{ name: "web", containerPort: 7654 }] };
    const game = start(container, {}, { health: { disabled: true } });
    expect((await faultOf(game)).message).toContain("it took more than 1 s");
  });

  test.concurrent("an exec probe runs with the container's variables, and prints nothing to the log", async () => {
    const command = ["sh", "-c", 'echo probing; exit "$1"', "sh", "$(CODE)"];
    const livenessProbe = { exec: { command }, ...often, failureThreshold: 1 };
    const game = start({ ...node(""), env: [{ name: "CODE", value: "7" }], livenessProbe });
    expect((await faultOf(game)).message).toContain("its command exited with code 7");
    await game.stop();
    expect(await game.log()).not.toContain("probing");
  });

  test.concurrent("a gRPC probe passes while its service is SERVING", async () => {
    const script = `http2.createServer().on("stream", (call, headers) => call.on("data", (data) => {
      console.log(++asked, headers[":path"], data.subarray(7).toString());
      call.respond({ "content-type": "application/grpc" });
      call.end(Buffer.from([0, 0, 0, 0, 2, 8, asked < 3 ? 1 : 2]));
    })).listen(PORT)`;
    const livenessProbe = { grpc: { port: 7654, service: "arena" }, ...often, failureThreshold: 1 };
    const game = start({ ...node(script), ...onceUp, livenessProbe });
    expect((await faultOf(game)).message).toContain("did not answer SERVING");
    await logged(game, "3 /grpc.health.v1.Health/Check arena");
  });

  test.concurrent("a startupProbe holds the SDK's health check back, and ends a game that never passes", async () => {
    const startupProbe = { httpGet: { port: "default" }, ...often, failureThreshold: 100 };
    const slow = start({
      ...serving("console.log(++asked); response.writeHead(asked < 4 ? 503 : 200).end()"),
      startupProbe,
    });
    const deaf = start({ ...node(""), startupProbe: { tcpSocket: { port: 7654 }, ...often, failureThreshold: 2 } });
    expect((await faultOf(deaf)).message).toMatch(/startupProbe .* 2 times in a row: nothing of this server accepts/);
    expect((await faultOf(slow)).message).toContain("did not call Health");
    await logged(slow, "4");
  });

  test.concurrent("a sidecar that fails its livenessProbe is restarted, and its server lives", async () => {
    const livenessProbe = { exec: { command: ["false"] }, ...often, initialDelaySeconds: 1, failureThreshold: 1 };
    const sidecar = { name: "helper", image: NODE_IMAGE, command: ["sh", "-c", "echo up; sleep 600"] };
    const initContainers = [{ ...sidecar, restartPolicy: "Always", livenessProbe }];
    const game = start(node(""), { initContainers }, { health: { disabled: true } });
    await noted(game, "so it was restarted");
    await logged(game, "up\nup", "helper");
    expect(faultsOf(game)).toEqual([]);
    await game.stop();
  });

  test.concurrent("a preStop httpGet is answered before the stopSignal comes", async () => {
    const script = `process.on("SIGINT", () => { console.log("interrupted"); process.exit(); });
      http.createServer((request, response) => setTimeout(() => { console.log(request.url); response.end(); }, 200)).listen(PORT, ready)`;
    const lifecycle = { preStop: { httpGet: { port: 7654, path: "save" } }, stopSignal: "SIGINT" };
    const game = start(
      { ...node(script), lifecycle },
      { terminationGracePeriodSeconds: 60 },
      { health: { disabled: true } },
    );
    await game.ready();
    await game.stop();
    expect(await game.log()).toContain("/save\ninterrupted\n");
  });

  test("a keeper that takes a match over goes on probing it", async () => {
    const answer = `console.log(request.url); asked ||= request.url === "/break"; response.writeHead(asked ? 500 : 200).end()`;
    const livenessProbe = { httpGet: { port: 7654, path: "/live" }, ...often, failureThreshold: 1 };
    const game = start({ ...serving(answer), ...onceUp, livenessProbe });
    const port = await game.ready();
    game.allocate();
    await until(() => host.heartbeat().heldServers === 1, "the host knows of the match");
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    const probes = async () => (await game.log()).split("/live").length;
    const before = await probes();
    await until(async () => (await probes()) > before + 1, "it is probed again");
    await fetch(`http://127.0.0.1:${port}/break`);
    await game.reported(({ fault }) => fault?.message.includes("HTTP status 500"), "fails its probe");
  });
}

describe.skipIf(process.platform !== "linux")("the process runtime (telling whose a socket is needs Linux)", () => {
  useHost("process");
  const withPort = (script: (port: number) => string, protocol = "UDP") => {
    const containerPort = spare.from + taken++;
    const ports = [{ name: "default", containerPort, protocol }];
    return start(node(script(containerPort)), {}, { ports, health: { disabled: true } });
  };
  const bind = (port: number | string, then = "") =>
    `dgram.createSocket("udp4").bind(+${port}, "127.0.0.1", () => { ${then} });`;
  const stepsOf = (game: LoneServer) => game.reports.flatMap(({ steps = [] }) => steps.map(({ sdk }) => sdk.call));

  test.concurrent("a probe takes no answer from another program on the host", async ({ onTestFinished }) => {
    const [others, own] = [spare.from + taken++, spare.from + taken++];
    let connections = 0;
    const other = createServer((socket) => (connections++, socket.destroy())).listen(others, "127.0.0.1");
    onTestFinished(() => void other.close());
    const game = start({
      ...node(`net.createServer().listen(${own}, "127.0.0.1")`),
      startupProbe: { tcpSocket: { port: own }, ...often, failureThreshold: 100 },
      livenessProbe: { tcpSocket: { port: others }, ...often, failureThreshold: 1 },
    });
    expect((await faultOf(game)).message).toMatch(/^the livenessProbe .*: servers share the host's network/);
    expect(connections).toBe(0);
  });

  test.concurrent("the agent itself refuses a probe that it cannot run", async () => {
    const game = start({ ...node(""), livenessProbe: { tcpSocket: { port: "nameless" } } });
    expect(await game.reported(({ phase }) => phase === "refused", "is refused")).toMatchObject({
      fault: { code: "FieldRefused", message: expect.stringContaining("livenessProbe: it names no port") },
    });
  });

  test.concurrent.each([
    ["UDP", (port: number) => bind(port, "ready()")],
    ["TCP", (port: number) => `net.createServer().listen(${port}, "127.0.0.1", ready)`],
  ])("a game on its %s containerPort fails, and its Ready never counts", async (protocol, script) => {
    const game = withPort(script, protocol);
    expect(await faultOf(game)).toEqual({ code: "WrongPort", message: expect.stringContaining("listen on $(PORT)") });
    expect(stepsOf(game)).toEqual([]);
  });

  test.concurrent("one that listens there after its Ready fails too, unless it has a match by then", async () => {
    const late = (call: string) => (port: number) =>
      `ready().on("response", () => sdk("${call}").on("response", () => { ${bind(port)} }))`;
    const [free, held] = [withPort(late("health")), withPort(late("allocate"))];
    await held.reported(({ steps }) => steps?.some(({ sdk }) => sdk.call === "allocate"), "allocates itself");
    held.allocate();
    expect((await faultOf(free)).code).toBe("WrongPort");
    expect((await noted(held, "listens on its containerPort")).phase).toBe("running");
    await until(() => !held.reports.at(-1)!.fault, "it has no fault");
    held.show({ state: "Ready" });
    await until(() => held.reports.at(-1)!.fault?.code === "WrongPort", "it fails once its match is over");
  });

  test.concurrent("a game is Ready if it also binds the port that it was told, as behind a proxy", async () => {
    const game = withPort((port) => bind(port, `ready().on("response", () => { ${bind("PORT")} })`));
    await game.ready();
    expect(faultsOf(game)).toEqual([]);
  });

  test.concurrent("another program on a game's containerPort is not held against it", async ({ onTestFinished }) => {
    const other = createServer().listen(spare.from + taken, "127.0.0.1");
    onTestFinished(() => void other.close());
    const game = withPort(() => "ready()", "TCP");
    await game.ready();
    expect(faultsOf(game)).toEqual([]);
  });

  test.concurrent(
    "an exec probe counts against a game if its program is missing, and not if its folder is",
    async () => {
      const probed = (program: string) =>
        start({ ...node("ready()"), livenessProbe: { exec: { command: [program] }, ...often, failureThreshold: 1 } });
      const [sound, wrong] = [probed("true"), probed("no-such-probe")];
      await sound.ready();
      rmSync(workingFolderOf(new HostLayout(host.dataDir).game(sound.uid), "game"), { recursive: true });
      const report = await sound.reported(({ note, fault }) => fault ?? note?.includes("skipped"), "is probed");
      expect([report.fault, report.note]).toEqual([undefined, expect.stringContaining("is gone")]);
      expect((await faultOf(wrong)).message).toContain("there is no such program");
      await sound.stop();
    },
  );

  test.concurrent("an exit of what sets a program up is not taken for the program's", async () => {
    const plan = { argv: ["/bin/false"], env: {}, cwd: "/" };
    await expect(startConfined(plan, ["ignore", "ignore"]).started).resolves.toBeUndefined();
    // As while an upgrade replaces the package.
    const { started } = startConfined(plan, ["ignore", "ignore"], { NODE_OPTIONS: "--require=/no/such/module" });
    await expect(started).rejects.toBeInstanceOf(ConfineError);
  });

  everyRuntime();

  test("a match that release 0.1.0 started is still judged by Health, and not by its probe", async () => {
    const game = start({ ...serving(`sdk("health"); response.end()`), livenessProbe: { exec: { command: ["true"] } } });
    const port = await game.ready();
    game.allocate();
    const file = path.join(new HostLayout(host.dataDir).server(game.uid), "origin.json");
    await until(() => readFileSync(path.join(file, "../state.json"), "utf8").includes("Allocated"), "it is held");
    const origin = JSON.parse(readFileSync(file, "utf8"));
    writeFileSync(file, JSON.stringify({ ...origin, host: { ...origin.host, abilities: undefined } }));
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    const failure = () => faultsOf(game).find(({ code }) => code === "HealthCheckFailed");
    const pingOnce = async () => failure() ?? void (await fetch(`http://127.0.0.1:${port}`));
    expect((await until(pingOnce, "its pings are missed", { everyMs: 2500 })).message).toContain("did not call Health");
  });
});

describe("the container runtime", () =>
  onEngines(() => {
    useHost("container");
    everyRuntime();
  }, ONE_ENGINE));
