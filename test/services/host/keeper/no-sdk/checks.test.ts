/** The checks with their real threads and sockets. The query tests also pin the parts of gamedig that are replaced. */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer, type AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { QUERY_TYPES, type QueryType } from "../../../../../protocol/resources/index.js";
import { GameLogs } from "../../../../../services/host/keeper/game-logs.js";
import { checkOf } from "../../../../../services/host/keeper/no-sdk/checks.js";
import { datagramsTo } from "../../../../../services/host/keeper/process/datagrams.js";
import { checkOnce, type Check } from "../../../../../services/host/keeper/probes/probing.js";
import { temporaryFolder } from "../../../../support/folder.js";

type Game = (request: string) => string[];

/** Each answers in latin1 with 3 players of 8. */
const GAMES: Record<QueryType, Game> = {
  valve: (request) => [
    request.endsWith("abcd")
      ? "\xff\xff\xff\xffI\x11name\0map\0dir\0game\0\x01\0\x03\x08\0dl\0\0v1\0\0"
      : "\xff\xff\xff\xffAabcd",
  ],
  minecraft() {
    const json = '{"players":{"max":8,"online":3},"description":"name"}';
    return [`${String.fromCharCode(json.length + 2, 0, json.length)}${json.slice(0, 20)}`, json.slice(20)];
  },
  minecraftbedrock(request) {
    const status = "MCPE;name;1;1.0;3;8";
    return [
      `\x1c${request.slice(1, 9)}serverid${request.slice(9, 25)}\0${String.fromCharCode(status.length)}${status}`,
    ];
  },
  quake2: () => [`\xff\xff\xff\xffprint\n\\maxclients\\8\n${'0 20 "a"\n'.repeat(3)}`],
  quake3: () => [`\xff\xff\xff\xffstatusResponse\n\\sv_maxclients\\8\n0 0 "bot"\n${'0 20 "a"\n'.repeat(2)}`],
  gamespy1: () => ["\\maxplayers\\8\\player_0\\a\\queryid\\1.1", "\\player_1\\b\\player_2\\c\\final\\\\queryid\\1.2"],
  gamespy2: (request) => [`\0\0\0\0\x01${request[7] === "\xff" ? "numplayers\x003\0maxplayers\x008\0\0" : "\0\0\0"}`],
  gamespy3: (request) => [
    request[2] === "\x09" ? "\x09\0\0\0\x01123\0" : "\0\0\0\0\x01splitnum\0\x80\0numplayers\x003\0maxplayers\x008\0\0",
  ],
};

async function listen(game: Game): Promise<{ udp: number; tcp: number }> {
  const answers = (data: Buffer) => game(data.toString("latin1")).map((part) => Buffer.from(part, "latin1"));
  const udp = createSocket("udp4", (data, from) =>
    answers(data).forEach((part) => udp.send(part, from.port, from.address)),
  );
  const tcp = createServer((socket) =>
    socket.on("error", () => {}).once("data", (data) => answers(data).forEach((part) => socket.write(part))),
  );
  onTestFinished(() => void (udp.close(), tcp.close()));
  await Promise.all([once(udp.bind(0, "127.0.0.1"), "listening"), once(tcp.listen(0, "127.0.0.1"), "listening")]);
  return { udp: udp.address().port, tcp: (tcp.address() as AddressInfo).port };
}

/** `whenHeard` is given what starts a try's time. */
function tries(probe: object, game: object, timeoutSeconds = 30, whenHeard = (begin: () => void) => begin()) {
  let players: unknown;
  const spec = { container: "game", ports: [{ name: "default" }] };
  const withoutSecrets = (text: string) => text.replaceAll("hunter2", "***");
  const watched: any = { origin: { placement: { spec } }, run: () => ({}), withoutSecrets, ...game };
  const own = checkOf(probe, watched, (found) => (players = found));
  const check: Check = ({ signal, begin }) => own({ signal, begin: (whenLate) => whenHeard(() => begin(whenLate)) });
  const probing = { check, schedule: { timeoutSeconds }, signal: new AbortController().signal, skipped() {} };
  return async () => {
    for (;;) {
      const outcome = await checkOnce(probing);
      if (outcome !== "skipped") return outcome === "passed" ? (players ?? outcome) : outcome.failure;
    }
  };
}

async function ask(probe: object, game: Game, timeoutSeconds?: number) {
  const { udp, tcp } = await listen(game);
  // Nothing listens on the first, so the datagram is sent again to the second.
  const targets = () => ["::1", "127.0.0.1"].map((host) => ({ host, port: udp })).values();
  // A short time runs only once the answer has been read, or a pause of this process could pass for the game's silence.
  let beginTime = () => {};
  const waitsForAnswer = timeoutSeconds !== undefined && timeoutSeconds < 1 && game("").length > 0;
  const pod = {
    connect: async (_port: unknown, signal: AbortSignal) =>
      connect({ port: tcp, host: "127.0.0.1", signal }).on("error", () => {}),
    connectUdp: async (_port: unknown, signal: AbortSignal) =>
      datagramsTo(targets(), "nobody", signal).once("data", beginTime),
  };
  const whenHeard = waitsForAnswer ? (begin: () => void) => void (beginTime = begin) : undefined;
  return tries(probe, { run: () => ({ opened: () => pod }) }, timeoutSeconds, whenHeard)();
}

test.each(QUERY_TYPES)("a %s query counts the players", async (type) => {
  expect(await ask({ query: { type } }, GAMES[type])).toEqual({ count: 3, capacity: 8 });
});

test.each<[QueryType, string[], string]>([
  ["quake3", [], "it did not answer the quake3 query in 0.3 s"],
  ["quake3", ["hello"], 'its answer "hello" is not a whole one of quake3'],
  ["minecraft", ["\x0a\0\x08not JSON"], "its answer to the minecraft query cannot be read: 0x0a0008"],
  ["gamespy2", ["\0\0\0\0\x01numplayers\0many\0\0"], "has no count of players"],
  ["valve", ["\xfe\xff\xff\xff\0\0\0\x80\x01\0"], "is compressed"],
])("a %s query that gets %j counts nobody, and fails", async (type, answer, failure) => {
  const isLate = /did not|whole/.test(failure);
  expect(await ask({ query: { type } }, () => answer, isLate ? 0.3 : 30)).toContain(failure);
});

test("a udp probe looks for its bytes in each answer, and quotes the last one unless it holds a secret", async () => {
  const udp = { send: "0xff 01", expect: "pong" };
  expect(await ask({ udp }, (request) => ["wait", request === "\xff\x01" ? "a pong b" : ""])).toBe("passed");
  expect(await ask({ udp: { send: "hi" } }, () => ["\0"])).toBe("passed");
  const flood = (answer: string) => () => Array<string>(3).fill(answer);
  expect(await ask({ udp }, flood("\x01\xfe"), 0.3)).toBe('its answer 0x01fe does not contain "pong"');
  expect(await ask({ udp }, flood(`${"x".repeat(20)}hunter2`), 0.3)).toBe(
    'its answer of 27 bytes does not contain "pong"',
  );
});

function logOf(logLine: string) {
  const logs = new GameLogs(temporaryFolder());
  const attempt = tries({ logLine }, { logs });
  return (text: string) => (logs.append("game", Buffer.from(text)), attempt());
}

test("logLine matches a line that came in parts, in colour, after much else", async () => {
  const print = logOf(String.raw`^Done \(\d+s\)$`);
  expect(await print("")).toBe("it has printed nothing");
  expect(await print(`${"loading\n".repeat(5000)}${"x".repeat(40_000)}\r\n\x1b[32mDo`)).toContain(
    "no line of its output",
  );
  expect(await print("")).toContain("no line of its output");
  expect(await print("ne (3s)\x1b[0m\r\nmore\n")).toBe("passed");
});

test("logLine finishes with a pattern that would take a backtracking engine for ever", async () => {
  const print = logOf("^(a+)+$");
  expect(await print(`${"a".repeat(5000)}!\n`)).toContain("no line of its output");
  expect(await print("aaa")).toBe("passed");
});
