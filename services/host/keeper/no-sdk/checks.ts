/** Each kind of `spec.probe` as a check. */
import type { Duplex } from "node:stream";
import { bytesOfProbe, probedPortIndex, type QueryType } from "../../../../protocol/resources/game-probe.js";
import type { GameProbe } from "../../../../protocol/resources/game-probe-schema.js";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import { shown } from "../../../../protocol/resources/problems.js";
import { errorCode } from "../../../lib/system/index.js";
import type { Pod } from "../launcher.js";
import { execCheck, httpCheck, tcpCheck } from "../probes/checks.js";
import { CannotCheck, type Check } from "../probes/probing.js";
import { logLineCheck } from "./log-line.js";
import { Pace } from "./pace.js";
import type { Players, QueryQuestion, QueryStep } from "./query-thread.js";
import { SideThread } from "./side-thread.js";
import type { WatchedGame } from "./watched-game.js";

type Connect = (signal: AbortSignal) => Promise<Duplex>;
type Quote = (answer: Buffer) => string;

/** A Minecraft server's answer has its icon and its list of mods. */
const ANSWER_BYTES_MAX = 2 ** 20;
const ANSWER_PARTS_MAX = 256;
const QUOTED_BYTES_MAX = 24;

/** A host's probes would otherwise come due together, as after an adoption. To start a program takes milliseconds. */
const [checks, programs] = [new Pace(1), new Pace(20)];
const queries = new SideThread<QueryQuestion, QueryStep>("query-thread.js");
let lastQuery = 0;

/** Ends early if the game says too much. */
async function* answersOf(link: Duplex): AsyncGenerator<Buffer> {
  let [bytes, parts] = [0, 0];
  try {
    for await (const data of link as AsyncIterable<Buffer>) {
      yield data;
      if ((bytes += data.length) > ANSWER_BYTES_MAX || ++parts >= ANSWER_PARTS_MAX) return;
    }
  } catch (error) {
    throw errorCode(error) ? new Error(`its connection broke (${errorCode(error)})`, { cause: error }) : error;
  }
}

/** As a manifest would have it. */
function quote(answer: Buffer, game: WatchedGame): string {
  const text = answer.toString();
  if (game.withoutSecrets(text) !== text) return `of ${answer.length} bytes`;
  const start = answer.subarray(0, QUOTED_BYTES_MAX);
  const isText = /^[\t\n\r -~]*$/.test(start.toString("latin1"));
  return `${isText ? shown(start.toString()) : `0x${start.toString("hex")}`}${start.length < answer.length ? "…" : ""}`;
}

function udpCheck(connect: Connect, { send, expect = "" }: NonNullable<GameProbe["udp"]>, quoted: Quote): Check {
  const [request, wanted] = [send, expect].map((written) => Buffer.from(bytesOfProbe(written) ?? []));
  return async ({ signal, begin }) => {
    let last: Buffer | undefined;
    const mismatch = (): string | undefined => last && `its answer ${quoted(last)} does not contain ${shown(expect)}`;
    begin((seconds) => mismatch() ?? `it did not answer in ${seconds} s`);
    const link = await connect(signal);
    link.write(request);
    for await (last of answersOf(link)) if (last.includes(wanted ?? "")) return;
    throw new Error(mismatch() ?? "it did not answer");
  };
}

function queryCheck(connect: Connect, type: QueryType, quoted: Quote, found: (players: Players) => void): Check {
  return async ({ signal, begin }) => {
    const id = ++lastQuery;
    let step = await queries.ask({ id, type });
    let last: Buffer | undefined;
    let isReading = false;
    const unfinished = (): string | undefined => last && `its answer ${quoted(last)} is not a whole one of ${type}`;
    signal.throwIfAborted();
    begin((seconds) => {
      if (isReading) throw new CannotCheck("the keeper's thread for probes was late");
      return unfinished() ?? `it did not answer the ${type} query in ${seconds} s`;
    });
    const link = await connect(signal);
    for (const data of step.send) link.write(data);
    for await (last of answersOf(link)) {
      isReading = true;
      step = await queries.ask({ id, received: new Uint8Array(last) });
      isReading = false;
      if (step.players) return found(step.players);
      if (step.problem) throw new Error(`its answer to the ${type} query ${step.problem}: ${quoted(last)}`);
      for (const data of step.send) link.write(data);
    }
    throw new Error(unfinished() ?? `it hung up on the ${type} query`);
  };
}

function unpaced(probe: GameProbe, game: WatchedGame, found: (players: Players) => void): Check {
  const { query, tcp, udp, httpGet, exec, logLine = "" } = probe;
  const { ports } = game.origin.placement.spec;
  const index = probedPortIndex(ports, (query ?? tcp ?? udp ?? httpGet)?.port);
  const port: ProbedPort = { index, number: ports[index]?.containerPort };
  const run = game.run();
  if (!run) throw new Error("the game has not started");
  const pod = (): Pod => run.opened();
  const overTcp = (signal: AbortSignal): ReturnType<Pod["connect"]> => pod().connect(port, signal);
  const overUdp: Connect = (signal) => pod().connectUdp(port, signal);
  const quoted: Quote = (answer) => quote(answer, game);
  if (query) return queryCheck(query.type === "minecraft" ? overTcp : overUdp, query.type, quoted, found);
  if (tcp) return tcpCheck(overTcp);
  if (udp) return udpCheck(overUdp, udp, quoted);
  if (httpGet) return httpCheck(overTcp, { path: httpGet.path });
  if (exec) return execCheck((attempt) => pod().probe(run.containerCalled(), exec.command, attempt));
  return logLineCheck(logLine, game);
}

/** `found` is told what a query has counted, before its check passes. */
export function checkOf(probe: GameProbe, game: WatchedGame, found: (players: Players) => void): Check {
  const check = unpaced(probe, game, found);
  return async (attempt) => {
    await (probe.exec ? programs : checks).turn(attempt.signal);
    await check(attempt);
  };
}
