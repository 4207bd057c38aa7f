import { Events, type Msg, type NatsConnection } from "nats";
import { backOffMs } from "../../protocol/back-off.js";
import { decode, encode } from "../../protocol/codec.js";
import { failure, isFailure, messageOf, type Failure } from "../../protocol/errors.js";
import { hasNoResponders, Inbox, pause, type Clock, type PendingRequest } from "../lib/bus/index.js";
import { inboxPrefixesOf } from "./inboxes.js";
import { MatchError } from "./types.js";

const ATTEMPT_MS = 3000;
const BACK_OFF = { firstMs: 20, maxMs: 1000 };
const CLOSED = failure("Unavailable", "the client is closed");
const NOBODY_LISTENS = failure(
  "Unavailable",
  "no gateway listens for requests about matches: check that one runs, and that NATS' accounts are from this " +
    "release's `stadion init --renew`",
);

export interface AskOptions {
  /** How long to go on retrying. */
  timeoutMs: number;
  /** How long the request itself asks the gateway to wait. */
  waitMs?: number;
  signal?: AbortSignal;
}

/** Sends requests about matches until a gateway answers. Each must be harmless to repeat. */
export class MatchRequests {
  private inbox: Inbox<PendingRequest & { subject: string }> | undefined;
  wasClosed = false;

  constructor(
    private readonly nats: NatsConnection,
    private readonly clock: Clock,
  ) {}

  get isClosed(): boolean {
    return this.wasClosed || this.nats.isClosed();
  }

  /** Rejects with a `MatchError`, or with the signal's reason. */
  async ask<Reply>(subject: string, body: object, options: AskOptions): Promise<Reply> {
    const { clock } = this;
    const giveUpAt = clock.now() + options.timeoutMs;
    for (let attempt = 0; ; attempt++) {
      options.signal?.throwIfAborted();
      const reply = await this.send(subject, encode(body), options, attempt);
      options.signal?.throwIfAborted();
      if (!isFailure(reply)) return reply as Reply;
      const { code, message } = reply.error;
      const mayPass = (code === "Busy" || code === "Unavailable") && !this.isClosed;
      if (!mayPass || clock.now() >= giveUpAt) throw new MatchError(code, message);
      await pause(clock, backOffMs(BACK_OFF, attempt));
    }
  }

  close(): void {
    this.wasClosed = true;
    this.inbox?.close(CLOSED);
  }

  private send(
    subject: string,
    data: Uint8Array,
    { waitMs = 0, signal }: AskOptions,
    attempt: number,
  ): Promise<unknown> {
    if (this.isClosed) return Promise.resolve(CLOSED);
    const inbox = (this.inbox ??= this.listen());
    if (inbox.failure) return Promise.resolve(inbox.failure);
    return new Promise((resolve) => {
      const id = inbox.nextId();
      const finish = (answer: unknown): void => {
        cancelTimer();
        signal?.removeEventListener("abort", giveUp);
        inbox.pending.delete(id);
        resolve(answer);
      };
      const giveUp = (): void => finish(failure("Unavailable", "no gateway answered in time"));
      // Later attempts wait longer, so that a slow answer is heard at last.
      const cancelTimer = this.clock.after(waitMs + ATTEMPT_MS * Math.min(1 + attempt, 4), giveUp);
      signal?.addEventListener("abort", giveUp);
      inbox.pending.set(id, { subject, finish, resend: giveUp, receive: (reply) => finish(answerIn(reply)) });
      try {
        this.nats.publish(subject, data, { reply: inbox.replySubject(id, 1) });
      } catch (error) {
        finish(failure("Unavailable", messageOf(error)));
      }
    });
  }

  private listen(): NonNullable<MatchRequests["inbox"]> {
    const inbox = new Inbox<PendingRequest & { subject: string }>(this.nats, inboxPrefixesOf(this.nats));
    void (async () => {
      for await (const { type, permissionContext } of this.nats.status()) {
        if (inbox.failure) return;
        if (type === Events.Reconnect) inbox.noteReconnection();
        for (const request of [...inbox.pending.values()]) {
          // What was on its way over the old connection is lost.
          if (type === Events.Reconnect) request.resend?.();
          else if (permissionContext?.subject === request.subject) request.finish(forbidden(request.subject));
        }
      }
    })();
    return inbox;
  }
}

function forbidden(subject: string): Failure {
  const remedy = "use a credential with the role matchmaker for this namespace";
  return failure("Forbidden", `this NATS user may not publish to ${subject}: ${remedy}`);
}

function answerIn(reply: Msg): unknown {
  if (hasNoResponders(reply)) return NOBODY_LISTENS;
  try {
    return decode(reply.data);
  } catch {
    return failure("Internal", "the reply is not Stadion's: check what else answers on this subject");
  }
}
