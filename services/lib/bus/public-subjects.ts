import type { Msg, NatsConnection, NatsError } from "nats";
import { PRIVATE_INBOXES, subjects } from "../../../protocol/subjects.js";

/** Whether a limited client is subscribed to the inbox. Never rejects. */
export type InboxLookup = (inbox: string) => Promise<boolean>;

export interface PublicSubscription {
  unsubscribe(): void;
  drain(): Promise<unknown>;
}

export interface PublicSubscriptionOptions {
  queue?: string;
  callback(error: NatsError | null, message: Msg): void;
}

const KNOWN_INBOXES_MAX = 10_000;
/** For each subject, so that callers who cannot hear hold up nobody in another namespace. */
const UNCHECKED_MAX = 4096;
const LOOKUPS_MAX = 64;

/**
 * The subjects that matchmakers publish to. NATS lets a client name any reply subject, so a limited client's request
 * is passed on only if that is a private inbox to which it has subscribed. Otherwise its answer would be lost, with
 * the server that it grants, or be published to one of the servers' own subjects.
 */
export class PublicSubjects {
  /** A client's reply subjects differ only in their last token, so each connection is looked up once. */
  private readonly heard = new Set<string>();

  /** Without `isSubscribed`, NATS has its own accounts, and so no limited clients. */
  constructor(
    readonly nats: NatsConnection,
    private readonly isSubscribed?: InboxLookup,
  ) {}

  subscribe(subject: string, options: PublicSubscriptionOptions): PublicSubscription {
    const { nats, isSubscribed } = this;
    const direct = nats.subscribe(subject, options);
    if (!isSubscribed) return direct;
    const unchecked = new Map<string, { lookups: Map<string, Promise<boolean>>; count: number }>();

    const passOnIfHeard = async (message: Msg, reply: string, inbox: string): Promise<void> => {
      const waiting = unchecked.get(message.subject) ?? { lookups: new Map<string, Promise<boolean>>(), count: 0 };
      const { lookups } = waiting;
      // Nothing was done, and the caller will ask again.
      if (waiting.count >= UNCHECKED_MAX || (lookups.size >= LOOKUPS_MAX && !lookups.has(inbox))) return;
      unchecked.set(message.subject, waiting);
      waiting.count++;
      const lookup = lookups.get(inbox) ?? isSubscribed(reply);
      lookups.set(inbox, lookup);
      const isHeard = await lookup;
      lookups.delete(inbox);
      if (--waiting.count === 0) unchecked.delete(message.subject);
      if (!isHeard) return;
      if (this.heard.size >= KNOWN_INBOXES_MAX) this.heard.clear();
      this.heard.add(inbox);
      options.callback(null, message);
    };

    const limited = nats.subscribe(subjects.fromLimitedClient(subject), {
      queue: options.queue,
      callback: (error, message) => {
        if (error) return options.callback(error, message);
        const { reply } = message;
        if (!reply?.startsWith(`${PRIVATE_INBOXES}.`)) return;
        const inbox = reply.slice(0, reply.lastIndexOf("."));
        if (this.heard.has(inbox)) options.callback(null, message);
        else void passOnIfHeard(message, reply, inbox);
      },
    });
    return {
      unsubscribe: () => [direct, limited].forEach((each) => each.unsubscribe()),
      drain: () => Promise.all([direct.drain(), limited.drain()]),
    };
  }
}
