import { setTimeout as sleep } from "node:timers/promises";
import type { Msg } from "nats";
import { decode, encode, encodingOf } from "../../../protocol/codec.js";
import { failureOf, messageOf, StadionError } from "../../../protocol/errors.js";
import { endedRequestSchema, matchRequestSchema } from "../../../protocol/messages/index.js";
import { dnsLabelError, getOwn, shown } from "../../../protocol/resources/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { endMatch, ON_NATS } from "./end.js";
import { parseRequest } from "./requests.js";

const QUEUE_GROUP = "gateways";
const BODY_BYTES_MAX = 4096;
const STOP_MS_MAX = 1000;
/** In each namespace, so that one's flood leaves the others room. */
const IN_HAND_MAX = 512;

type Verb = (context: GatewayContext, namespace: string, body: unknown) => Promise<object>;

/** By the subject's last token. */
const VERBS: Record<string, Verb> = {
  async get({ model, history }, namespace, body) {
    const { name } = parseRequest(matchRequestSchema, body);
    await model.sync();
    return history.matches.require(namespace, name);
  },
  async end(context, namespace, body) {
    const { name } = parseRequest(matchRequestSchema, body);
    await context.model.sync();
    return endMatch(context, namespace, name, ON_NATS);
  },
  ended: ({ history }, namespace, body) => history.ended.read(namespace, parseRequest(endedRequestSchema, body)),
};

function bodyOf({ data }: Msg): unknown {
  if (data.length > BODY_BYTES_MAX)
    throw new StadionError("Invalid", `the body has ${data.length} bytes: send at most ${BODY_BYTES_MAX}`);
  try {
    return decode(data, encodingOf(data));
  } catch (error) {
    const why = messageOf(error).slice(0, 200);
    throw new StadionError(
      "Invalid",
      `the body cannot be read (${why}): send one object, as JSON or plain MessagePack`,
    );
  }
}

/** Answers what matchmakers ask about matches. NATS has already decided who may ask, and in which namespace. */
export function startMatchRequests(context: GatewayContext): GatewayModule {
  const { nats, log, options } = context;
  const inHand = new Map<string, number>();
  const answering = new Set<Promise<void>>();

  async function replyTo(message: Msg): Promise<object> {
    const [namespace = "", verbName = ""] = message.subject.split(".").slice(-2);
    const [problem, verb] = [dnsLabelError(namespace), getOwn(VERBS, verbName)];
    if (problem) throw new StadionError("Invalid", `the namespace ${shown(namespace)} ${problem}`);
    if (!verb) {
      const known = Object.keys(VERBS).join(", ");
      throw new StadionError("Invalid", `the subject ends with ${shown(verbName)}: use one of ${known}`);
    }
    const count = inHand.get(namespace) ?? 0;
    if (count >= IN_HAND_MAX)
      throw new StadionError(
        "Busy",
        `${IN_HAND_MAX} requests about this namespace's matches are in hand; retry shortly`,
      );
    inHand.set(namespace, count + 1);
    try {
      return withoutSecrets(await verb(context, namespace, bodyOf(message)));
    } finally {
      const left = (inHand.get(namespace) ?? 1) - 1;
      if (left === 0) inHand.delete(namespace);
      else inHand.set(namespace, left);
    }
  }

  async function answer(message: Msg): Promise<void> {
    const reply = await replyTo(message).catch((error: unknown) => {
      if (!(error instanceof StadionError)) log.error({ err: error }, "could not answer a request about matches");
      return failureOf(error);
    });
    try {
      if (!nats.isClosed()) message.respond(encode(reply, encodingOf(message.data)));
    } catch (error) {
      log.warn({ err: error }, "could not send an answer about matches");
    }
  }

  const subscription = (options.publicSubjects ?? nats).subscribe(subjects.matches("*", "*"), {
    queue: QUEUE_GROUP,
    callback(error: Error | null, message: Msg) {
      if (error) return log.error({ err: error }, "cannot hear requests about matches");
      if (!message.reply) return;
      const answered: Promise<void> = answer(message).finally(() => answering.delete(answered));
      answering.add(answered);
    },
  });

  return {
    // Callers that wait are answered at once, and ask another gateway.
    async stop() {
      if (!nats.isClosed()) subscription.unsubscribe();
      await Promise.race([Promise.all(answering), sleep(STOP_MS_MAX, undefined, { ref: false })]);
    },
  };
}
