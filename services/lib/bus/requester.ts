import type { Msg, MsgHdrs, NatsConnection } from "nats";
import { Inbox } from "./inbox.js";

export type Requester = (subject: string, data: Uint8Array, headers: MsgHdrs) => Promise<Msg>;

/** A faster `nats.request`, for requests that an allocation waits for. */
export function createRequester(nats: NatsConnection, timeoutMs: number): Requester {
  const inbox = new Inbox(nats);
  return (subject, data, headers) =>
    new Promise((resolve, reject) => {
      const id = inbox.nextId();
      nats.publish(subject, data, { reply: inbox.replySubject(id, 1), headers });
      const timer = setTimeout(() => settle(new Error(`no answer came in ${timeoutMs / 1000} s`)), timeoutMs);
      const settle = (reply: Msg | Error): void => {
        clearTimeout(timer);
        inbox.pending.delete(id);
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      };
      inbox.pending.set(id, { receive: settle, finish: ({ error }) => settle(new Error(error.message)) });
    });
}
