/** Callers, and the ways to drive them. A floor and the product are always driven by the same code. */
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { nuid, type NatsConnection } from "nats";
import { decode, encode } from "../../protocol/codec.js";
import { subjects } from "../../protocol/subjects.js";
import { createClient } from "../../services/client/index.js";
import { percentile } from "./report.js";

/** Makes one allocation, under a new request id, and gives the server's name. Anything but a server is an error. */
export type Caller = () => Promise<string>;

const TIMEOUT_MS = 120_000;

function nameIn(reply: any): string {
  if (!reply.gameServerName) throw new Error(`an allocation got no server: ${JSON.stringify(reply)}`);
  return reply.gameServerName;
}

/** Without a fleet, it searches the namespace. */
export function natsCaller(nats: NatsConnection, fleet: string | undefined, spec: object = {}): Caller {
  const subject = fleet ? subjects.allocateFromFleet("default", fleet) : subjects.allocateInNamespace("default");
  return async () => {
    const reply = await nats.request(subject, encode({ ...spec, requestId: nuid.next() }), { timeout: TIMEOUT_MS });
    return nameIn(decode(reply.data));
  };
}

export function clientCaller(nats: NatsConnection, fleet: string, spec: object = {}): Caller {
  const client = createClient(nats, { timeoutMs: TIMEOUT_MS });
  return async () => nameIn(await client.allocate({ ...spec, fleet }));
}

const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });

export function restCaller(origin: string, fleet: string): Caller {
  const { hostname, port } = new URL(origin);
  const selectors = [{ matchLabels: { "agones.dev/fleet": fleet } }];
  const body = JSON.stringify({ namespace: "default", gameServerSelectors: selectors });
  return () =>
    new Promise<string>((resolve, reject) => {
      const headers = { "content-length": body.length, "idempotency-key": nuid.next() };
      request({ hostname, port, path: "/gameserverallocation", method: "POST", headers, agent }, (response) => {
        let text = "";
        response.on("data", (chunk) => (text += chunk)).on("end", () => resolve(text));
      })
        .on("error", reject)
        .end(body);
    }).then((text) => nameIn(JSON.parse(text)));
}

export function inTurn(callers: Caller[]): Caller {
  let next = 0;
  return () => callers[next++ % callers.length]!();
}

/** For the product only: a figure is worthless if a server was given twice. */
export function distinct(call: Caller): Caller {
  const seen = new Set<string>();
  return async () => {
    const name = await call();
    if (seen.has(name)) throw new Error(`${name} was allocated twice`);
    seen.add(name);
    return name;
  };
}

/** Each caller sends its next request when its last is answered, until `count` are made in all. */
export async function closedLoop(call: Caller, count: number, callers: number) {
  const latencies: number[] = [];
  let left = count;
  async function keepCalling(): Promise<void> {
    while (left-- > 0) {
      const sentAt = performance.now();
      await call();
      latencies.push(performance.now() - sentAt);
    }
  }
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: callers }, keepCalling));
  return { perSecond: (1000 * count) / (performance.now() - startedAt), medianMs: percentile(latencies, 50) };
}

/** Sends on a fixed schedule, and times each request from when it was due, so that a stall counts in full. */
export async function openLoop(call: Caller, perSecond: number, goesOn: (sent: number) => boolean): Promise<number[]> {
  const startedAt = performance.now();
  const latencies: Promise<number>[] = [];
  while (goesOn(latencies.length)) {
    const dueAt = startedAt + (1000 * latencies.length) / perSecond;
    if (dueAt > performance.now()) await sleep(Math.ceil(dueAt - performance.now()));
    const from = Math.min(dueAt, performance.now());
    const latency = call().then(() => performance.now() - from);
    latency.catch(() => {});
    latencies.push(latency);
  }
  return Promise.all(latencies);
}

export async function secondsTaken(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}
