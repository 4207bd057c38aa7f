/** `spec.probe` and `spec.onAllocate` under both runtimes. None of these games knows the SDK. */
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { RuntimeName } from "../../../../../services/host/agent/index.js";
import { GameStore, HostLayout } from "../../../../../services/host/keeper/index.js";
import { endProcess } from "../../../../../services/lib/system/index.js";
import { findProcesses } from "../../../../bench/processes.js";
import { specWith, startLoneHost, type LoneHost, type LoneServer } from "../../../../support/lone-host.js";
import { startNats, type TestNats } from "../../../../support/nats.js";
import { reservePortRange } from "../../../../support/ports.js";
import { NODE_IMAGE, ONE_ENGINE, onEngines, shell } from "../../../../support/use-engine.js";
import { faultsOf, logged } from "../../../../support/use-hosts.js";
import { until } from "../../../../support/wait.js";

let server: TestNats;
let nats: NatsConnection;
let host: LoneHost;

beforeAll(async () => void (nats = await (server = await startNats()).connect()));
afterAll(() => server.stop());

function useHost(runtime: RuntimeName): void {
  beforeAll(async () => void (host = await startLoneHost(nats, { runtime })));
  afterAll(async () => {
    const errors = host.keeperErrors();
    await host.close();
    expect(errors).toBe("");
  });
}

/** Answers Quake 3's query, and HTTP. A datagram of digits sets its players, and "hang" hangs it. */
const GAME = String.raw`
  let players = 0;
  const port = Number(process.env.FIXED_PORT ?? process.env.PORT);
  const udp = dgram.createSocket("udp4", (data, from) => {
    if (data == "hang") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (data >= 0) return console.log("players:", (players = Number(data)));
    const status = "\xff\xff\xff\xffstatusResponse\n\\sv_maxclients\\8\n" + '0 9 "a"\n'.repeat(players);
    udp.send(Buffer.from(status, "latin1"), from.port, from.address);
  }).bind(port);
  http.createServer((request, response) => response.writeHead(request.url === "/up" ? 200 : 503).end())
    .listen(port, () => console.log("listening"));`;
const game = { image: NODE_IMAGE, command: ["node", "-e", GAME] };
const idle = shell("echo up; while :; do sleep 1; done");
const health = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 3 };
const query = { type: "quake3" };

const start = (spec: object, container: object = game) =>
  host.start(specWith(container, { terminationGracePeriodSeconds: 0 }, { health, ...spec }));
const faultOf = async (of: LoneServer) => (await of.reported(({ fault }) => fault, "fails")).fault!;
const noted = (of: LoneServer, text: string) => of.reported(({ note }) => note?.includes(text), `notes ${text}`);
const called = (of: LoneServer, wanted: object) =>
  until(() => stepsOf(of).find((sdk) => expect.objectContaining(wanted).asymmetricMatch(sdk)), JSON.stringify(wanted));
const stepsOf = ({ reports }: LoneServer) => [
  ...new Map(reports.flatMap(({ steps = [] }) => steps.map(({ number, sdk }) => [number, sdk]))).values(),
];
const hook = (script: string, more = {}) => ({
  probe: { logLine: "up" },
  onAllocate: { command: shell(script).command, ...more },
});

function tell(port: number, order: string): void {
  const socket = createSocket("udp4");
  socket.send(order, port, "127.0.0.1", () => socket.close());
}

function everyRuntime(): void {
  test.concurrent.for([
    [{ query }, "it did not answer the quake3 query in 1 s"],
    [{ udp: { send: "status", expect: "statusResponse" } }, "it did not answer in 1 s"],
    [{ httpGet: { path: "/up" } }, "it took more than 1 s"],
  ] as const)("%j makes a game Ready, and fails it when it hangs", async ([probe, failure]) => {
    const one = start({ probe });
    tell(await one.ready(), "hang");
    const message = `its probe failed 3 times in a row: ${failure}`;
    expect(await faultOf(one)).toEqual({ code: "HealthCheckFailed", message });
    expect(one.reports.map(({ note }) => note)).toContain(`its probe is failing: ${failure}`);
    await one.stop();
  });

  test.concurrent(
    "an exec probe has the game's folder and variables, and onAllocate has them and the server",
    async () => {
      const probe = { exec: { command: ["test", "-e", "$(FILE)"] } };
      const script = 'test -e "$FILE" && echo "as $(id -u) on $1: $(cat)" >&2';
      const onAllocate = { command: [...shell(script).command, "sh", "$(PORT)"] };
      const container = shell('echo "as $(id -u) on $PORT"; touch "$FILE"; while :; do sleep 1; done');
      const one = start(
        { probe, onAllocate, health: { disabled: true } },
        { ...container, env: [{ name: "FILE", value: "up" }] },
      );
      const port = await one.ready();
      await logged(one, "\n");
      one.show({ state: "Allocated", allocations: 1, annotations: { map: "dust" } });
      await called(one, { call: "annotation", key: "agones.dev/sdk-loaded", allocations: 1 });
      const [own, ofHook] = (await one.log()).split("\n") as [string, string];
      expect(JSON.parse(ofHook.replace(`${own}: `, ""))).toMatchObject({
        kind: "GameServer",
        metadata: { name: one.name, annotations: { map: "dust" } },
        status: { state: "Allocated", nodeName: host.name, ports: [{ name: "default", port }] },
      });
      await one.stop();
    },
  );

  test.concurrent("an exec probe that hangs is killed, with what it started, so none pile up", async () => {
    const seconds = `600.${randomInt(1e9)}`;
    const script = `test -e /tmp/${seconds} && exec rm /tmp/${seconds}; touch /tmp/${seconds}; sleep ${seconds} & wait`;
    const one = start(
      { probe: { exec: { command: shell(script).command } }, health: { ...health, disabled: true } },
      idle,
    );
    await one.ready();
    await until(() => findProcesses(seconds).length === 0, "the first probe has gone");
    await one.stop();
  });

  test.concurrent("an onAllocate that hangs is killed, and the match plays on", async () => {
    const seconds = `600.${randomInt(1e9)}`;
    const one = start(hook(`sleep ${seconds} & wait`, { timeoutSeconds: 5 }), idle);
    await one.ready();
    one.allocate();
    await noted(one, "onAllocate is still running for allocation 1");
    await noted(one, "onAllocate failed for allocation 1: its command was killed after 5 s");
    expect([findProcesses(seconds), faultsOf(one)]).toEqual([[], []]);
    await one.stop();
  });

  test.concurrent("an onAllocate that fails loads nothing, and says so until its match is over", async () => {
    const one = start(hook("echo no map; exit 3"), idle);
    await one.ready();
    one.allocate();
    await noted(one, 'onAllocate failed for allocation 1: its command exited with code 3, and last printed "no map"');
    expect([faultsOf(one), stepsOf(one).slice(1)]).toEqual([[], [{ call: "hookEnded", allocations: 1, failed: true }]]);
    one.show({ state: "Ready" });
    await until(() => one.view().hostNote === undefined, "the note has gone with its match");
    await one.stop();
  });

  test.concurrent("a game's console stays open if its container asks for that", async () => {
    // It says how a read ends, and `timeout` gives 124 for one that waits, or 143 in BusyBox.
    const reader = shell("timeout 1 cat; echo read $?; while :; do sleep 1; done");
    const one = start({ probe: { logLine: "read" } }, { ...reader, stdin: true });
    await one.ready();
    expect(await one.log()).toMatch(/read (124|143)/);
    await one.stop();
  });

  test.concurrent("a game that does not listen yet says so, and health does not judge it", async () => {
    const one = start({ probe: { query }, health: { ...health, failureThreshold: 1 } }, idle);
    await noted(one, "its probe has not passed: nothing of this server listens on UDP port");
    expect([faultsOf(one), stepsOf(one)]).toEqual([[], []]);
    await one.stop();
  });
}

describe.skipIf(process.platform !== "linux")("the process runtime (needs Linux)", () => {
  useHost("process");
  everyRuntime();

  test.concurrent("a probe that passes late does not free a server that was taken meanwhile", async () => {
    const one = start(
      { probe: { query }, onAllocate: { command: ["touch", "go"] } },
      {
        command: [...shell('until test -e go; do sleep 0.1; done; exec "$@"').command, "sh", ...game.command],
      },
    );
    await one.running();
    one.allocate();
    await called(one, { call: "playerCount" });
    await one.stop();
    expect(stepsOf(one).map(({ call }) => call)).not.toContain("ready");
  });

  test.concurrent.for([{ tcp: {} }, { query }])(
    "%j finds a game that ignores its port",
    async (probe, { onTestFinished }) => {
      const { from: containerPort, release } = await reservePortRange(1);
      onTestFinished(release);
      const env = [{ name: "FIXED_PORT", value: String(containerPort) }];
      const one = start({ probe, ports: [{ name: "default", containerPort }] }, { ...game, env });
      expect(await faultOf(one)).toMatchObject({ code: "WrongPort", message: expect.stringContaining("$(PORT)") });
      await one.stop();
    },
  );

  test.concurrent("allocations that come together each get their turn, and their output is bounded", async () => {
    const one = start(hook(`grep -o 'seat-[a-z]'; yes | head -c 70000`), idle);
    await one.ready();
    for (const [allocations, seat] of [
      [1, "seat-a"],
      [2, "seat-b"],
      [4, "seat-c"],
    ] as const)
      one.show({ state: "Allocated", allocations, annotations: { seat } });
    await until(async () => (await one.log()).match(/4471 more bytes/g)?.length === 4, "four runs have ended");
    expect((await one.log()).match(/seat-./g)).toEqual(["seat-a", "seat-b", "seat-c", "seat-c"]);
    await one.stop();
  });

  test("a new agent repeats no onAllocate, and a new keeper only the one that ran; matches still end and fail", async () => {
    const script = `echo >>runs; n=$(wc -l <runs); echo "run $n"; test $n != 2 || { echo $$ >pid; exec sleep 600; }
      test $n != 3 || grep -qs sleep "/proc/$(cat pid)/cmdline" || echo "the first has gone"`;
    const hooked = start(hook(script), idle);
    const patient = { ...health, failureThreshold: 100 };
    const empties = start({ probe: { query, endWhenEmptySeconds: 1 }, health: patient });
    const hangs = start({ probe: { query } });
    const [port, portThatHangs] = await Promise.all([empties.ready(), hangs.ready(), hooked.ready()]);
    tell(port, "2");
    await called(empties, { call: "playerCount", count: 2, capacity: 8 });
    for (const each of [hooked, hooked, empties, hangs]) each.allocate();
    await logged(hooked, "run 2");
    const store = new GameStore(new HostLayout(host.dataDir).server(empties.uid));
    await until(() => store.read("state")?.matchSeen?.wasJoined, "a query has found players in the match");

    await host.stopAgent();
    await host.startAgent();
    hooked.allocate();
    await noted(hooked, "still running for allocation 2");
    expect((await hooked.log()).match(/run \d/g)).toEqual(["run 1", "run 2"]);

    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    tell(portThatHangs, "hang");
    tell(port, "0");
    await logged(hooked, "run 4");
    await called(empties, { call: "endEmpty", allocations: 1, wasJoined: true });
    expect((await faultOf(hangs)).code).toBe("HealthCheckFailed");
    expect(await hooked.log()).toBe("up\nrun 1\nrun 2\nrun 3\nthe first has gone\nrun 4\n");
    expect([faultsOf(hooked), faultsOf(empties)]).toEqual([[], []]);
  });
});

describe("the container runtime", () =>
  onEngines(() => {
    useHost("container");
    everyRuntime();
  }, ONE_ENGINE));
