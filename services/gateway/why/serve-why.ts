import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { keyOf, shardOf, type Address } from "../../../protocol/addresses.js";
import { isFailure, StadionError } from "../../../protocol/errors.js";
import type { Explanation } from "../../../protocol/explanation.js";
import type { SpoolStatus } from "../../../protocol/messages/host-files.js";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import type { Inspection, Overload } from "../../../protocol/messages/index.js";
import { findKind } from "../../../protocol/resources/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import {
  actorsBehind,
  explain,
  explainMatch,
  type ExplainedKind,
  type Facts,
  type Outage,
  type Traces,
} from "../../../actors/explain/index.js";
import { withSpool } from "../../../actors/explain/spool.js";
import { findRecord, type Call } from "../api/call.js";
import { notFound } from "../api/errors.js";
import { logSecretsOf } from "../api/log-filter.js";
import { readServerLogs } from "../api/server-logs.js";
import { askHost } from "../files/host-channel.js";
import { sendJson } from "../http/messages.js";
import type { GatewayContext } from "../context.js";

/** The question is often asked while something is down, so the shard and the hosts get only this long. */
const ANSWER_MS = 2000;
const LOG_END_BYTES = 2048;

export async function serveWhy(call: Call): Promise<void> {
  const explanation = await (call.kind.kind === "Match" ? explanationOfMatch(call) : explanationOf(call));
  if (!explanation) throw notFound(call.kind, call.name);
  sendJson(call.response, 200, withoutSecrets(explanation));
}

async function explanationOfMatch(call: Call): Promise<Explanation> {
  const match = await call.context.history.matches.require(call.namespace, call.name);
  const { outcome, gameServerName: name } = match.status;
  const server = { ...call, kind: findKind("GameServer"), name };
  // A server that has gone since would be explained by its log, which a matchmaker may not read.
  const ofServer = outcome === "Running" && findRecord(server) ? await explanationOf(server) : undefined;
  return explainMatch(match, Date.now(), ofServer);
}

async function explanationOf(call: Call): Promise<Explanation | undefined> {
  const { context, kind, namespace, name } = call;
  const address = { kind: kind.kind as ExplainedKind, namespace, name };
  const spool = kind.kind === "Host" ? askAboutSpool(context, name) : undefined;
  const isGoneServer = kind.kind === "GameServer" && !findRecord(call);
  const [record, log] = isGoneServer ? await Promise.all([askForLastRecord(call, address), readLogEnd(call)]) : [];
  const problems = new Map(
    await Promise.all(actorsBehind(address, context.model).map((actor) => probe(context, actor))),
  );
  const explanation = explain(address, { ...factsOf(context, problems), cluster: context.health() }, { record, log });
  if (!explanation) return undefined;
  const status = await spool;
  return status ? { ...explanation, causes: withSpool(explanation.causes, status) } : explanation;
}

/** From the read model alone, so that it can be asked often. It asks no actor and no host. */
export function explainFromModel(context: GatewayContext, address: Address<ExplainedKind>): Explanation | undefined {
  return explain(address, factsOf(context, new Map()), {});
}

/** A host that does not answer has other causes to show. */
async function askAboutSpool({ nats, model }: GatewayContext, host: string): Promise<SpoolStatus | undefined> {
  if (!model.get("Host", "", host)) return undefined;
  const asked = askHost<SpoolStatus>(nats, host, { type: "status" }).catch(() => undefined);
  return Promise.race([asked, sleep(ANSWER_MS, undefined, { ref: false })]);
}

interface Probed {
  outage?: Pick<Outage, "problem" | "isSetAside">;
  overload?: Overload;
}

/** An inspection is answered only after an append, so an answer shows that the shard runs and can commit. */
async function probe({ actors }: GatewayContext, actor: Address): Promise<[string, Probed]> {
  const reply = await actors.ask<Inspection>(actor, { type: "actor.inspect" }, { timeoutMs: ANSWER_MS });
  if (!isFailure(reply)) {
    const { setAside, overload } = reply;
    return [keyOf(actor), { outage: setAside ? { problem: setAside, isSetAside: true } : undefined, overload }];
  }
  const { code, message } = reply.error;
  const problem = code === "Busy" ? message : `it gave no answer within ${ANSWER_MS / 1000} s`;
  return [keyOf(actor), code === "NotFound" ? {} : { outage: { problem } }];
}

/** An actor that was not probed is judged by the supervisors' heartbeats. */
function factsOf({ model, shardCount }: GatewayContext, probed: Map<string, Probed>): Facts {
  return {
    now: Date.now(),
    get: (kind, namespace, name) => model.get(kind, namespace, name),
    list: (kind, namespace) => model.list(kind, namespace),
    eventsAbout: (address) => model.eventsAbout(address).map(({ event }) => event),
    overloadOf: (pool) => probed.get(keyOf(pool))?.overload,
    outageOf(actor) {
      const shard = shardOf(actor, shardCount);
      const { state, owner } = model.store.shards.table.get("", String(shard)) ?? {};
      const unserved =
        state === "Serving"
          ? undefined
          : { problem: state === "Loading" ? "it is being loaded" : "no supervisor has it" };
      const found = probed.has(keyOf(actor)) ? probed.get(keyOf(actor))?.outage : unserved;
      return found && { shard, owner, ...found };
    },
  };
}

/** The server's last event says which shard it was in. */
async function askForLastRecord({ context }: Call, address: Address): Promise<Traces["record"]> {
  const actor = context.model.eventsAbout(address).at(-1)?.event.about;
  if (!actor) return undefined;
  const reply = await context.actors.ask<Inspection>(actor, { type: "actor.inspect" }, { timeoutMs: ANSWER_MS });
  return isFailure(reply) ? undefined : (reply.context as Traces["record"]);
}

async function readLogEnd(call: Call): Promise<Traces["log"]> {
  const { context, namespace, name } = call;
  const hosts = [...context.model.list("Host")].filter(({ state }) => state === "Ready").map((host) => host.name);
  try {
    const log = await text(
      await readServerLogs(context.nats, {
        hosts,
        namespace,
        name,
        tailBytes: LOG_END_BYTES,
        secrets: logSecretsOf(call),
      }),
    );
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
