import { once } from "node:events";
import { Agent, request } from "node:http";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import AgonesSDK from "@google-cloud/agones-sdk";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { freePort } from "../../services/lib/system/index.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev();
const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";
let made = 0;

/** An attached server starts no process, so the test itself can be the game. */
async function attach() {
  const name = `attached-${made++}`;
  const grpcPort = await freePort();
  const httpPort = await freePort((port) => port === grpcPort);
  await dev.apply({
    apiVersion: "agones.dev/v1",
    kind: "GameServer",
    metadata: { name, labels: { game: name }, annotations: { "stadion.dev/attach": "true" } },
    spec: {
      ports: [{ name: "default", containerPort: 7654 }],
      sdkServer: { grpcPort, httpPort },
      health: { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 1 },
      players: { initialCapacity: 2 },
      counters: { rooms: { count: 1, capacity: 10 } },
      lists: { "team a": { capacity: 2, values: ["ann"] } },
      template: { spec: { containers: [{ name: "game", image: "unmapped" }] } },
    },
  });
  const stored = async () => (await dev.api("GET", `${SERVERS}/${name}`)).body;
  const reaches = (state: string) => until(async () => (await stored()).status.state === state, `${name} is ${state}`);
  await reaches("Scheduled");

  const base = `http://localhost:${httpPort}`;
  async function http(method: string, path: string, body?: unknown) {
    const response = await fetch(base + path, {
      method,
      body: typeof body === "object" ? JSON.stringify(body) : (body as string),
    });
    const text = await response.text();
    return [response.status, text && JSON.parse(text)];
  }
  await until(async () => (await http("GET", "/gameserver"))[1].status.state === "Scheduled", "its host knows that");
  async function official() {
    process.env.AGONES_SDK_GRPC_PORT = String(grpcPort);
    const sdk = new AgonesSDK();
    delete process.env.AGONES_SDK_GRPC_PORT;
    onTestFinished(() => sdk.close());
    await sdk.connect();
    return sdk;
  }
  return { name, httpPort, base, stored, reaches, http, official };
}

const refusal = (details: string) => ({ code: 2, details });

describe("the official Node.js SDK, over gRPC", () => {
  test("takes a server through its life, and sees each state on its watch", async () => {
    const game = await attach();
    const sdk = await game.official();
    const seen: any[] = [];
    sdk.watchGameServer(
      (server) => seen.push(server),
      () => {},
    );
    const sees = (state: string) => until(() => seen.at(-1)?.status.state === state, `the watch shows ${state}`);

    await sdk.ready();
    await sees("Ready");
    await sdk.reserve(600);
    expect((await game.stored()).status.state).toBe("Reserved");
    await sdk.allocate();
    expect((await sdk.getGameServer()).status.state).toBe("Allocated");
    await sdk.ready();
    await sees("Ready");
    const { status, metadata } = await game.stored();
    expect(seen.at(-1)).toMatchObject({
      objectMeta: {
        name: game.name,
        uid: metadata.uid,
        creationTimestamp: Date.parse(metadata.creationTimestamp) / 1000,
      },
      spec: { health: { periodSeconds: 1 } },
      status: { address: "127.0.0.1", portsList: status.ports, addressesList: status.addresses },
    });
    await sdk.shutdown();
    await sees("Shutdown");
    await until(async () => (await game.stored()).code === 404, "the server is gone");
  });

  test("labels and annotations can be read back at once, and bad ones are refused", async () => {
    const game = await attach();
    const sdk = await game.official();
    await sdk.setLabel("map", "dust");
    await sdk.setAnnotation("motd", "héllo, world");
    const { labelsMap, annotationsMap } = (await sdk.getGameServer()).objectMeta;
    expect(labelsMap).toContainEqual(["agones.dev/sdk-map", "dust"]);
    expect(annotationsMap).toContainEqual(["agones.dev/sdk-motd", "héllo, world"]);
    await until(async () => (await game.stored()).metadata.annotations["agones.dev/sdk-motd"], "the record has them");

    const invalid = (text: string) => ({ code: 3, details: expect.stringContaining(text) });
    await expect(sdk.setLabel("a b", "x")).rejects.toMatchObject(invalid("invalid label key"));
    await expect(sdk.setLabel("k".repeat(60), "x")).rejects.toMatchObject(invalid("63 characters"));
    await expect(sdk.setLabel("map", "a b")).rejects.toMatchObject(invalid("invalid label value"));
    await expect(sdk.setAnnotation("", "x")).rejects.toMatchObject(invalid("invalid annotation key"));
  });

  test("counters never pass their capacity, and are refused in Agones' words", async () => {
    const { beta } = await (await attach()).official();
    const results = await Promise.allSettled(Array.from({ length: 20 }, () => beta.incrementCounter("rooms", 1)));
    expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(9);
    expect(await beta.getCounterCount("rooms")).toBe(10);
    await beta.setCounterCapacity("rooms", 4);
    expect([await beta.getCounterCount("rooms"), await beta.getCounterCapacity("rooms")]).toEqual([4, 4]);
    await beta.setCounterCount("rooms", 0);
    await expect(beta.decrementCounter("rooms", 1)).rejects.toMatchObject(
      refusal("out of range. Count must be within range [0,Capacity]. Found Count: -1, Capacity: 4"),
    );
    await expect(beta.setCounterCapacity("rooms", -1)).rejects.toMatchObject(
      refusal("out of range. Capacity must be greater than or equal to 0. Found Capacity: -1"),
    );
    await expect(beta.getCounterCount("constructor")).rejects.toMatchObject(refusal("counter not found: constructor"));
  });

  test("lists", async () => {
    const { beta } = await (await attach()).official();
    await beta.appendListValue("team a", "bob");
    await expect(beta.appendListValue("team a", "cy")).rejects.toMatchObject(
      refusal("out of range. No available capacity. Current Capacity: 2, List Size: 2"),
    );
    await beta.setListCapacity("team a", 3);
    await beta.deleteListValue("team a", "ann");
    await expect(beta.deleteListValue("team a", "ann")).rejects.toMatchObject(
      refusal("not found: value ann not in list team a"),
    );
    expect([await beta.getListValues("team a"), await beta.getListCapacity("team a")]).toEqual([["bob"], 3]);
  });

  test("players", async () => {
    const game = await attach();
    const { alpha } = await game.official();
    expect([
      await alpha.playerConnect("ann"),
      await alpha.playerConnect("ann"),
      await alpha.playerConnect("bob"),
    ]).toEqual([true, false, true]);
    await expect(alpha.playerConnect("cy")).rejects.toMatchObject(refusal("players are already at capacity"));
    await alpha.setPlayerCapacity(5);
    expect([await alpha.playerDisconnect("ann"), await alpha.playerDisconnect("ann")]).toEqual([true, false]);
    expect([
      await alpha.getPlayerCount(),
      await alpha.getPlayerCapacity(),
      await alpha.isPlayerConnected("bob"),
    ]).toEqual([1, 5, true]);
    await expect
      .poll(async () => (await game.stored()).status.players, { timeout: 60_000 })
      .toEqual({ count: 1, capacity: 5, ids: ["bob"] });
  });
});

describe("HTTP", () => {
  test("the watch, as lines for Unity and as a WebSocket for Unreal, tells of an allocation", async () => {
    const game = await attach();
    const [lines, messages]: any[][] = [[], []];
    const abort = new AbortController();
    const { body } = await fetch(`${game.base}/watch/gameserver`, { signal: abort.signal });
    createInterface(Readable.fromWeb(body as any))
      .on("line", (line) => lines!.push(JSON.parse(line).result))
      .on("error", () => {});
    const socket = new WebSocket(`ws://127.0.0.1:${game.httpPort}/watch/gameserver`, { origin: "http://anything" });
    socket.on("message", (data, isBinary) => messages!.push(isBinary || JSON.parse(data.toString()).result));
    onTestFinished(() => (abort.abort(), socket.close()));
    await once(socket, "open");

    expect(await game.http("POST", "/ready")).toEqual([200, {}]);
    await game.reaches("Ready");
    const spec = { selectors: [{ matchLabels: { game: game.name } }], metadata: { labels: { mode: "ctf" } } };
    await dev.apply({ apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec });

    await until(
      () => [lines, messages].every((seen) => seen!.at(-1)?.status.state === "Allocated"),
      "both watches show it",
    );
    expect(lines![0].status.state).toBe("Scheduled");
    expect(messages!.at(-1)).toEqual(lines!.at(-1));
    expect(lines!.at(-1)).toMatchObject({
      object_meta: { labels: { mode: "ctf" }, deletion_timestamp: "0", generation: expect.stringMatching(/^\d+$/) },
      spec: { health: { period_seconds: 1, disabled: false } },
      status: { ports: [{ port: expect.any(Number) }], counters: { rooms: { count: "1", capacity: "10" } } },
    });
  });

  test("the WebSocket opens whatever its list of protocols holds, also when that is blank as Unreal's is", async () => {
    const { base } = await attach();
    const key = { "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==", "sec-websocket-version": "13" };
    for (const protocols of ["", "a, a", "Bearer a/b="]) {
      const headers = { connection: "Upgrade", upgrade: "websocket", ...key, "sec-websocket-protocol": protocols };
      const opening = request(`${base}/watch/gameserver`, { headers }).end();
      const [response] = await Promise.race([once(opening, "upgrade"), once(opening, "response")]);
      response.socket.destroy();
      expect([protocols, response.statusCode]).toEqual([protocols, 101]);
    }
  });

  test("a request is read as Agones reads it", async () => {
    const { http, base } = await attach();
    expect(await http("PATCH", "/v1beta1/counters/rooms", '{"capacity":"2e1","countDiff":"1.0"}\0')).toEqual([
      200,
      { name: "rooms", count: "2", capacity: "20" },
    ]);
    expect((await http("POST", "/v1beta1/lists/team%20a%3AaddValue", { value: "bo" }))[1].values).toEqual([
      "ann",
      "bo",
    ]);
    expect(
      (
        await fetch(`${base}/gameserver`, {
          method: "POST",
          body: new URLSearchParams("a=b").toString(),
          headers: { "content-type": "application/x-www-form-urlencoded" },
        })
      ).status,
    ).toBe(200);
    const script = connect(Number(new URL(base).port), "127.0.0.1");
    script.write("GET /gameserver HTTP/1.1\nHost: localhost\n\n");
    expect(String(await once(script, "data"))).toMatch(/^HTTP.1.1 200/);
    script.destroy();
    const whole = request(base, { path: `${base}/gameserver`, headers: { "content-length": 2 } }).end("no");
    expect((await once(whole, "response"))[0].resume().statusCode).toBe(200);
  });

  test("a call that offers an upgrade to HTTP/2, as Java's client does, is answered like any other", async () => {
    const { base, reaches } = await attach();
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "AAEAAEAA" };
    const call = async (method: string, path: string, body?: string) => {
      const [response] = await once(request(base + path, { method, headers, agent }).end(body), "response");
      return response.resume().statusCode;
    };
    expect(await call("GET", "/gameserver")).toBe(200);
    expect(await call("PUT", "/metadata/label", '{"key": "map", "value": "dust"}')).toBe(200);
    expect(await call("POST", "/ready", "{}")).toBe(200);
    await reaches("Ready");
  });

  test("every route answers in Agones' JSON", async () => {
    const { http } = await attach();
    const list = (capacity: string, ...values: string[]) => [200, { name: "team a", capacity, values }];
    const error = (status: number, code: number, text: string) => [
      status,
      { code, message: expect.stringContaining(text), details: [] },
    ];
    const exchanges: [string, string, unknown, unknown][] = [
      ["PATCH", "/v1beta1/counters/rooms", { countDiff: "2" }, [200, { name: "rooms", count: "3", capacity: "10" }]],
      [
        "PATCH",
        "/v1beta1/counters/rooms",
        { count: 0, capacity: "9223372036854775807" },
        [200, { name: "rooms", count: "0", capacity: "9223372036854774784" }],
      ],
      ["PATCH", "/v1beta1/counters/rooms", { countDiff: 0 }, error(500, 2, "invalid argument.")],
      ["PATCH", "/v1beta1/counters/rooms", { count: 1.5 }, error(400, 3, "count must be a whole number")],
      ["GET", "/v1beta1/counters/__proto__", undefined, error(500, 2, "counter not found: __proto__")],
      ["POST", "/v1beta1/lists/team%20a:addValue", { value: "bob" }, list("2", "ann", "bob")],
      ["PATCH", "/v1beta1/lists/team%20a", { capacity: 5 }, list("5", "ann", "bob")],
      ["PATCH", "/v1beta1/lists/team%20a", {}, list("5", "ann", "bob")],
      [
        "PATCH",
        "/v1beta1/lists/team%20a?update_mask=values",
        { capacity: 1, values: ["cy", "bob"] },
        list("5", "bob", "cy"),
      ],
      ["PATCH", "/v1beta1/lists/team%20a", { size: 1 }, error(400, 3, 'no field "size"')],
      ["POST", "/v1beta1/lists/team%20a:removeValue", { value: "bob" }, list("5", "cy")],
      ["GET", "/v1beta1/lists/%zz", undefined, error(400, 3, "malformed")],
      ["POST", "/alpha/player/connect", { playerID: "a/b" }, [200, { bool: true }]],
      ["GET", "/alpha/player/connected/a%2Fb", undefined, [200, { bool: true }]],
      ["GET", "/alpha/player/connected", undefined, [200, { list: ["a/b"] }]],
      ["PUT", "/alpha/player/capacity", { count: "7" }, [200, {}]],
      ["GET", "/alpha/player/capacity", undefined, [200, { count: "7" }]],
      ["POST", "/alpha/player/disconnect", { playerID: "a/b" }, [200, { bool: true }]],
      ["GET", "/alpha/player/count", undefined, [200, { count: "0" }]],
      ["PUT", "/metadata/label", { key: "map", value: "dust", unknown: 1 }, [200, {}]],
      ["PUT", "/metadata/annotation", { key: "big", value: "x".repeat(200_000) }, error(400, 3, "at most 131072")],
      ["PUT", "/metadata/label", "{", error(400, 3, "not valid JSON")],
      ["POST", "/reserve", { seconds: "600" }, [200, {}]],
      ["POST", "/allocate", undefined, [200, {}]],
      ["POST", "/health", undefined, [400, ""]],
      ["GET", "/ready", undefined, error(501, 12, "Method Not Allowed")],
      ["GET", "/nothing", undefined, error(404, 5, "Not Found")],
    ];
    for (const [method, path, body, expected] of exchanges)
      expect(await http(method, path, body), `${method} ${path}`).toEqual(expected);
  });

  test("an attached game's health is judged from its first ping", async () => {
    const game = await attach();
    expect(await game.http("POST", "/health", {})).toEqual([200, {}]);
    await game.reaches("Unhealthy");
    expect((await game.stored()).status.reason).toBe("HealthCheckFailed");
  });
});
