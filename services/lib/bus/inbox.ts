import { createInbox, type ConnectionOptions, type Msg, type NatsConnection, type Subscription } from "nats";
import { failure, type Failure } from "../../../protocol/errors.js";

const NO_RESPONDERS = 503;

export function hasNoResponders({ data, headers }: Msg): boolean {
  return data.length === 0 && headers?.code === NO_RESPONDERS;
}

export interface PendingRequest {
  receive(reply: Msg, attempt: number): void;
  /** No reply can come any more. */
  finish(reason: Failure): void;
}

/**
 * One subscription for the replies to many requests. `nats.request` would forget an attempt that timed out, and with
 * it a late reply. It also captures a stack for every reply, which costs more than the rest of a request.
 */
export class Inbox<Request extends PendingRequest> {
  /** By id. Whoever adds a request also removes it. */
  readonly pending = new Map<number, Request>();
  /** Set once no reply can come any more. */
  failure: Failure | undefined;
  private lastId = 0;
  private readonly prefix: string;
  private readonly subscription: Subscription;

  constructor(private readonly nats: NatsConnection) {
    // `options` is not in the package's types. A user may be allowed to subscribe only under its `inboxPrefix`.
    const prefix = (this.prefix = `${createInbox((nats as { options?: ConnectionOptions }).options?.inboxPrefix)}.`);
    this.subscription = nats.subscribe(`${prefix}*`, {
      callback: (error, reply) => {
        if (error) return this.fail(failure("Forbidden", `this NATS user may not hear replies: ${error.message}`));
        const { subject } = reply;
        const dash = subject.indexOf("-", prefix.length);
        this.pending.get(Number(subject.slice(prefix.length, dash)))?.receive(reply, Number(subject.slice(dash + 1)));
      },
    });
    void nats.closed().then(() => this.fail(failure("Unavailable", "the NATS connection is closed")));
  }

  /** A new request's id, and the start of its reply subjects, each of which ends with an attempt's number. */
  next(): { id: number; replyPrefix: string } {
    const id = ++this.lastId;
    return { id, replyPrefix: `${this.prefix}${id}-` };
  }

  close(reason: Failure): void {
    this.fail(reason);
    if (!this.nats.isClosed()) this.subscription.unsubscribe();
  }

  private fail(reason: Failure): void {
    this.failure ??= reason;
    for (const request of this.pending.values()) request.finish(reason);
  }
}
