import type { NatsConnection } from "nats";
import type { Address } from "../../../protocol/addresses.js";
import { backOffMs } from "../../../protocol/back-off.js";
import { decode, encode } from "../../../protocol/codec.js";
import { failure, messageOf, type Failure } from "../../../protocol/errors.js";
import { MESSAGE_VERSION, type Envelope, type Message } from "../../../protocol/messages/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { pause, systemClock } from "./ports.js";

export interface AskOptions {
  /** How long to go on in all. The default outlasts a failover and a NATS election. */
  timeoutMs?: number;
  /** How long to wait for each answer before sending again. */
  attemptMs?: number;
  signal?: AbortSignal;
}

export interface ActorClient {
  /**
   * Sends until somebody answers, so the message must be harmless to repeat. Never throws: with no answer in time
   * the result is the failure `Unavailable`. `Busy` is passed on, not retried.
   */
  ask<Reply>(to: Address, message: Message, options?: AskOptions): Promise<Reply | Failure>;
}

const BACK_OFF = { firstMs: 5, maxMs: 100 };

export function createActorClient(
  nats: NatsConnection,
  shardCount: number,
  from = "gateway",
  clock = systemClock,
): ActorClient {
  return {
    async ask<Reply>(to: Address, message: Message, options: AskOptions = {}): Promise<Reply | Failure> {
      const { timeoutMs = 15_000, attemptMs = 1000, signal } = options;
      const subject = subjects.actor(to, shardCount);
      const payload = encode({ v: MESSAGE_VERSION, to, from, message } satisfies Envelope);
      const giveUpAt = clock.now() + timeoutMs;
      for (let attempt = 0; ; attempt++) {
        try {
          const timeout = Math.max(1, Math.min(attemptMs, giveUpAt - clock.now()));
          return decode((await nats.request(subject, payload, { timeout })).data) as Reply | Failure;
        } catch (error) {
          const retryMs = backOffMs(BACK_OFF, attempt);
          if (clock.now() + retryMs >= giveUpAt || signal?.aborted || nats.isClosed()) {
            return failure(
              "Unavailable",
              `no supervisor answered for ${to.kind} "${to.name}" (${messageOf(error)}): ` +
                "check `stadion get shards` and NATS' health, then try again",
            );
          }
          await pause(clock, retryMs);
        }
      }
    },
  };
}
