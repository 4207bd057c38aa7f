/** What every runtime promises. */
import { readFileSync, writeFileSync, chmodSync } from "node:fs";
import { connect } from "node:net";
import path from "node:path";
import { text } from "node:stream/consumers";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { RuntimeName } from "../../../services/host/agent/index.js";
import { LABELS } from "../../../services/host/keeper/container/configs.js";
import { containersLabelled } from "../../../services/host/keeper/container/leftovers.js";
import { findEngine, HostLayout } from "../../../services/host/keeper/index.js";
import { endProcess } from "../../../services/lib/system/index.js";
import { gameStatus, tellGame } from "../../support/example-game.js";
import { temporaryFolder } from "../../support/folder.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../support/lone-host.js";
import { startNats, type TestNats } from "../../support/nats.js";
import { MOUNTED_GAME, NODE_IMAGE, shell, onEngines } from "../../support/use-engine.js";
import { until } from "../../support/wait.js";

let server: TestNats;
let nats: NatsConnection;
let host: LoneHost;

beforeAll(async () => void (nats = await (server = await startNats()).connect()));
afterAll(() => server.stop());

const exampleGame = () => host.start(specWith(MOUNTED_GAME.container, { volumes: MOUNTED_GAME.volumes }));
const logged = (game: LoneServer, wanted: string, container?: string) =>
  until(async () => (await game.log(container)).includes(wanted), `the log has "${wanted}"`);
const node = (script: string) => ({ image: NODE_IMAGE, command: ["node", "-e", script] });
const IDLE = "while :; do sleep 0.1; done";

function useHost(runtime: RuntimeName): void {
  beforeAll(async () => void (host = await startLoneHost(nats, { runtime })));
  afterAll(async () => {
    const errors = runtime === "simulated" ? "" : host.keeperErrors();
    await host.close();
    expect(errors).toBe("");
  });
}

function everyRuntime(): void {
  test("servers get ports of their own, outlive their agent, and give the ports back", async () => {
    const free = host.heartbeat().free.ports.default;
    const games = [exampleGame(), exampleGame()];
    const ports = await Promise.all(games.map((game) => game.ready()));
    expect(new Set(ports).size).toBe(2);

    await host.stopAgent();
    await host.startAgent();
    expect(host.heartbeat().free.ports.default).toBe(free! - 2);

    for (const game of games) expect((await game.stop()).fault).toBeUndefined();
    await until(() => host.heartbeat().free.ports.default === free, "the ports are free");
  });
}

function everyRealRuntime(): void {
  test("a match on the official SDK keeps its streams through the agent's restart, and its life through the keeper's", async () => {
    const game = exampleGame();
    const port = await game.ready();
    await host.stopAgent();
    await host.startAgent();
    // Not the last thing before the kill: a keeper that dies just as it copies a line leaves that line to be repeated.
    await tellGame(port, "before", { once: true });
    await logged(game, '"before"');
    game.allocate();
    await until(async () => (await gameStatus(port)).state === "Allocated", "the game hears of its allocation");
    expect(await gameStatus(port)).toMatchObject({ name: game.name, streamErrors: 0 });

    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    await tellGame(port, "meanwhile", { once: true });
    await until(async () => (await tellGame(port, "LABEL map dust")).startsWith("ACK"), "the SDK answers again");
    await game.reported(({ steps }) => JSON.stringify(steps ?? []).includes("dust"), "sets a label");

    await game.stop();
    const log = await game.log();
    expect(log.match(/"before"|"meanwhile"|stopping/g)).toEqual(['"before"', '"meanwhile"', "stopping"]);
  });

  test("a crash is reported with its code and last lines", async () => {
    const game = host.start(specWith(shell("echo no such map >&2; exit 3")));
    expect(await game.ended()).toMatchObject({
      fault: { code: "Crashed" },
      exit: { code: 3, lastLines: "no such map" },
    });
  });

  test("a program that does not exist fails the start, by name", async () => {
    const { fault } = await host.start(specWith({ image: NODE_IMAGE, command: ["/no/such/game"] })).ended();
    expect(fault).toEqual({ code: "StartFailed", message: expect.stringContaining("/no/such/game") });
  });

  test("passing the memory limit ends it as OOMKilled", async () => {
    const hog = node("const kept = Buffer.alloc(300e6, 1); setInterval(() => kept, 1000)");
    const game = host.start(specWith({ ...hog, resources: { limits: { memory: "100Mi", cpu: "64" } } }));
    expect((await game.ended()).fault?.code).toBe("OOMKilled");
  });

  test("the Pod's own memory limit bounds a container that has none", async () => {
    const hog = node("const kept = Buffer.alloc(300e6, 1); setInterval(() => kept, 1000)");
    const game = host.start(specWith(hog, { resources: { limits: { memory: "100Mi" } } }));
    expect((await game.ended()).fault?.code).toBe("OOMKilled");
  });

  test("postStart runs after the start; then preStop, SIGTERM, and SIGKILL when the grace period is over", async () => {
    const hook = (word: string) => ({ exec: { command: ["sh", "-c", `echo ${word} $MAP`] } });
    const stubborn = {
      ...shell(`trap 'echo term' TERM; echo up; ${IDLE}`),
      env: [{ name: "MAP", value: "dust" }],
      lifecycle: { postStart: hook("post"), preStop: hook("pre") },
    };
    const game = host.start(specWith(stubborn, { terminationGracePeriodSeconds: 600 }, { health: { disabled: true } }));
    await Promise.all([logged(game, "up"), logged(game, "post dust")]);
    void game.stop();
    await logged(game, "term");
    expect(await game.stop(0)).toMatchObject({ exit: { signal: "SIGKILL" } });
    expect(await game.log()).toMatch(/pre dust\n.*term\n/s);
  });

  test("variables and volumes reach the game, after its init container", async () => {
    const replays = temporaryFolder();
    chmodSync(replays, 0o777);
    host.sources.set("Secret/keys", { token: "hunter22" }).set("ConfigMap/rules", { "game.ini": "tick=64\n" });
    const scratch = { name: "scratch", mountPath: "/mnt/scratch" };
    const pod = {
      initContainers: [
        {
          name: "fetch",
          ...shell("mkdir /mnt/scratch/maps; echo dust > /mnt/scratch/maps/first"),
          volumeMounts: [scratch],
        },
      ],
      volumes: [
        { name: "scratch", emptyDir: {} },
        { name: "rules", configMap: { name: "rules" } },
        { name: "keys", secret: { secretName: "keys" } },
        { name: "replays", hostPath: { path: replays } },
      ],
    };
    const container = {
      ...shell('{ cat maps/first /mnt/game.ini /mnt/keys/token; echo " $TOKEN $0"; } > /mnt/replays/seen'),
      args: ["$(NAME)"],
      workingDir: "/mnt/scratch",
      env: [
        { name: "TOKEN", valueFrom: { secretKeyRef: { name: "keys", key: "token" } } },
        { name: "NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ],
      volumeMounts: [
        scratch,
        { name: "rules", mountPath: "/mnt/game.ini", subPath: "game.ini" },
        { name: "keys", mountPath: "/mnt/keys" },
        { name: "replays", mountPath: "/mnt/replays" },
      ],
    };
    const game = host.start(specWith(container, pod));
    expect((await game.ended()).fault).toBeUndefined();
    expect(readFileSync(path.join(replays, "seen"), "utf8")).toBe(`dust\ntick=64\nhunter22 hunter22 ${game.name}\n`);
  });

  test("a failed init container stops the start", async () => {
    const initContainers = [{ name: "fetch", ...shell("echo no network; exit 2") }];
    expect(await host.start(specWith(shell("true"), { initContainers })).ended()).toMatchObject({
      fault: { code: "StartFailed", message: 'the init container "fetch" exited with code 2' },
      exit: { lastLines: "no network" },
    });
  });

  test("a sidecar is restarted, reaches the game on localhost, and calls the SDK for it over HTTP", async () => {
    const flags = temporaryFolder();
    chmodSync(flags, 0o777);
    const sidecar = node(`
      if (!fs.existsSync(process.argv[1])) { console.log("too early"); process.exit(1); }
      process.on("SIGTERM", () => process.exit());
      const ready = () => fetch("http://localhost:" + process.env.AGONES_SDK_HTTP_PORT + "/ready", { method: "POST", body: "{}" });
      const dial = () => net.connect(fs.readFileSync(process.argv[1], "utf8"), "127.0.0.1", ready).resume().on("error", () => setTimeout(dial, 100));
      dial(); setInterval(() => {}, 1000);`);
    const listener = node(`
      process.on("SIGTERM", () => process.exit());
      net.createServer((player) => player.end("welcome")).listen(process.env.PORT);`);
    const volumeMounts = [{ name: "flags", mountPath: "/mnt/flags" }];
    const pod = {
      initContainers: [{ name: "sdk", restartPolicy: "Always", ...sidecar, args: ["/mnt/flags/port"], volumeMounts }],
      volumes: [{ name: "flags", hostPath: { path: flags } }],
    };
    const ports = [{ name: "default", portPolicy: "Passthrough", protocol: "TCP" }];
    const game = host.start(specWith(listener, pod, { ports, health: { disabled: true } }));
    const { port } = (await game.running()).ports![0]!;
    await logged(game, "too early", "sdk");
    writeFileSync(path.join(flags, "port"), String(port));

    await game.ready();
    expect(await text(connect(port, "127.0.0.1"))).toBe("welcome");
    expect((await game.stop()).fault).toBeUndefined();
  });
}

function containersOnly(): void {
  test("a container's use is measured, without its relay's", async () => {
    const container = { ...shell("echo up; while :; do :; done"), resources: { limits: { cpu: "100m" } } };
    const game = host.start(specWith(container, {}, { health: { disabled: true } }));
    await logged(game, "up");
    const measured = async () => (await host.usage().catch(() => undefined))?.servers?.[game.uid];
    const { cpuMillis, memoryBytes } = await until(measured, "it is measured");
    await game.stop(0);
    expect(cpuMillis).toBeGreaterThan(0);
    expect(cpuMillis).toBeLessThan(200);
    expect(memoryBytes).toBeGreaterThan(0);
    expect(memoryBytes).toBeLessThan(10e6);
  });

  test("each server has the SDK on 9357 and 9358, and its containerPort, to itself", async () => {
    const script = `
      const socket = dgram.createSocket("udp4").bind(7654, async () => {
        const server = await (await fetch("http://127.0.0.1:9358/gameserver")).json();
        console.log(server.object_meta.name, process.env.AGONES_SDK_GRPC_PORT, process.env.HOSTNAME, os.hostname(), process.env.PORT);
      });`;
    const games = [1, 2].map(() => host.start(specWith(node(script), {}, { health: { disabled: true } })));
    for (const game of games) await logged(game, `${game.name} 9357 ${game.name} ${game.name} 7654`);
    await Promise.all(games.map((game) => game.stop(0)));
  });

  test("with no command, the image's entrypoint gets the args; a Secret's files are read-only", async () => {
    host.sources.set("Secret/keys", { token: "hunter22" });
    const container = {
      image: NODE_IMAGE,
      args: ["sh", "-c", "echo x > /mnt/keys/token; cat /mnt/keys/token"],
      volumeMounts: [{ name: "keys", mountPath: "/mnt/keys" }],
    };
    const game = host.start(specWith(container, { volumes: [{ name: "keys", secret: { secretName: "keys" } }] }));
    await game.ended();
    expect(await game.log()).toMatch(/Read-only file system/);
    expect(await game.log()).toMatch(/hunter22/);
  });

  test("no container is left when the servers have ended", async () => {
    const game = host.start(specWith(shell(`echo up; ${IDLE}`)));
    const left = async () => containersLabelled(await findEngine(), LABELS.host, new HostLayout(host.dataDir).games);
    await logged(game, "up");
    expect(await left()).toHaveLength(2);
    await game.stop(0);
    expect(await left()).toEqual([]);
  });
}

describe("the simulated runtime", () => {
  useHost("simulated");
  everyRuntime();
});

describe.skipIf(process.platform !== "linux")("the process runtime (its memory limit needs Linux)", () => {
  useHost("process");
  everyRuntime();
  everyRealRuntime();
});

describe("the container runtime", () =>
  onEngines(() => {
    useHost("container");
    everyRuntime();
    everyRealRuntime();
    containersOnly();
  }));
