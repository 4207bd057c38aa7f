/** Offers REST allocations over plain sockets, since an HTTP client would cost more than the gateway's refusals. */
import { randomUUID } from "node:crypto";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export interface RestFlood {
  origin: string;
  body: string;
  seconds: number;
  /** A closed loop of this many callers, or else an open loop that opens a connection whenever none is free. */
  callers?: number;
  perSecond?: number;
}

/** Rates a second. */
export interface RestFloodResult {
  offered: number;
  granted: number;
  refused: number;
  connections: number;
}

const CONNECTIONS_MAX = 6000;
const UNCOUNTED_MS = 1000;
const TICK_MS = 2;

async function flood({ origin, body, seconds, callers = 0, perSecond = 0 }: RestFlood): Promise<RestFloodResult> {
  const { host, hostname, port } = new URL(origin);
  const head = `POST /gameserverallocation HTTP/1.1\r\nHost: ${host}\r\nIdempotency-Key: ${randomUUID()}-`;
  const tail = `\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  const [all, free] = [new Set<Socket>(), [] as Socket[]];
  const counts = { offered: 0, granted: 0, refused: 0 };
  let sent = 0;

  function open(): Socket {
    const socket = connect({ host: hostname, port: Number(port), noDelay: true });
    all.add(socket);
    socket.on("error", () => {}).on("close", () => all.delete(socket));
    return socket.on("data", (answer: Buffer) => {
      const status = answer.toString("latin1", 0, 12);
      // The rest of an answer that came in two parts.
      if (!status.startsWith("HTTP/1.1 ")) return;
      if (status.endsWith("200")) counts.granted++;
      else if (status.endsWith("503")) counts.refused++;
      else throw new Error(`an allocation got neither a server nor 503: ${answer}`);
      free.push(socket);
      if (callers > 0) send();
    });
  }

  function send(): void {
    sent++;
    const socket = free.pop() ?? (all.size < CONNECTIONS_MAX ? open() : undefined);
    if (socket) counts.offered++;
    socket?.write(head + sent + tail, "latin1");
  }

  const startedAt = performance.now();
  const pace = setInterval(() => {
    const due = (perSecond * (performance.now() - startedAt)) / 1000;
    while (sent < due) send();
  }, TICK_MS);
  for (let caller = 0; caller < callers; caller++) send();
  await sleep(UNCOUNTED_MS);
  const countedFrom = performance.now();
  Object.assign(counts, { offered: 0, granted: 0, refused: 0 });
  await sleep(1000 * seconds - UNCOUNTED_MS);
  clearInterval(pace);
  const rate = (count: number): number => (1000 * count) / (performance.now() - countedFrom);
  const { offered, granted, refused } = counts;
  const result = { offered: rate(offered), granted: rate(granted), refused: rate(refused), connections: all.size };
  for (const socket of all) socket.destroy();
  return result;
}

process.on("message", (load: RestFlood) => void flood(load).then((result) => process.send!(result)));
process.on("disconnect", () => process.exit());
process.send!("ready");
