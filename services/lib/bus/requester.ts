import { createInbox, type ConnectionOptions, type Msg, type MsgHdrs, type NatsConnection } from "nats";

const NO_RESPONDERS = 503;

/** A subject under which this connection may hear replies. */
export function inboxOf(nats: NatsConnection): string {
  return createInbox((nats as { options?: ConnectionOptions }).options?.inboxPrefix);
}

export function hasNoResponders({ data, headers }: Msg): boolean {
  return data.length === 0 && headers?.code === NO_RESPONDERS;
}

export type Requester = (subject: string, data: Uint8Array, headers: MsgHdrs) => Promise<Msg>;

/** `nats.request` without the stack that it captures for every reply, for requests that an allocation waits for. */
export function createRequester(nats: NatsConnection, timeoutMs: number): Requester {
  const inbox = `${inboxOf(nats)}.`;
  const waiting = new Map<string, (reply: Msg | Error) => void>();
  let lastId = 0;

  function failAll(error: Error): void {
    for (const settle of waiting.values()) settle(error);
  }

  nats.subscribe(`${inbox}*`, {
    callback: (error, reply) => (error ? failAll(error) : waiting.get(reply.subject)?.(reply)),
  });
  void nats.closed().then(() => failAll(new Error("the NATS connection is closed")));

  return (subject, data, headers) =>
    new Promise((resolve, reject) => {
      const replyTo = inbox + ++lastId;
      nats.publish(subject, data, { reply: replyTo, headers });
      const timer = setTimeout(() => settle(new Error(`no answer came in ${timeoutMs / 1000} s`)), timeoutMs);
      const settle = (reply: Msg | Error): void => {
        clearTimeout(timer);
        waiting.delete(replyTo);
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      };
      waiting.set(replyTo, settle);
    });
}
