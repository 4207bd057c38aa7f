import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { connect, type Socket as Connection } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { PortTable } from "../../../../services/host/agent/core/port-table.js";
import { hostSettings } from "../../../../services/host/agent/host-settings.js";
import { CONNECTIONS_MAX } from "../../../../services/host/agent/ping/http.js";
import {
  LoopBreaker,
  PINGS_IN_ALL,
  PINGS_PER_SOURCE,
  RateLimit,
  REPEATS_MAX,
} from "../../../../services/host/agent/ping/limits.js";
import { PingService } from "../../../../services/host/agent/ping/ping-service.js";
import { silentLogger } from "../../../../services/lib/log/index.js";
import { LOOPBACK } from "../../../../services/lib/system/index.js";
import { reservePortRange } from "../../../support/ports.js";

/** One that the system found free for TCP may be in use for UDP. */
async function ownPort(): Promise<number> {
  const { from, release } = await reservePortRange(1);
  onTestFinished(release);
  return from;
}

async function startPing(given?: number): Promise<{ port: number; service: PingService }> {
  const port = given ?? (await ownPort());
  const service = new PingService(LOOPBACK, port, silentLogger);
  onTestFinished(() => service.close());
  await service.listen();
  return { port, service };
}

async function player(address = LOOPBACK, port = 0): Promise<Socket> {
  const socket = createSocket("udp4").bind(port, address);
  onTestFinished(() => void socket.close());
  await once(socket, "listening");
  return socket;
}

async function echo(socket: Socket, port: number, request: string): Promise<string> {
  socket.send(request, port, LOOPBACK);
  return String((await once(socket, "message"))[0]);
}

const exchange = (port: number, request: string): Promise<string> =>
  text(connect(port, LOOPBACK).end(request)).catch(() => "");

test("a datagram comes back as Agones sends it", async () => {
  const [{ port }, socket] = [await startPing(), await player()];
  expect(await echo(socket, port, "hello")).toBe("hello");
  expect(await echo(socket, port, "a\0b\0\0")).toBe("a\0b");
  expect(await echo(socket, port, "x".repeat(2000))).toBe("x".repeat(1024));
});

test("HTTP answers ok, and never with more bytes than it was sent", async () => {
  const { port } = await startPing();
  const response = await fetch(`http://${LOOPBACK}:${port}/any`);
  expect([response.status, await response.text()]).toEqual([200, "ok"]);
  expect(response.headers.get("access-control-allow-origin")).toBe("*");
  const twice = "GET /live HTTP/1.1\r\nHost: example.com\r\n\r\n".repeat(2);
  const expected: [string, RegExp][] = [
    ["GET / HTTP/1.0\r\n\r\n", /^HTTP\/1.0 200\r\n\r\nok$/],
    ["HEAD / HTTP/1.1\r\nHost: example.com\r\n\r\n", / 200[^]*\r\n\r\n$/],
    ["POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n\r\n\r\n", /^[^k]*ok$/],
    [twice, /ok[^]*ok$/],
    ["x\n\n", /^$/],
    ["GET / HTTP/1.1\r\n", /^$/],
  ];
  for (const [request, pattern] of expected) {
    const answer = await exchange(port, request);
    expect(answer).toMatch(pattern);
    expect(answer.length).toBeLessThanOrEqual(request.length);
  }
});

/** It has been answered once, so the service holds it. */
async function openConnection(port: number): Promise<Connection> {
  const socket = connect(port, LOOPBACK).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.write("GET /live HTTP/1.1\r\nHost: example.com\r\n\r\n");
  await once(socket, "data");
  return socket;
}

const closing = (socket: Connection): Promise<unknown> => new Promise((resolve) => socket.once("close", resolve));

test("an HTTP connection is closed for a request over 8 KiB, for a newer one past the limit, and after 10 s", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onTestFinished(() => void (vi.restoreAllMocks(), vi.useRealTimers()));
  const { port } = await startPing();
  const talker = await openConnection(port);
  talker.write("x".repeat(8193));
  await closing(talker);

  const oldestClosed = closing(await openConnection(port));
  const others: Connection[] = [];
  while (others.length < CONNECTIONS_MAX) others.push(await openConnection(port));
  await oldestClosed;
  expect(others.filter(({ closed }) => closed)).toHaveLength(0);
  vi.advanceTimersByTime(10_000);
  await Promise.all(others.map(closing));
});

test.skipIf(process.getuid?.() !== 0)("a datagram from a port below 1024 gets no answer (needs root)", async () => {
  const [{ port }, service, other] = [await startPing(), await player("127.0.0.3", 1023), await player()];
  const answers: Buffer[] = [];
  service.on("message", (answer) => answers.push(answer));
  await new Promise((resolve) => service.send("hello", port, LOOPBACK, resolve));
  // Datagrams are answered in order, and the second round trip lets an earlier answer arrive.
  for (const request of ["one", "two"]) await echo(other, port, request);
  expect(answers).toEqual([]);
});

test("a player who pings too fast loses answers, and another does not", async () => {
  vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => void vi.restoreAllMocks());
  const [{ port }, hasty, other] = [await startPing(), await player(), await player("127.0.0.2")];
  for (let count = 0; count < PINGS_PER_SOURCE; count++) await echo(hasty, port, String(count));
  hasty.send("too many", port, LOOPBACK);
  expect(await echo(other, port, "other")).toBe("other");
  vi.spyOn(performance, "now").mockReturnValue(1000);
  expect(await echo(hasty, port, "a second later")).toBe("a second later");
  const answers = await exchange(port, "GET /live HTTP/1.1\r\nHost: example.com\r\n\r\n".repeat(30));
  expect(answers.split("ok").length - 1).toBeLessThanOrEqual(PINGS_PER_SOURCE);
});

test("the rate limit counts an IPv6 network as one source, and remembers a bounded number", () => {
  const limit = new RateLimit();
  const admitted = (addresses: string[]): number => addresses.filter((address) => limit.admits(address, 0)).length;
  const network = Array.from({ length: 50 }, (_, n) => [`2001:db8::${n + 1}`, `2001:db8:0:0:1:2:3:${n}`]).flat();
  expect(admitted(network)).toBe(PINGS_PER_SOURCE);
  admitted(Array.from({ length: 20_000 }, (_, n) => `10.0.${n >> 8}.${n & 255}`));
  expect(limit.counts.size).toBeLessThanOrEqual(PINGS_IN_ALL);
});

test("a datagram that keeps coming back is dropped in the end, however slowly it travels", async () => {
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onTestFinished(() => void vi.restoreAllMocks());
  const [{ port }, peer] = [await startPing(), await player()];
  for (let count = 0; count < REPEATS_MAX; count++) await echo(peer, port, "loop");
  peer.send("loop", port, LOOPBACK);
  expect(await echo(peer, port, "next")).toBe("next");

  const breaker = new LoopBreaker();
  const numbered = Array.from({ length: 500 }, (_, n) => Buffer.from(`ping ${n}`));
  expect(numbered.every((ping) => breaker.admits(LOOPBACK, 5000, ping))).toBe(true);
});

test("a port that another program has is reported, and taken once it is free", async () => {
  const first = await startPing();
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const { service } = await startPing(first.port);
  expect(service.status().problem).toContain("EADDRINUSE");
  first.service.close();
  vi.runOnlyPendingTimers().useRealTimers();
  await expect.poll(() => service.status().problem, { timeout: 20_000 }).toBeUndefined();
  expect(await echo(await player(), first.port, "hello")).toBe("hello");
});

test("no game gets the ping port", () => {
  const flags = { runtime: "simulated", publicAddress: LOOPBACK, logLevel: "info", pingPort: 7500 } as const;
  expect(() => hostSettings(flags, "one", ".")).toThrow("--ping-port 7500 is among the games' ports 7000-8000");
  const ports = new PortTable({ default: [7000, 7001] });
  ports.reserveForPing(8080);
  const wanted = { name: "game", portPolicy: "Static", protocol: "UDP", hostPort: 8080, range: "default" } as const;
  expect(ports.choose([wanted])).toEqual({ problem: "no free port: the Static port 8080 is the agent's --ping-port" });
});
