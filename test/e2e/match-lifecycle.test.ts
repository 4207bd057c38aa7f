/** Real games, from their grant to their record. */
import { Metadata } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../services/client/index.js";
import { endProcess, identify } from "../../services/lib/system/index.js";
import { grpcAllocator, inFleet } from "../support/allocator.js";
import { commandsOf } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { PUPPET, tellPuppet } from "../support/puppet.js";
import { useDev } from "../support/use-dev.js";
import { NO_HEALTH } from "../support/use-hosts.js";
import { until } from "../support/wait.js";

const MATCHES = "/apis/stadion.dev/v1alpha1/namespaces/default/matches";
const dev = useDev();
const { succeeds, fails } = commandsOf(dev);

const matchOf = async (name: string) => (await dev.api("GET", `${MATCHES}/${name}`)).body;
const untilEnded = (name: string) =>
  until(async () => (await matchOf(name)).status?.endedAt, `${name} has ended`, { everyMs: 100 });
const kill = (pid: number) => endProcess(identify(pid)!, 0, "SIGKILL");

async function start(requestId: string, fleet = "arena") {
  const { matchName: name, gameServerName, ports } = await dev.allocate(fleet, { requestId, waitSeconds: 50 });
  const tell = (order?: string) => tellPuppet(ports[0].port, order);
  await until(async () => (await tell()).state === "Allocated", "the game hears of its match");
  return { name: name as string, gameServerName, tell };
}

test.skipIf(process.platform !== "linux")(
  "matches that finish, crash, hang, run out of memory, are ended and lose their host each have one true record after kill -9 of everything",
  async () => {
    const container = { command: PUPPET, resources: { limits: { memory: "160Mi" } } };
    const health = { initialDelaySeconds: 4, periodSeconds: 1, failureThreshold: 4 };
    await dev.apply(fleetManifest("arena", 7, { container, server: NO_HEALTH }));
    await dev.apply(fleetManifest("watched", 1, { container, server: { health } }));
    const [finishes, crashes, grows, isEnded, crashesUnseen, isLost] = await Promise.all(
      ["finishes", "crashes", "grows", "is-ended", "crashes-unseen", "is-lost"].map((id) => start(id)),
    );
    const hangs = await start("hangs", "watched");
    await succeeds("scale fleet arena --replicas 0");
    await succeeds("scale fleet watched --replicas 0");

    await Promise.all([
      hangs.tell("stop pinging"),
      grows!.tell("eat memory"),
      finishes!.tell("finish"),
      crashes!.tell("crash"),
    ]);
    await Promise.all([hangs, grows!, finishes!, crashes!].map(({ name }) => untilEnded(name)));
    // Its record is still on its way to the history when everything dies.
    expect(await succeeds(`end ${isEnded!.name}`)).toBe(`match.stadion.dev/${isEnded!.name} ended\n`);
    await dev.kill();
    await crashesUnseen!.tell("crash");
    await dev.start();
    await untilEnded(crashesUnseen!.name);
    expect((await matchOf(isLost!.name)).status.outcome).toBe("Running");

    // As when the machine loses its power.
    const { pid, keeper } = await isLost!.tell();
    await dev.kill();
    await kill(keeper);
    await kill(pid);
    await dev.start();
    await untilEnded(isLost!.name);

    const { items } = JSON.parse(await succeeds("get matches -o json"));
    expect(
      items
        .map(({ metadata, status }: any) => [status.requestIds[0], metadata.name, status.outcome, status.exitCode])
        .sort(),
    ).toEqual([
      ["crashes", crashes!.name, "Crashed", 3],
      ["crashes-unseen", crashesUnseen!.name, "Crashed", 3],
      ["finishes", finishes!.name, "Finished", undefined],
      ["grows", grows!.name, "OOMKilled", undefined],
      ["hangs", hangs.name, "Unhealthy", undefined],
      ["is-ended", isEnded!.name, "Ended", undefined],
      ["is-lost", isLost!.name, "HostLost", undefined],
    ]);
    expect((await matchOf(isEnded!.name)).status.message).toBe("admin ended it");
    expect(await succeeds(`end ${crashes!.name}`)).toContain(
      "had already ended: Crashed (the game exited with code 3)",
    );
    expect(await fails("end arena-00000001")).toContain("not found");
  },
);

test("every route names the match and waits for the game to load, and a matchmaker can end it", async () => {
  await dev.apply(
    fleetManifest("lobby", 1, { container: { command: [...PUPPET, "--exit-politely"] }, server: NO_HEALTH }),
  );
  const { name, gameServerName, tell } = await start("one", "lobby");
  const nats = await dev.connect();
  const client = createClient(nats);
  const grpc = grpcAllocator(dev.endpoints.grpc);
  onTestFinished(() => void grpc.close());
  const request = { gameServerSelectors: [inFleet("lobby")] };
  const headersOf = (seconds: unknown) => ({
    "idempotency-key": "one",
    "stadion-wait-loaded-seconds": String(seconds),
  });
  const overRest = (seconds: unknown) =>
    dev.api("POST", "/gameserverallocation", { body: request, headers: headersOf(seconds) });

  const askEveryRoute = (waitLoadedSeconds: number) =>
    Promise.all([
      dev.allocate("lobby", { requestId: "one", waitLoadedSeconds }),
      client.allocate({ fleet: "lobby", requestId: "one", waitLoadedSeconds }),
      overRest(waitLoadedSeconds).then(({ headers, body }) => ({
        matchName: headers["stadion-match"],
        loaded: body.loaded,
      })),
      new Promise((resolve) =>
        grpc.raw
          .Allocate(request, Metadata.fromHttp2Headers(headersOf(waitLoadedSeconds)), () => {})
          .on("metadata", (got: Metadata) =>
            resolve({ matchName: got.get("stadion-match")[0], loaded: got.get("stadion-loaded")[0] === "true" }),
          ),
      ),
      succeeds(`allocate lobby --request-id one --wait-loaded ${waitLoadedSeconds} -o json`).then(
        (text) => JSON.parse(text).status,
      ),
    ]);
  const waiting = askEveryRoute(50);
  expect(await askEveryRoute(1)).toMatchObject(Array(5).fill({ matchName: name, loaded: false }));
  await tell("load");
  expect(await waiting).toMatchObject(Array(5).fill({ matchName: name, loaded: true }));
  expect(await overRest("soon")).toMatchObject({
    status: 400,
    body: { message: expect.stringContaining("Stadion-Wait-Loaded-Seconds") },
  });

  await expect(client.end(gameServerName)).rejects.toThrow(`its match is ${name}`);
  const ended = await client.end(name);
  expect(ended.status).toMatchObject({ outcome: "Ended", message: "a matchmaker on NATS ended it" });
  expect((await client.match(name)).status).toEqual(ended.status);
  const again = await nats.request("stadion.v1.matches.default.end", JSON.stringify({ name }), { timeout: 30_000 });
  expect(again.json<any>().status).toEqual(ended.status);
});

test("a match that dev ends as it stops has not Finished, though its game exits with 0", async () => {
  const { name } = await start("interrupted", "lobby");
  await dev.interrupt();
  await dev.start();
  await untilEnded(name);
  expect((await matchOf(name)).status).toMatchObject({ outcome: "Ended", exitCode: 0 });
});

test("a game sees a drain's deadline, uncordon takes it back, and at the next one the match is Drained", async () => {
  const { name, gameServerName, tell } = await start("drained", "lobby");
  const deadlineSeen = async () => (await tell()).annotations["stadion.dev/drain-deadline"];
  const anHourBehind = "--import=data:text/javascript,Date.now=(now=>()=>now()-3600e3)(Date.now)";
  const said = await succeeds("drain host-0 --deadline 30m", { env: { NODE_OPTIONS: anHourBehind } });
  expect(said).toContain(await until(deadlineSeen, "the game sees the deadline"));
  expect(await succeeds(`why gs ${gameServerName}`)).toMatch(/The drain of host-0 ends every server .* in (29|30)m/);
  await succeeds("uncordon host-0");
  await until(async () => !(await deadlineSeen()), "the deadline is gone");

  await succeeds("drain host-0 --deadline 1s --wait");
  expect((await matchOf(name)).status.outcome).toBe("Drained");
});
