/** Holds a template against the table in pod-support.ts, for hosts, pools, the API and `validate`. */
import type { GameServerSpec } from "./game-server.js";
import { canonicalJson, getOwn, isJsonObject } from "./json.js";
import { KINDS_OF_HOST, POD_SUPPORT, type FieldContext, type HostAbilities, type Shortfall } from "./pod-support.js";
import { shown, type Path } from "./problems.js";
import type { Resource } from "./resource.js";

export interface FieldFinding extends Shortfall {
  path: Path;
  /** As Kubernetes writes it. */
  field: string;
}

const POD_PATH = ["spec", "template", "spec"];
const REFUSALS_NAMED_MAX = 3;
const CACHED_HOSTS_MAX = 64;

/** The places that have rows below them. */
const BRANCHES = new Set(
  Object.keys(POD_SUPPORT).flatMap((row) => [...row.matchAll(/[.[]/g)].map(({ index }) => row.slice(0, index))),
);

function nameOf(path: Path): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${shown(step).slice(1, -1)}`))
    .join("")
    .slice(1);
}

/** Go clients write such values for fields that were never set. */
function isBlank(value: unknown): boolean {
  if (typeof value === "object") return value === null || Object.keys(value).length === 0;
  return value === undefined || value === "";
}

function* judge(row: string, value: unknown, path: Path, context: FieldContext): Generator<FieldFinding, void, void> {
  if (isBlank(value)) return;
  const rule = getOwn(POD_SUPPORT, row);
  const verdict = typeof rule === "function" ? rule(value as never, context) : rule;
  if (verdict && verdict.verdict !== "honoured") return yield { ...verdict, path, field: nameOf(path) };
  if (!BRANCHES.has(row)) return;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* judge(`${row}[]`, item, [...path, index], context);
  } else if (isJsonObject(value)) {
    for (const [key, member] of Object.entries(value)) {
      const own = `${row}.${key}`;
      const below = Object.hasOwn(POD_SUPPORT, own) || BRANCHES.has(own) ? own : `${row}.*`;
      yield* judge(below, member, [...path, key], { ...context, parent: value });
    }
  }
}

/** Every field that this host does not fully honour. Paths start at the GameServer. */
export function findingsOn(spec: GameServerSpec, host: HostAbilities): FieldFinding[] {
  const pod = spec.template.spec;
  const context = { spec, host, parent: {} };
  const ofContainers = (["initContainers", "containers"] as const).flatMap((list) =>
    (pod[list] ?? []).flatMap((container, index) => [
      ...judge("container", container, [...POD_PATH, list, index], { ...context, container }),
    ]),
  );
  return [...judge("server", spec, ["spec"], context), ...judge("pod", pod, POD_PATH, context), ...ofContainers];
}

/** What a running server's status says that it lacks. */
export function limitationsOf(spec: GameServerSpec, host: HostAbilities): string[] {
  return findingsOn(spec, host).flatMap(({ verdict, field, message }) =>
    verdict === "limited" ? `${field} ${message}` : [],
  );
}

/** The host as the servers of one namespace find it: the claims that are theirs go by their bare names. */
function abilitiesFor(namespace: string, host: HostAbilities): HostAbilities {
  if (!host.claims) return host;
  return {
    ...host,
    claims: host.claims.map((claim) => (claim.startsWith(`${namespace}/`) ? claim.slice(namespace.length + 1) : claim)),
  };
}

interface Refusal {
  code: "FieldRefused";
  message: string;
}

/** A pool asks for every host at every placement, and most hosts are alike. */
const refusals = new WeakMap<GameServerSpec, Map<string, Refusal | undefined>>();

/** Why this host does not start such a server. One that states no abilities refuses nothing. */
export function refusalOfFields(
  spec: GameServerSpec,
  abilities: HostAbilities | undefined,
  namespace = "",
): Refusal | undefined {
  if (!abilities) return undefined;
  const host = abilitiesFor(namespace, abilities);
  const known = refusals.get(spec) ?? new Map<string, Refusal | undefined>();
  const key = JSON.stringify(host);
  if (known.has(key)) return known.get(key);
  const found = findingsOn(spec, host).filter(({ verdict }) => verdict === "refused");
  const named = found.slice(0, REFUSALS_NAMED_MAX).map(({ field, message }) => `${field}: ${message}`);
  if (found.length > named.length) named.push(`and ${found.length - named.length} more`);
  const refusal = named.length > 0 ? ({ code: "FieldRefused", message: named.join(". ") } as const) : undefined;
  if (known.size >= CACHED_HOSTS_MAX) known.clear();
  refusals.set(spec, known.set(key, refusal));
  return refusal;
}

function serverSpecIn(resource: Resource): GameServerSpec | undefined {
  if (resource.kind === "GameServer") return resource.spec;
  return resource.kind === "Fleet" || resource.kind === "GameServerSet" ? resource.spec.template.spec : undefined;
}

/** What any kind of host would not fully honour. Paths start at the resource, and each message follows its field. */
export function templateNotices(resource: Resource): FieldFinding[] {
  const spec = serverSpecIn(resource);
  if (!spec) return [];
  const alike = new Map<string, { finding: FieldFinding; hosts: string[] }>();
  for (const { name, abilities } of KINDS_OF_HOST) {
    for (const finding of findingsOn(spec, abilities)) {
      const key = `${finding.field} ${finding.message}`;
      alike.set(key, { finding, hosts: [...new Set(alike.get(key)?.hosts).add(name)] });
    }
  }
  return [...alike.values()].map(({ finding: { verdict, message, by, path: inServer }, hosts }) => {
    const path = resource.kind === "GameServer" ? inServer : ["spec", "template", ...inServer];
    const isAll = KINDS_OF_HOST.every(({ name }) => hosts.includes(name));
    const who = by ?? (isAll ? "every host that runs games" : hosts.join(" and "));
    const text = verdict === "refused" ? `is refused by ${who}: ${message}` : message;
    return { verdict, path, field: nameOf(path), message: text };
  });
}

/** For the answer to a write: each refusal and, if the template is new, one line for all that is ignored. */
export function templateWarnings(resource: Resource, previous: Resource | undefined): string[] {
  const notices = templateNotices(resource);
  const warnings = notices.flatMap(({ verdict, field, message }) =>
    verdict === "refused" ? `${field} ${message}` : [],
  );
  const ignored = notices.filter(({ verdict }) => verdict === "ignored");
  if (ignored.length === 0) return warnings;
  if (previous && canonicalJson(serverSpecIn(previous)) === canonicalJson(serverSpecIn(resource))) return warnings;
  const names = new Set(ignored.map(({ field }) => field.replace(/^(spec\.template\.)+spec\./, "")));
  return [...warnings, `these fields of the Pod template have no effect here: ${[...names].join(", ")}`];
}
