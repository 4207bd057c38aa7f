import { Client, credentials, Metadata, status, type ServiceError } from "@grpc/grpc-js";
import { expect, onTestFinished, test, vi } from "vitest";
import { defaultGameServerSpec } from "../../../../protocol/resources/index.js";
import { DescriptorBudget } from "../../../../services/host/keeper/descriptors.js";
import { CallLimits, OPEN_CALLS_MAX, WATCHES_MAX } from "../../../../services/host/keeper/sdk/call-limits.js";
import { listenOnLoopback } from "../../../../services/host/keeper/sdk/loopback.js";
import { SdkServer } from "../../../../services/host/keeper/sdk/server.js";
import { SdkSession } from "../../../../services/host/keeper/sdk/session.js";
import { blankView, specWith } from "../../../support/lone-host.js";
import { until } from "../../../support/wait.js";

const raw = (bytes: Buffer) => bytes;
const EMPTY = Buffer.alloc(0);

async function serveSdk() {
  const game = {
    origin: {
      placement: { server: { name: "a" }, spec: defaultGameServerSpec(specWith({})), ports: [] },
      host: {},
    } as any,
    current: blankView(),
    pings: 0,
    limits: [] as string[],
    isStopping: false,
    view: () => game.current,
    pendingSteps: () => [],
    addStep: () => 1,
    ping: () => void game.pings++,
    reachedLimit: (text: string) => void game.limits.push(text),
  };
  const session = new SdkSession(game);
  const server = new SdkServer(session, new DescriptorBudget());
  const listener = await listenOnLoopback(0, server.acceptGrpc);
  const client = new Client(`127.0.0.1:${listener.port}`, credentials.createInsecure());
  onTestFinished(() => (client.close(), server.close(), listener.close()));
  const call = (name: string) =>
    new Promise<ServiceError | null>((resolve) =>
      client.makeUnaryRequest(`/agones.dev.sdk.SDK/${name}`, raw, raw, EMPTY, resolve),
    );
  return { game, session, client, call };
}

test("gRPC calls that are left open have a bound, and count only while they are open", async () => {
  const { game, client, call } = await serveSdk();
  const streams = Array.from({ length: OPEN_CALLS_MAX }, () =>
    client.makeClientStreamRequest("/agones.dev.sdk.SDK/Health", raw, raw, new Metadata(), () => {}),
  );
  for (const stream of streams) stream.write(EMPTY);
  await until(() => game.pings === OPEN_CALLS_MAX, "every stream is open");
  expect(await call("GetGameServer")).toMatchObject({ code: status.RESOURCE_EXHAUSTED, details: game.limits[0] });

  streams[0]!.end();
  await until(async () => (await call("GetGameServer")) === null, "there is room for a call");
  await until(async () => (await call("GetGameServer")) === null, "that call has left its room to the next");
});

test("gRPC watches have a bound", async () => {
  const { client } = await serveSdk();
  const watch = () =>
    new Promise((resolve) => {
      const stream = client.makeServerStreamRequest("/agones.dev.sdk.SDK/WatchGameServer", raw, raw, EMPTY);
      stream.on("data", () => resolve("open")).on("error", ({ details }: ServiceError) => resolve(details));
    });
  expect(new Set(await Promise.all(Array.from({ length: WATCHES_MAX }, watch)))).toEqual(new Set(["open"]));
  expect(await watch()).toContain(`${WATCHES_MAX} watches`);
});

test("calls past a game's share of the keeper's time wait in order, and other work runs meanwhile", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const limits: string[] = [];
  const calls = new CallLimits((text) => limits.push(text));
  const done: (number | string)[] = [];
  setImmediate(() => done.push("other"));
  const numbers = Array.from({ length: 30 }, (_, index) => index);
  const slow = (number: number) => {
    now += 10;
    done.push(number);
  };
  await Promise.all(numbers.map((number) => calls.run(() => slow(number))));
  expect(done).toEqual([...numbers.slice(0, 26), "other", ...numbers.slice(26)]);
  expect(limits).toEqual([expect.stringContaining("250 ms a second")]);
});

test("Allocate fails if the server turns out to be shutting down, and at once from then on", async () => {
  const { game, session, call } = await serveSdk();
  const waiting = session.commit({ call: "allocate" });
  game.current = blankView({ state: "Shutdown", lastStep: 1 });
  session.viewChanged();
  await expect(waiting).rejects.toThrow("shutting down");
  expect(await call("Reserve")).toMatchObject({ code: status.FAILED_PRECONDITION });
});
