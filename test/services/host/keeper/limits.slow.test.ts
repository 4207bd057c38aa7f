import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import path from "node:path";
import { describe, expect, test, type TestContext } from "vitest";
import { signalProcess } from "../../../../services/lib/system/index.js";
import { EXAMPLE_GAME, gameStatus } from "../../../support/example-game.js";
import { specWith, type LoneHost, type LoneServer } from "../../../support/lone-host.js";
import { faultsOf, logged, NO_HEALTH, sh, useHosts } from "../../../support/use-hosts.js";
import { until } from "../../../support/wait.js";

const newHost = useHosts();
const idle = specWith(sh("sleep 600"), {}, NO_HEALTH);

async function sdkPortOf(host: LoneHost, game: LoneServer): Promise<number> {
  await game.running();
  return JSON.parse(readFileSync(path.join(host.dataDir, "servers", game.uid, "state.json"), "utf8")).pod.httpPort;
}

async function hold({ onTestFinished }: TestContext, port: number, count: number, request = ""): Promise<Socket[]> {
  const sockets = Array.from({ length: count }, () => connect(port, "127.0.0.1").on("error", () => {}));
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
  await Promise.all(sockets.map((socket) => once(socket.resume(), "connect")));
  for (const socket of sockets) socket.write(request);
  return sockets;
}

/** Pings on a new connection each time, as a game on the HTTP API may. */
function ping({ onTestFinished }: TestContext, port: number) {
  const pings = { heard: 0, sent: 0 };
  const timer = setInterval(() => {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    socket.write("POST /health HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}");
    socket.once("data", () => pings.heard++);
    pings.sent++;
  }, 100);
  onTestFinished(() => clearInterval(timer));
  return { pings, stop: () => clearInterval(timer) };
}

const limitDescriptors = (host: LoneHost, count: number) =>
  execFileSync("prlimit", [`--pid=${host.keepers()[0]!.pid}`, `--nofile=${count}:`]);

describe.skipIf(spawnSync("prlimit", ["--version"]).error)("a keeper's descriptors (needs prlimit)", () => {
  test("games that hoard connections are told their bound, and leave the others theirs", async (context) => {
    const host = await newHost();
    limitDescriptors(host, 1024);
    const match = host.start(idle);
    const port = await sdkPortOf(host, match);
    const hoarders = Array.from({ length: 4 }, () => host.start(idle));
    for (const hoarder of hoarders) await hold(context, await sdkPortOf(host, hoarder), 250);
    await hoarders[3]!.reported(({ note }) => /SDK connections.* 1024 /.test(note ?? ""), "names its bound");

    const { pings } = ping(context, port);
    await until(() => pings.heard >= 3, "the match's pings are heard");
    const newcomer = host.start(specWith({ command: EXAMPLE_GAME }));
    expect((await gameStatus(await newcomer.ready())).streamErrors).toBe(0);
  });

  test("a server for which there are too few is refused, not failed", async () => {
    const host = await newHost();
    limitDescriptors(host, 100);
    const servers = Array.from({ length: 8 }, () => host.start(idle));
    const answers = await Promise.all(
      servers.map((each) => each.reported(({ phase }) => phase !== "accepted", "is answered")),
    );
    expect(new Set(answers.map(({ phase, fault }) => `${phase} ${fault?.code}`))).toEqual(
      new Set(["running undefined", "refused NotEnoughDescriptors"]),
    );
  });

  describe.concurrent.each(["none left in the keeper", "its own bound reached", "a stopped keeper"])(
    "with %s",
    (cause) => {
      const host = newHost.shared();

      test("a game is not judged for pings that were not heard, but is afterwards", async (context) => {
        // Each cause below lasts five periods. This process sends the pings, and may itself wait a while for a core.
        const health = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 3 };
        const game = host.start(specWith(sh("sleep 600"), {}, { health }));
        const port = await sdkPortOf(host, game);
        const { pings, stop } = ping(context, port);
        // One that was under way would leave its place among the game's connections to the next.
        await until(() => pings.heard > 0 && pings.heard === pings.sent, "every ping has been heard");
        const keeper = host.keepers()[0]!;

        if (cause === "a stopped keeper") {
          signalProcess(keeper, "SIGSTOP");
          const { beat } = host.heartbeat();
          await until(() => host.heartbeat().beat > beat + 4, "some periods have passed");
          const { problem } = host.heartbeat();
          signalProcess(keeper, "SIGCONT");
          expect(problem).toEqual({ code: "KeeperSilent", message: expect.stringContaining(`pid ${keeper.pid}`) });
        } else {
          const held =
            cause === "its own bound reached" ? await hold(context, port, 300) : (limitDescriptors(host, 10), []);
          await until(() => pings.sent - pings.heard > 50, "pings have failed for some periods");
          for (const socket of held) socket.destroy();
          limitDescriptors(host, 1024);
        }
        const { heard } = pings;
        await until(() => pings.heard > heard + 3 && !host.heartbeat().problem, "pings are heard again");
        expect(faultsOf(game)).toEqual([]);
        stop();
        await game.reported(({ fault }) => fault?.code === "HealthCheckFailed", "fails once it stops pinging");
      });
    },
  );
});

describe("on one host", () => {
  const host = newHost.shared();

  test("watches have a bound, which is named", async (context) => {
    const game = host.start(idle);
    const port = await sdkPortOf(host, game);
    const watches = await hold(context, port, 64, "GET /watch/gameserver HTTP/1.1\r\nhost: a\r\n\r\n");
    await until(() => watches.every(({ bytesRead }) => bytesRead > 0), "each watch has begun");
    const refusal = await fetch(`http://127.0.0.1:${port}/watch/gameserver`);
    expect(refusal.status).toBe(429);
    expect(await refusal.text()).toContain("64 watches");
    await game.reported(({ note }) => note?.includes("64 watches"), "names its bound");
  });

  const limited = (script: string, memory: string) =>
    specWith({ ...sh(`${script}; wait`), resources: { limits: { memory } } }, {}, NO_HEALTH);
  const allocate = "kept=$(yes | head -c 20000000)";
  const child = "{ sleep 600; : $kept; } &";

  test("the memory limit counts once what a game shares with its forks, and adds up what they do not share", async ({
    skip,
  }) => {
    skip(process.platform !== "linux", "it needs Linux");
    const forks = host.start(limited(`${allocate}; ${child.repeat(7)} echo forked`, "120Mi"));
    await logged(forks, "forked");
    const separate = host.start(limited(`${`{ ${allocate}; sleep 600; : $kept; } & `.repeat(7)} :`, "120Mi"));
    expect((await separate.ended()).fault?.code).toBe("OOMKilled");
    expect(faultsOf(forks)).toEqual([]);
  });
});
