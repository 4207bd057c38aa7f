import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { poolAddress, type Address } from "../../../protocol/addresses.js";
import { decode } from "../../../protocol/codec.js";
import { isFailure } from "../../../protocol/errors.js";
import { TAP_MS, type ActorTap, type Inspection, type Transition } from "../../../protocol/messages/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsBus } from "../../lib/bus/index.js";
import { sendJson } from "../http/messages.js";
import { addressOf, choiceOf, findRecord, flagOf, type Call } from "./call.js";
import { notFound, refusedByActor } from "./errors.js";
import { openStream, type OpenStream } from "./streaming.js";

/** Short, because a shard that has moved knows of no tap until it is renewed. */
const RENEW_MS = TAP_MS / 5;
const UNREAD_BYTES_MAX = 1024 * 1024;

function actorOf(call: Call): Address {
  const { kind, namespace, name, query, context } = call;
  if (kind.kind === "Shard") {
    if (!context.model.store.shards.table.get("", name)) throw notFound(kind, name);
    return { kind: "Shard", namespace, name };
  }
  if (kind.kind === "Fleet" && choiceOf(query, "actor", ["fleet", "pool"]) === "pool")
    return poolAddress(namespace, name);
  const address = { kind: kind.kind, namespace, name } as Address;
  // A shard remembers for a while how an actor ended, and its last event says which pool it was in.
  return addressOf(findRecord(call) ?? context.model.eventsAbout(address).at(-1)?.event.about ?? address);
}

async function inspect(call: Call, actor: Address): Promise<Inspection> {
  const reply = await call.context.actors.ask<Inspection>(actor, { type: "actor.inspect" });
  if (isFailure(reply)) throw refusedByActor(call.kind, call.name, reply);
  return withoutSecrets(reply);
}

async function followActor(call: Call, actor: Address): Promise<void> {
  const { context, response } = call;
  const tap: ActorTap = { type: "actor.tap", id: randomUUID(), members: flagOf(call.query, "members") };
  let stream: OpenStream | undefined = undefined;
  const early: Transition[] = [];
  const send = (lines: object[]): void => {
    if (response.writableLength > UNREAD_BYTES_MAX) response.destroy();
    else if (stream?.isOpen()) response.write(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  };
  const unsubscribe = natsBus(context.nats, context.log).subscribe(subjects.trace(tap.id), ({ data }) => {
    const transitions = withoutSecrets(decode(data) as Transition[]);
    if (stream) send(transitions);
    else early.push(...transitions);
  });
  try {
    // The tap comes first, so that nothing falls between the inspection and the first transition.
    await context.actors.ask(actor, tap);
    const inspection = await inspect(call, actor);
    stream = openStream(call, "application/json");
    const { signal } = stream;
    const lastKnownAt = inspection.history.at(-1)?.at ?? 0;
    send([inspection, ...early.filter(({ at }) => at > lastKnownAt)]);
    while (await sleep(RENEW_MS, true, { signal }).catch(() => false)) await context.actors.ask(actor, tap, { signal });
    response.end();
  } finally {
    unsubscribe();
  }
}

export async function serveInspect(call: Call): Promise<void> {
  const actor = actorOf(call);
  if (flagOf(call.query, "watch")) await followActor(call, actor);
  else sendJson(call.response, 200, await inspect(call, actor));
}
