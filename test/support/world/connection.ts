import type { NatsConnection } from "nats";
import type { BusMessage } from "../../../services/lib/bus/index.js";
import type { Process } from "./clock.js";
import type { Network } from "./network.js";

const NO_RESPONDERS = { code: 503 };
const NEVER = new Promise<never>(() => {});

/** As much of a NATS connection as the senders of requests use, on the simulated network. It never closes. */
export function connectionOf(process: Process, network: Network): NatsConnection {
  const listeners = new Map<string, (message: object) => void>();
  let requests = 0;

  function publish(subject: string, data: Uint8Array, { reply }: { reply?: string } = {}): void {
    if (network.publish(process, { subject, data, reply }) || !reply) return;
    const status = { subject: reply, data: new Uint8Array(), headers: NO_RESPONDERS };
    process.after(1, () => (listeners.get(reply) ?? listeners.get(reply.replace(/[^.]+$/, "*")))?.(status));
  }

  function subscribe(subject: string, options: { queue?: string; callback(error: null, message: any): void }) {
    const hear = (message: object): void => options.callback(null, message);
    const receive = (message: BusMessage): void =>
      hear({ ...message, respond: (data: Uint8Array) => publish(message.reply!, data) });
    const cancel = network.subscribe(process, subject, receive, options.queue);
    listeners.set(subject, hear);
    return {
      unsubscribe(): void {
        listeners.delete(subject);
        cancel();
      },
    };
  }

  function request(subject: string, data: Uint8Array, { timeout }: { timeout: number }): Promise<BusMessage> {
    const reply = `_INBOX.${process.name}.${process.now()}.${++requests}`;
    return new Promise((resolve, reject) => {
      const settle = (message?: BusMessage & { headers?: object }): void => {
        cancelTimer();
        subscription.unsubscribe();
        if (message && !message.headers) resolve(message);
        else reject(new Error(message ? "503" : "TIMEOUT"));
      };
      const cancelTimer = process.after(timeout, settle);
      const subscription = subscribe(reply, { callback: (_error, message) => settle(message) });
      publish(subject, data, { reply });
    });
  }

  return {
    publish,
    subscribe,
    request,
    isClosed: () => false,
    isDraining: () => false,
    closed: () => NEVER,
    status: () => ({ [Symbol.asyncIterator]: () => ({ next: () => NEVER }) }),
  } as unknown as NatsConnection;
}
