/**
 * A host counts as silent after 5 s. Its last heartbeat may be a second old when its connection stalls, and a new one takes
 * 1.4 s across an ocean, which leaves less time to notice than the client's own pings need. Those cannot simply be made
 * quicker: a pong waits behind whatever is being sent, so a large transfer would be cut off and begun again for ever.
 */
import type { Socket } from "node:net";
import type { NatsConnection } from "nats";
import type { Cancel } from "./ports.js";

export const TICK_MS = 250;
const PING_EVERY_MS = 500;
const PATIENCE_MS = 1250;
const ROUND_TRIPS = 3;
/** What a new connection across an ocean is sure to carry. */
const BYTES_PER_MS = 100;

export type Traffic = Pick<Socket, "bytesRead" | "bytesWritten">;

export interface WatchedConnection {
  /** The same object for as long as one connection lasts. Undefined while there is none. */
  traffic(): Traffic | undefined;
  ping(): Promise<void>;
  reconnect(): void;
}

/** Its time is a count of ticks, so that a pause of this process is not blamed on the connection. */
export class StallWatch {
  private now = 0;
  private traffic: Traffic | undefined;
  private roundTripMs = 0;
  private hasAnswered = false;
  private read = { bytes: 0, at: 0 };
  /** `bytes` were written between the ping before and this one. */
  private ping = { at: -Infinity, written: 0, bytes: 0, isOpen: false };

  constructor(private readonly connection: WatchedConnection) {}

  tick(): void {
    this.now += TICK_MS;
    const traffic = this.connection.traffic();
    if (traffic !== this.traffic) {
      [this.traffic, this.hasAnswered] = [traffic, false];
      this.ping = { at: -Infinity, written: 0, bytes: 0, isOpen: false };
    }
    if (!traffic) return;
    if (traffic.bytesRead !== this.read.bytes) this.read = { bytes: traffic.bytesRead, at: this.now };
    if (this.ping.isOpen) this.judge();
    else if (this.now - this.ping.at >= PING_EVERY_MS) this.sendPing(traffic);
  }

  private sendPing({ bytesWritten }: Traffic): void {
    const ping = { at: this.now, written: bytesWritten, bytes: bytesWritten - this.ping.written, isOpen: true };
    this.ping = ping;
    const answered = (): void => {
      [ping.isOpen, this.hasAnswered, this.roundTripMs] = [false, true, this.now - ping.at];
    };
    // It fails only with its connection.
    this.connection.ping().then(answered, () => {});
  }

  private judge(): void {
    const { ping, read } = this;
    const waitedMs = this.now - Math.max(ping.at, read.at);
    const patienceMs = Math.max(PATIENCE_MS, ROUND_TRIPS * this.roundTripMs);
    // The allowance for ordinary heartbeats is less than a tick, and must not cost one.
    if (waitedMs < patienceMs + Math.floor(ping.bytes / BYTES_PER_MS / TICK_MS) * TICK_MS) return;
    // The way may simply be longer than was thought.
    if (!this.hasAnswered) this.roundTripMs = waitedMs;
    this.connection.reconnect();
  }
}

/** The package does not document its socket, and only that shows a message that has partly arrived. */
export function socketOf(nats: NatsConnection): Socket | undefined {
  type Internals = { protocol: { connected: boolean; transport: { socket?: Socket } } };
  const { connected, transport } = (nats as unknown as Internals).protocol;
  return connected ? transport.socket : undefined;
}

/** Replaces a stalled connection within two seconds. */
export function watchForStalls(nats: NatsConnection): Cancel {
  const watch = new StallWatch({
    traffic: () => (nats.isClosed() ? undefined : socketOf(nats)),
    ping: () => nats.flush(),
    reconnect: () => void nats.reconnect().catch(() => {}),
  });
  const timer = setInterval(() => watch.tick(), TICK_MS).unref();
  return () => clearInterval(timer);
}
