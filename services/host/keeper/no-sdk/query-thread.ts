/**
 * The thread that speaks query protocols, through gamedig. It opens no socket: the keeper passes it what the game sent,
 * and sends on what it answers. So a query reaches only its own server, also inside a container's network.
 */
import { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import { setImmediate as settled } from "node:timers/promises";
import { parentPort } from "node:worker_threads";
import type { QueryType } from "../../../../protocol/resources/game-probe.js";

export interface Players {
  count: number;
  capacity?: number;
}

export type QueryQuestion = { id: number } & ({ type: QueryType } | { received: Uint8Array });

/** With neither `players` nor `problem`, the query waits for more from the game. */
export interface QueryStep {
  send: Uint8Array[];
  players?: Players;
  problem?: string;
}

/** The part of gamedig's `Core` that its own runner sets and calls. */
interface Protocol {
  options: object;
  udpSocket: object;
  withTcp(talk: (socket: object) => Promise<unknown>): Promise<unknown>;
  runOnceSafe(): Promise<{ numplayers: unknown; maxplayers: unknown }>;
}

interface Query {
  type: QueryType;
  step: QueryStep;
  game: EventEmitter;
}

const { protocols } = createRequire(import.meta.url)("gamedig") as { protocols: Record<string, new () => Protocol> };

/** The keeper gives up sooner. This only frees what is kept of a query that got no answer. */
const FORGET_MS = 40_000;
const PLAYERS_MAX = 2 ** 31 - 1;
/** Never dialled. Minecraft's handshake repeats them, and gamedig compares them with a datagram's sender. */
const PEER = { address: "127.0.0.1", host: "127.0.0.1", port: 25_565 };

const queries = new Map<number, Query>();

function countOf(value: unknown): number | undefined {
  const count = typeof value === "string" && value ? Number(value) : value;
  return typeof count === "number" && Number.isInteger(count) && count >= 0 && count <= PLAYERS_MAX ? count : undefined;
}

function open(id: number, type: QueryType): Query {
  const query: Query = { type, step: { send: [] }, game: new EventEmitter() };
  const { game } = query;
  // Copied, or the whole pool that a small Buffer lies in would be posted.
  const write = (data: Buffer): void => void query.step.send.push(new Uint8Array(data));
  // gamedig's own "minecraft" tries three protocols, and waits for each.
  const protocol = new protocols[type === "minecraft" ? "minecraftvanilla" : type]!();
  protocol.options = { ...PEER, socketTimeout: FORGET_MS, attemptTimeout: FORGET_MS, requestPlayers: false };
  protocol.withTcp = (talk) => talk(Object.assign(game, { write }));
  protocol.udpSocket = {
    send: write,
    addCallback: (take: () => void) => game.on("datagram", take),
    removeCallback: (take: () => void) => game.off("datagram", take),
  };
  queries.set(id, query);
  void protocol
    .runOnceSafe()
    .then(({ numplayers, maxplayers }) => {
      const count = countOf(numplayers);
      if (count === undefined) query.step.problem = "has no count of players";
      else query.step.players = { count, capacity: countOf(maxplayers) || undefined };
    })
    // gamedig's own messages quote the answer.
    .catch(() => (query.step.problem = "cannot be read"))
    .finally(() => queries.delete(id));
  return query;
}

async function advance(question: QueryQuestion): Promise<QueryStep> {
  const query = "type" in question ? open(question.id, question.type) : queries.get(question.id);
  // It was lost with an earlier thread.
  if (!query) return { send: [] };
  if ("received" in question) {
    const data = Buffer.from(question.received);
    // The one answer that is asked for is never compressed, and a few such bytes could unpack to gigabytes.
    const isCompressed =
      query.type === "valve" && data.length >= 8 && data.readInt32LE(0) === -2 && data.readInt32LE(4) < 0;
    if (isCompressed) return { send: [], problem: "is compressed" };
    query.game.emit("data", data);
    query.game.emit("datagram", PEER.address, PEER.port, data);
  }
  await settled();
  const { step } = query;
  query.step = { send: [] };
  return step;
}

let last = Promise.resolve();
parentPort?.on("message", (question: QueryQuestion) => {
  last = last.then(async () => parentPort?.postMessage(await advance(question)));
});
