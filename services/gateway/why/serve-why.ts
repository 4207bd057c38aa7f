import type { Address } from "../../../protocol/addresses.js";
import { isFailure } from "../../../protocol/errors.js";
import type { Inspection } from "../../../protocol/messages/index.js";
import { explain, type ExplainedKind, type Facts, type Remains } from "../../../protocol/why/index.js";
import { findRecord, type Call } from "../api/call.js";
import { notFound } from "../api/errors.js";
import { sendJson } from "../http/messages.js";
import type { ReadModel } from "../read-model/read-model.js";

/** The question is often asked while something is down, so an answer does not wait long for any one witness. */
const WITNESS_MS = 2000;

export async function serveWhy(call: Call): Promise<void> {
  const { context, kind, namespace, name } = call;
  const address = { kind: kind.kind as ExplainedKind, namespace, name };
  const isGoneServer = kind.kind === "GameServer" && !findRecord(call);
  const remains = isGoneServer ? await findRemains(call, address) : undefined;
  const explanation = explain(address, factsOf(context.model), remains);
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

/** A shard remembers for a short while how a server ended; the server's last event says which shard. */
async function findRemains({ context }: Call, address: Address): Promise<Remains | undefined> {
  const actor = context.model.eventsAbout(address).at(-1)?.event.about;
  if (!actor) return undefined;
  const reply = await context.actors.ask<Inspection>(actor, { type: "actor.inspect" }, { timeoutMs: WITNESS_MS });
  return isFailure(reply) ? undefined : (reply.context as Remains);
}
