import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readServerLogs } from "../../../../../services/gateway/api/server-logs.js";
import { LOG_FILE_BYTES_MAX } from "../../../../../services/host/keeper/index.js";
import { identify } from "../../../../../services/lib/system/index.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../../../../support/example-game.js";
import { temporaryFolder } from "../../../../support/folder.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../../../support/lone-host.js";
import { startNats, type TestNats } from "../../../../support/nats.js";
import { until } from "../../../../support/wait.js";

let server: TestNats;
let nats: NatsConnection;
let host: LoneHost;

beforeAll(async () => {
  nats = await (server = await startNats()).connect();
  host = await startLoneHost(nats, { images: [{ pattern: "mapped:*", command: "echo 'from the host'" }] });
});
afterAll(async () => {
  const errors = host.keeperErrors();
  await host.close();
  await server.stop();
  expect(errors).toBe("");
});

/** A shell script, with its dollar signs kept from Kubernetes' expansion. */
const sh = (script: string) => ({ command: ["sh", "-c", script.replaceAll("$", () => "$$")] });
const logged = (game: LoneServer, text: string, container?: string) =>
  until(async () => (await game.log(container)).includes(text), `the log has "${text}"`);

async function outputOf(game: LoneServer): Promise<string> {
  const { fault } = await game.ended();
  expect(fault).toBeUndefined();
  return (await game.log()).replace(/\[stadion\].*\n$/, "");
}

describe("how a game ends", () => {
  test("a crash is reported with its code and last lines, and the port comes back", async () => {
    const free = host.heartbeat().free.ports.default;
    const game = host.start(specWith(sh("echo loading; echo no such map >&2; exit 3")));
    expect(await game.ended()).toMatchObject({
      fault: { code: "Crashed" },
      exit: { code: 3, lastLines: "loading\nno such map" },
    });
    const { beat } = host.heartbeat();
    await until(() => host.heartbeat().beat > beat, "the next heartbeat");
    expect(host.heartbeat().free.ports.default).toBe(free);
    game.forget();
    expect(await game.log()).toMatch(/no such map\n\[stadion\] the server ended at .* with code 3 \(Crashed: /);
  });

  test.each([
    [{ command: ["/no/such/game"] }, 'cannot run "/no/such/game" for "game": there is no such program on this host'],
    [{ command: ["./bin/game"] }, "no such program in the working folder"],
    [{ image: "unknown:1" }, "--image 'unknown:1=COMMAND'"],
  ])("one that cannot start says why: %j", async (container, message) => {
    const { fault } = await host.start(specWith(container)).ended();
    expect(fault).toEqual({ code: "StartFailed", message: expect.stringContaining(message) });
  });

  test("a program in the working folder that is named without its ./ is not called missing", async () => {
    const workingDir = temporaryFolder();
    writeFileSync(path.join(workingDir, "arena.x86_64"), "#!/bin/sh\n", { mode: 0o755 });
    const { fault } = await host.start(specWith({ command: ["arena.x86_64"], workingDir })).ended();
    expect(fault?.message).toContain('write "./" before it');
  });

  test("a script that was saved on Windows is not called missing", async () => {
    const script = path.join(temporaryFolder(), "run.sh");
    writeFileSync(script, "#!/bin/sh\r\n", { mode: 0o755 });
    const { fault } = await host.start(specWith({ command: [script] })).ended();
    expect(fault?.message).toContain("the file is there, but what runs it is not");
  });

  test("one that stops pinging is reported, and runs until it is stopped", async () => {
    const health = { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 2 };
    const game = host.start(specWith({ command: EXAMPLE_GAME }, {}, { health }));
    const port = await game.ready();
    await tellGame(port, "UNHEALTHY");
    expect(await game.reported(({ fault }) => fault, "fails")).toMatchObject({
      phase: "running",
      fault: { code: "HealthCheckFailed" },
    });
    const { pid } = await gameStatus(port);
    await game.stop();
    expect(identify(pid)).toBeUndefined();
  });

  test("the health clock starts with the game, however long it took to get there (Agones 2966)", async () => {
    const health = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 1 };
    const fetched = path.join(temporaryFolder(), "fetched");
    const initContainers = [{ name: "fetch", image: "any", ...sh(`sleep 2; touch '${fetched}'`) }];
    const game = host.start(specWith(sh("sleep 600"), { initContainers }, { health }));
    const { fault } = await game.reported(({ fault }) => fault, "fails");
    expect([fault?.code, existsSync(fetched)]).toEqual(["HealthCheckFailed", true]);
    await game.stop();
  });

  test("preStop runs first, then SIGTERM, and SIGKILL after the grace period", async () => {
    const stubborn = sh("trap 'echo term' TERM; echo up; while :; do sleep 0.05; done");
    const lifecycle = { preStop: { exec: { command: ["sh", "-c", "echo hook $PORT"] } } };
    const game = host.start(specWith({ ...stubborn, lifecycle }, { terminationGracePeriodSeconds: 600 }));
    await logged(game, "up");
    void game.stop();
    await logged(game, "term");
    const { exit, fault, ports } = await game.stop(0);
    expect({ signal: exit?.signal, fault }).toEqual({ signal: "SIGKILL", fault: undefined });
    expect(await game.log()).toMatch(new RegExp(`up\nhook ${ports![0]!.port}\n.*term\n`, "s"));
  });

  test("a game behind a start script still has its grace period", async () => {
    const inner = "trap 'sleep 0.3; echo saved; exit' TERM; echo up; while :; do sleep 0.05; done";
    const game = host.start(specWith(sh(`sh -c "${inner}" & wait`)));
    await logged(game, "up");
    await game.stop();
    expect(await game.log()).toContain("saved");
  });

  test.skipIf(process.platform !== "linux")("passing the memory limit ends it as OOMKilled (Linux only)", async () => {
    const hog = "const kept = Buffer.alloc(200e6, 1); setInterval(() => kept, 1000)";
    const game = host.start(
      specWith({ command: [process.execPath, "-e", hog], resources: { limits: { memory: "100Mi" } } }),
    );
    expect((await game.ended()).fault?.code).toBe("OOMKilled");
  });
});

describe("what a game is given", () => {
  test("a clean environment, with its ports, Secrets, ConfigMaps and fields", async () => {
    host.sources.set("Secret/keys", { token: "s3cret-$(PORT)" }).set("ConfigMap/rules", { MODE: "ctf", MAP: "old" });
    const env = [
      { name: "MAP", value: "dust" },
      { name: "PORT", value: "7654" },
      { name: "LINE", value: "$(MAP):$(PORT) $$(MAP) $(LATER)" },
      { name: "LATER", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      { name: "TOKEN", valueFrom: { secretKeyRef: { name: "keys", key: "token" } } },
      { name: "NO_KEY", valueFrom: { secretKeyRef: { name: "keys", key: "none", optional: true } } },
      { name: "CPU", valueFrom: { resourceFieldRef: { resource: "requests.cpu", divisor: "1m" } } },
    ];
    const envFrom = [{ configMapRef: { name: "rules" } }, { secretRef: { name: "absent", optional: true } }];
    const ports = [
      { name: "game-play", containerPort: 1, protocol: "TCPUDP" },
      { name: "rcon", portPolicy: "Passthrough" },
    ];
    const game = host.start(
      specWith({ command: ["env"], env, envFrom, resources: { requests: { cpu: 0.07 } } }, {}, { ports }),
    );
    const lines = (await outputOf(game)).trim().split("\n");
    const [play, rcon] = (await game.ended()).ports!.map(({ port }) => String(port));
    const any = expect.any(String);
    expect(Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2)))).toEqual({
      ...{ PATH: any, HOME: any, STADION_SERVER_DIR: any, AGONES_SDK_GRPC_PORT: any, AGONES_SDK_HTTP_PORT: any },
      ...{
        PORT: play,
        STADION_PORT_GAME_PLAY: play,
        STADION_PORT_GAME_PLAY_TCP: play,
        STADION_PORT_GAME_PLAY_UDP: play,
      },
      ...{ STADION_PORT_RCON: rcon, MODE: "ctf", MAP: "dust", LINE: `dust:${play} $(MAP) $(LATER)`, LATER: game.name },
      ...{ TOKEN: "s3cret-$(PORT)", CPU: "70" },
    });
  });

  test("the host's command for its image, then its own args, with no shell", async () => {
    const game = host.start(
      specWith({ image: "mapped:7", args: ["$(MAP)", "; echo no"], env: [{ name: "MAP", value: "dust" }] }),
    );
    expect(await outputOf(game)).toBe("from the host dust ; echo no\n");
  });

  test("it waits for a Secret that comes late, and says so; a crash does not show the Secret", async () => {
    const game = host.start(
      specWith({ ...sh("echo token is $token; exit 1"), envFrom: [{ secretRef: { name: "late" } }] }),
    );
    await game.reported(({ note }) => note?.includes('Secret "late", which does not exist'), "says what it waits for");
    host.sources.set("Secret/late", { token: "hunter22" });
    expect((await game.ended()).exit?.lastLines).toBe("token is ***");
  });

  test("volumes, filled by an init container, in a private folder that goes with the server", async () => {
    const shared = temporaryFolder();
    host.sources.set("ConfigMap/files", { "game.ini": "tick=64\n", other: "" }).set("Secret/tls", { key: "private\n" });
    const volumes = [
      { name: "config", configMap: { name: "files" } },
      { name: "tls", secret: { secretName: "tls", items: [{ key: "key", path: "a/key.pem", mode: 0o400 }] } },
      { name: "scratch", emptyDir: {} },
      { name: "replays", hostPath: { path: shared } },
    ];
    const volumeMounts = [
      { name: "config", mountPath: "/etc/game/game.ini", subPath: "game.ini" },
      { name: "tls", mountPath: "/tls/" },
      { name: "scratch", mountPath: "/data" },
      { name: "replays", mountPath: "/replays" },
    ];
    const initContainers = [
      { name: "fetch", ...sh("echo map > /out/level"), volumeMounts: [{ name: "scratch", mountPath: "/out" }] },
    ];
    const script =
      "cat /etc/game/game.ini /tls/a/key.pem level ~/etc/game/game.ini; ls -l /tls/a/key.pem | cut -c1-10; echo /database; echo ~ > /replays/where";
    const game = host.start(
      specWith({ ...sh(script), workingDir: "/data", volumeMounts }, { volumes, initContainers }),
    );

    expect(await outputOf(game)).toBe("tick=64\nprivate\nmap\ntick=64\n-r--------\n/database\n");
    const home = readFileSync(path.join(shared, "where"), "utf8").trim();
    expect([home.startsWith(host.dataDir), existsSync(home)]).toEqual([true, false]);
  });

  test("a port that another program has bound is skipped, and then there is no free port", async () => {
    const small = await startLoneHost(nats, { ports: 2 });
    const squatter = createSocket("udp4");
    onTestFinished(() => (squatter.close(), small.close()));
    await once(squatter.bind(small.range.from, "127.0.0.1"), "listening");

    const first = await small.start(specWith(sh("sleep 600"))).reported(() => true, "is placed");
    expect(first.ports).toEqual([{ name: "default", port: small.range.to }]);
    const second = await small.start(specWith(sh("sleep 600"))).reported(() => true, "is refused");
    expect(second).toMatchObject({ phase: "refused", fault: { message: expect.stringContaining("no free port") } });
  });

  test.skipIf(process.getuid?.() !== 0)("another user, who cannot read the agent's files (needs root)", async () => {
    const guarded = await startLoneHost(nats, { dev: false });
    onTestFinished(() => guarded.close());
    const script = `id -u; echo mine > note && cat note; cat ${guarded.dataDir}/host.json; ls ${guarded.dataDir}/servers; true`;
    const lines = (await outputOf(guarded.start(specWith(sh(script))))).trim().split("\n");
    expect(lines).toEqual([
      expect.stringMatching(/^19\d{8}$/),
      "mine",
      expect.stringMatching(/denied/),
      expect.stringMatching(/denied/),
    ]);

    // Nothing of what set the game up is left: no descriptor, and no memory that counts against its limit.
    const small = { ...sh("ls /proc/$$/fd; sleep 0.6"), resources: { limits: { memory: "4Mi" } } };
    expect(await outputOf(guarded.start(specWith(small)))).toBe("0\n1\n2\n");
    const missing = await guarded.start(specWith({ command: ["no-such-game"] })).ended();
    expect(missing.fault?.message).toContain("there is no such program");
  });
});

describe("several containers", () => {
  test("a failed init container stops the start, with its output", async () => {
    const game = host.start(
      specWith(sh("echo never"), { initContainers: [{ name: "fetch", ...sh("echo no network; exit 2") }] }),
    );
    expect(await game.ended()).toMatchObject({
      fault: { code: "StartFailed", message: 'the init container "fetch" exited with code 2' },
      exit: { lastLines: "no network" },
    });
    expect(await game.log()).not.toContain("never");
  });

  test("a sidecar speaks to the SDK for the game, is restarted, and is stopped last", async () => {
    const order = path.join(temporaryFolder(), "order");
    const stays = (name: string) =>
      `trap 'sleep 0.2; echo ${name} >> ${order}; exit' TERM; echo up; while :; do sleep 0.05; done`;
    const initContainers = [
      { name: "shipper", restartPolicy: "Always", ...sh(stays("sidecar").replace("sleep 0.2; ", "")) },
      { name: "sdk", restartPolicy: "Always", command: EXAMPLE_GAME },
    ];
    const ports = [{ name: "control", containerPort: 1, container: "sdk" }];
    const game = host.start(specWith(sh(stays("game")), { initContainers }, { ports }));
    const port = await game.ready();
    const { pid } = await gameStatus(port);
    process.kill(pid, "SIGKILL");
    await until(async () => (await gameStatus(port)).pid !== pid, "the sidecar runs again");
    await Promise.all([logged(game, "up"), logged(game, "up", "shipper")]);

    expect((await game.stop()).fault).toBeUndefined();
    expect(readFileSync(order, "utf8")).toBe("game\nsidecar\n");
  });

  test("a game that exits is taken off offer at once, however long the others take", async () => {
    const flag = path.join(temporaryFolder(), "up");
    const containers = [
      { name: "slow", ...sh(`trap '' TERM; touch ${flag}; sleep 600`) },
      { name: "unmapped", image: "fluentd" },
      { name: "game", ...sh(`until [ -e ${flag} ]; do sleep 0.05; done`) },
    ];
    const game = host.start(specWith({}, { containers, terminationGracePeriodSeconds: 600 }));
    const report = await game.reported(({ steps }) => steps, "asks to shut down");
    expect(report).toMatchObject({ phase: "running", steps: [{ sdk: { call: "shutdown" } }] });
    expect(report.note).toContain('maps none to its image "fluentd", so it does not run');
    await game.stop(0);
  });
});

describe("logs", () => {
  test("a follower gets what comes later, and stops with the server", async () => {
    const flag = path.join(temporaryFolder(), "go");
    const game = host.start(specWith(sh(`echo one; until [ -e ${flag} ]; do sleep 0.05; done; printf two`)));
    await logged(game, "one");
    let text = "";
    for await (const chunk of await readServerLogs(nats, { ...game, hosts: ["gone", host.name], follow: true })) {
      text += Buffer.from(chunk).toString();
      writeFileSync(flag, "");
    }
    expect(text).toMatch(/^one\ntwo\n\[stadion\] the server ended at .* with code 0\n$/);
    await expect(game.log("other")).rejects.toThrow('no container "other": choose from game');
    await expect(readServerLogs(nats, { hosts: [host.name], namespace: "default", name: "../x" })).rejects.toThrow(
      "no host has a log",
    );
  });

  test("a flood is capped, and its end is kept", async () => {
    const game = host.start(specWith(sh(`head -c ${4 * LOG_FILE_BYTES_MAX} /dev/zero; sleep 0.5; echo the end`)));
    expect(await outputOf(game)).toMatch(/the end\n$/);
    const logs = path.join(host.dataDir, "logs");
    const folder = path.join(
      logs,
      readdirSync(logs).find((name) => name.endsWith(game.uid))!,
    );
    const sizes = readdirSync(folder)
      .filter((file) => file.startsWith("game."))
      .map((file) => statSync(path.join(folder, file)).size);
    expect(sizes).toHaveLength(2);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(LOG_FILE_BYTES_MAX);
  });
});
