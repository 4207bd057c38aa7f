import { text } from "node:stream/consumers";
import type { Address } from "../../../protocol/addresses.js";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import type { Inspection } from "../../../protocol/messages/index.js";
import { explain, type ExplainedKind, type Facts, type Traces } from "../../../actors/explain/index.js";
import { findRecord, type Call } from "../api/call.js";
import { notFound } from "../api/errors.js";
import { readServerLogs } from "../api/server-logs.js";
import { sendJson } from "../http/messages.js";
import type { ReadModel } from "../read-model/read-model.js";

/** The question is often asked while something is down, so the shard and the hosts get only this long. */
const ANSWER_MS = 2000;
const LOG_END_BYTES = 2048;

export async function serveWhy(call: Call): Promise<void> {
  const { context, kind, namespace, name } = call;
  const address = { kind: kind.kind as ExplainedKind, namespace, name };
  const isGoneServer = kind.kind === "GameServer" && !findRecord(call);
  const [record, log] = isGoneServer ? await Promise.all([askForLastRecord(call, address), readLogEnd(call)]) : [];
  const explanation = explain(address, factsOf(context.model), { record, log });
  if (!explanation) throw notFound(kind, name);
  sendJson(call.response, 200, explanation);
}

function factsOf(model: ReadModel): Facts {
  return {
    now: Date.now(),
    get: (kind, namespace, name) => model.get(kind, namespace, name),
    list: (kind, namespace) => model.list(kind, namespace),
    eventsAbout: (address) => model.eventsAbout(address).map(({ event }) => event),
  };
}

/** The server's last event says which shard it was in. */
async function askForLastRecord({ context }: Call, address: Address): Promise<Traces["record"]> {
  const actor = context.model.eventsAbout(address).at(-1)?.event.about;
  if (!actor) return undefined;
  const reply = await context.actors.ask<Inspection>(actor, { type: "actor.inspect" }, { timeoutMs: ANSWER_MS });
  return isFailure(reply) ? undefined : (reply.context as Traces["record"]);
}

async function readLogEnd({ context, namespace, name }: Call): Promise<Traces["log"]> {
  const hosts = [...context.model.list("Host")].filter(({ state }) => state === "Ready").map((host) => host.name);
  try {
    const log = await text(await readServerLogs(context.nats, { hosts, namespace, name, tailBytes: LOG_END_BYTES }));
    const lines = log.trimEnd().split("\n");
    const ending = lines.at(-1)?.startsWith(LOG_ENDING_PREFIX)
      ? lines.pop()?.slice(LOG_ENDING_PREFIX.length)
      : undefined;
    return { lastLines: lines.join("\n"), ending };
  } catch (error) {
    if (error instanceof StadionError) return undefined;
    throw error;
  }
}
