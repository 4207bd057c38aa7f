import type { IncomingMessage, ServerResponse } from "node:http";
import type { Address } from "../../../protocol/addresses.js";
import { shown, type Verb } from "../../../protocol/resources/index.js";
import { withoutSecrets } from "../../../protocol/secrets/index.js";
import type { ResourceRecord, StoredKind } from "../../../protocol/views/resource.js";
import { seesSecrets, type Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import { badRequest } from "../http/status.js";
import { notFound } from "./errors.js";
import type { ServedKind } from "./views/view.js";

/** One request about a resource. By the time that a handler sees it, it is authorized and the model is current. */
export interface Call {
  context: GatewayContext;
  request: IncomingMessage;
  response: ServerResponse;
  query: URLSearchParams;
  identity: Identity;
  verb: Verb;
  kind: ServedKind;
  /** Empty for a cluster-wide kind, and for all namespaces. */
  namespace: string;
  /** Empty for a collection. */
  name: string;
  body: Buffer;
}

export type Handler = (call: Call) => void | Promise<void>;

export function authorizeCall({ context, identity, verb, kind, namespace, name }: Call): void {
  context.authorize(identity, verb, kind.kind, kind.kind === "Namespace" ? name : namespace);
}

/** An event is written by nobody, so it hides its secrets from all. */
export function hidesSecrets({ identity, kind }: Call): boolean {
  return kind.kind === "Event" || !seesSecrets(identity, kind.kind);
}

/** Everything that an answer says of a stored object passes through here. */
export function shownTo<Value>(call: Call, value: Value): Value {
  return hidesSecrets(call) ? withoutSecrets(value) : value;
}

export function findRecord({ context, kind, namespace, name }: Call): ResourceRecord | undefined {
  return context.model.get(kind.kind as StoredKind, namespace, name) as ResourceRecord | undefined;
}

export function requireRecord(call: Call): ResourceRecord {
  const record = findRecord(call);
  if (!record) throw notFound(call.kind, call.name);
  return record;
}

export function addressOf({ kind, namespace, name, pool }: Address): Address {
  return { kind, namespace, name, pool };
}

/** The first choice is the default. */
export function choiceOf<Choice extends string>(
  query: URLSearchParams,
  name: string,
  choices: readonly [Choice, ...Choice[]],
): Choice {
  const value = query.get(name) || choices[0];
  if (choices.includes(value as Choice)) return value as Choice;
  throw badRequest(`${name} is ${shown(value)}: use ${choices.filter(Boolean).join(" or ")}`);
}

/** As in Kubernetes, a flag with no value is on. */
export function flagOf(query: URLSearchParams, name: string): boolean {
  return !["false", "0"].includes(query.get(name)?.toLowerCase() ?? "false");
}

export function wholeNumberOf(query: URLSearchParams, name: string): number | undefined {
  const value = query.get(name);
  if (!value) return undefined;
  if (/^\d{1,16}$/.test(value)) return Number(value);
  throw badRequest(`${name} is ${shown(value)}: use a whole number`);
}

export function isDryRun({ query }: Call): boolean {
  return choiceOf(query, "dryRun", ["", "All"]) === "All";
}
