import {
  AckPolicy,
  createInbox,
  DeliverPolicy,
  Empty,
  type JetStreamManager,
  type Msg,
  type NatsConnection,
  type Subscription,
} from "nats";
import { backOffMs } from "../../../protocol/back-off.js";
import type { Cancel } from "../bus/index.js";
import { STREAM } from "./stream.js";

export interface StreamMessage {
  subject: string;
  sequence: number;
  data: Uint8Array;
}

interface Start {
  /** By default the journal. */
  stream?: string;
  subject: string;
  from: number;
  headersOnly?: boolean;
}

const HEARTBEAT_MS = 500;
const SILENCE_MS_MAX = 2000;
const BACK_OFF = { firstMs: 50, maxMs: 200 };
const STALL_MS = 10_000;

/**
 * Delivers the stream's messages from a sequence on, in order and once each, until cancelled.
 *
 * The client library's ordered consumer takes half a minute and more to notice that its server has died, and reads
 * wait for this reader, so it is replaced here after two seconds of silence.
 */
export function readStream(
  nats: NatsConnection,
  { stream = STREAM, subject, from, headersOnly }: Start,
  each: (message: StreamMessage) => void,
): Cancel {
  let next = Math.max(1, from);
  let stopped = false;
  let failures = 0;
  let subscription: Subscription | undefined;
  let silence: NodeJS.Timeout | undefined;
  let removeConsumer = (): void => {};

  function close(): void {
    clearTimeout(silence);
    subscription?.unsubscribe();
    subscription = undefined;
    removeConsumer();
    removeConsumer = (): void => {};
  }

  function open(): void {
    close();
    if (stopped || nats.isClosed()) return;
    const inbox = createInbox();
    let delivered = 0;
    let heardAt = performance.now();
    const current = nats.subscribe(inbox, { callback: (error, message) => (error ? undefined : receive(message)) });
    subscription = current;
    watchSilence();

    function watchSilence(): void {
      // Judged after the next read of the socket, where a busy process may have messages waiting.
      silence = setTimeout(
        () => setImmediate(judgeSilence),
        Math.min(heardAt - performance.now(), 0) + SILENCE_MS_MAX,
      ).unref();
    }

    function judgeSilence(): void {
      if (subscription !== current) return;
      if (performance.now() - heardAt >= SILENCE_MS_MAX) open();
      else watchSilence();
    }

    function receive(message: Msg): void {
      if (subscription !== current) return;
      heardAt = performance.now();
      failures = 0;
      if (message.subject === inbox) return answerControl(message);
      const [sequence, count] = positionOf(message.reply ?? "");
      if (count !== ++delivered) return open();
      next = sequence + 1;
      each({ subject: message.subject, sequence, data: message.data });
    }

    function answerControl(message: Msg): void {
      const flowControl = message.reply || message.headers?.get("Nats-Consumer-Stalled");
      if (flowControl) nats.publish(flowControl, Empty);
      const sent = message.headers?.get("Nats-Last-Consumer");
      if (sent && Number(sent) !== delivered) open();
    }

    async function subscribeConsumer(manager: JetStreamManager): Promise<void> {
      const { name } = await manager.consumers.add(stream, {
        deliver_subject: inbox,
        filter_subject: subject,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: next,
        ack_policy: AckPolicy.None,
        max_deliver: 1,
        headers_only: headersOnly,
        flow_control: true,
        idle_heartbeat: HEARTBEAT_MS * 1e6,
        inactive_threshold: 10 * 1e9,
        mem_storage: true,
        num_replicas: 1,
      });
      // If this fails, the consumer goes by itself once it has been idle.
      const remove = (): void => void manager.consumers.delete(stream, name).catch(() => {});
      if (subscription === current) removeConsumer = remove;
      else remove();
    }

    nats
      .jetstreamManager({ checkAPI: false, timeout: 1000 })
      .then(subscribeConsumer)
      .catch(() => {
        if (subscription !== current || delivered > 0) return;
        close();
        silence = setTimeout(open, backOffMs(BACK_OFF, failures++)).unref();
      });
  }

  open();
  return () => {
    stopped = true;
    close();
  };
}

/** Resolves once the messages up to `to` are delivered, of which there must be one there or later. */
export function readRange(
  nats: NatsConnection,
  { subject, from, headersOnly, to, stallMs = STALL_MS }: Start & { to: number; stallMs?: number },
  each: (message: StreamMessage) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const finish = (error?: unknown): void => {
      clearTimeout(stalled);
      stop();
      if (error === undefined) resolve();
      else reject(error);
    };
    const stalled = setTimeout(() => finish(new Error(`reading ${subject} stalled`)), stallMs);
    const stop = readStream(nats, { subject, from, headersOnly }, (message) => {
      stalled.refresh();
      try {
        if (message.sequence <= to) each(message);
        if (message.sequence >= to) finish();
      } catch (error) {
        finish(error);
      }
    });
  });
}

/** A delivery's reply subject ends with the stream sequence, the delivery count, a time, and the number pending. */
function positionOf(reply: string): [sequence: number, count: number] {
  const tokens = reply.split(".");
  // The longer form starts with a domain and an account hash.
  const at = tokens.length === 9 ? 5 : 7;
  return [Number(tokens[at]), Number(tokens[at + 1])];
}
