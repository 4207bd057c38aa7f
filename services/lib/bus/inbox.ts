import { createInbox, type ConnectionOptions, type Msg, type NatsConnection, type Subscription } from "nats";
import { failure, type Failure } from "../../../protocol/errors.js";

const NO_RESPONDERS = 503;

export function hasNoResponders({ data, headers }: Msg): boolean {
  return data.length === 0 && headers?.code === NO_RESPONDERS;
}

export interface PendingRequest {
  receive(reply: Msg, attempt: number): void;
  /** The inbox has moved, so the replies to earlier attempts will not come. */
  resend?(): void;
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
  private prefix = "";
  private subscription: Subscription;
  /** The prefixes to try if NATS refuses the present one. */
  private untried: (string | undefined)[] = [];

  /** It listens under the first of `prefixes` that NATS allows. By default there is one: the connection's. */
  constructor(
    private readonly nats: NatsConnection,
    // `options` is not in the package's types.
    private readonly prefixes = [(nats as { options?: ConnectionOptions }).options?.inboxPrefix],
  ) {
    this.subscription = this.listen(prefixes);
    void nats.closed().then(() => this.fail(failure("Unavailable", "the NATS connection is closed")));
  }

  nextId(): number {
    return ++this.lastId;
  }

  replySubject(id: number, attempt: number): string {
    return `${this.prefix}${id}-${attempt}`;
  }

  /** NATS decides anew on each connection, so a prefix that it has refused may now be the only one. */
  noteReconnection(): void {
    this.untried = this.prefixes;
  }

  private listen([first, ...others]: (string | undefined)[]): Subscription {
    this.untried = others;
    const prefix = (this.prefix = `${createInbox(first)}.`);
    return this.nats.subscribe(`${prefix}*`, {
      callback: (error, reply) => {
        if (error) return this.refused(error);
        const { subject } = reply;
        const dash = subject.indexOf("-", prefix.length);
        this.pending.get(Number(subject.slice(prefix.length, dash)))?.receive(reply, Number(subject.slice(dash + 1)));
      },
    });
  }

  private refused({ message }: Error): void {
    if (this.untried.length === 0 || this.failure)
      return this.fail(failure("Forbidden", `this NATS user may not hear replies: ${message}`));
    this.subscription = this.listen(this.untried);
    for (const request of this.pending.values()) request.resend?.();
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
