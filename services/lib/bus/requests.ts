import type { NatsConnection } from "nats";
import { decode, encode } from "../../../protocol/codec.js";
import { failure, failureOf, type Failure } from "../../../protocol/errors.js";
import type { Cancel } from "./ports.js";

const ANSWER_WAIT_MS = 5000;

/** Asks once, and never throws. `whom` names the other end in the failure. */
export async function ask<Reply>(
  nats: NatsConnection,
  subject: string,
  request: object,
  whom: string,
): Promise<Reply | Failure> {
  try {
    return decode((await nats.request(subject, encode(request), { timeout: ANSWER_WAIT_MS })).data) as Reply | Failure;
  } catch {
    return failure("Unavailable", `${whom} did not answer`);
  }
}

/** Answers each request with what `handle` returns, or with what it throws as a `Failure`. */
export function answer(
  nats: NatsConnection,
  subject: string,
  handle: (request: unknown, subject: string) => object | Promise<object>,
  queue?: string,
): Cancel {
  const subscription = nats.subscribe(subject, {
    queue,
    callback(error, message) {
      if (error) return;
      (async () => handle(decode(message.data), message.subject))()
        .catch(failureOf)
        .then((reply) => message.respond(encode(reply)))
        // The connection has closed, and the caller will ask again.
        .catch(() => {});
    },
  });
  return () => subscription.unsubscribe();
}
