import { scaleSchema, type Scale } from "./core.js";
import { type GameServerState } from "./game-server.js";
import { isJsonObject, type JsonObject } from "./json.js";
import { RESOURCE_KINDS, type ResourceKind } from "./kinds.js";
import { Findings, type Field, type Problem } from "./problems.js";
import type { KindName, Resource, ResourceOfKind } from "./resource.js";
import { admitAllocationPolicy } from "./rules/allocation-policy.js";
import { admitAllocation } from "./rules/allocation.js";
import { admitAnalysisTemplate } from "./rules/analysis.js";
import { admitFleetAutoscaler } from "./rules/autoscaler.js";
import { checkObjectMeta, type RuleContext } from "./rules/common.js";
import { admitConfigMap, admitCredential, admitNamespace, admitSecret } from "./rules/core.js";
import { admitFleet, admitGameServerSet } from "./rules/fleet.js";
import { admitGameServer } from "./rules/game-server.js";
import { admitHostPool } from "./rules/host-pool.js";
import { readRequestedState, readRequestedOccupancy, type CountersAndLists } from "./rules/written-status.js";
import { conform, type FieldValidation } from "./shape.js";
import { checkObjectSize, checkSize } from "./size.js";
import { strategyTypeSchema } from "./strategy.js";
import { isFromGoClient, withFieldsUnknownToClient } from "./typed-clients.js";
import { closestSpelling } from "./suggestions.js";

export interface AdmitOptions {
  /** The stored object, on an update. */
  previous?: object;
  /** Default Strict. */
  fieldValidation?: FieldValidation;
  /** For the result of a JSON Patch: as in Agones, one that removes a Fleet's strategy is refused, not defaulted. */
  requireStrategy?: boolean;
}

/** `kind` tells the type of `resource`, which has its defaults and no status. */
export type Admitted = { [Kind in KindName]: { kind: Kind; resource: ResourceOfKind[Kind] } }[KindName] & {
  ok: true;
  warnings: string[];
  /** The `status.state` that was written on a GameServer. */
  requestedState?: GameServerState;
  /** The `status.counters` and `status.lists` of an update to a GameServer, unless they are the stored ones. */
  requestedOccupancy?: CountersAndLists;
};

export interface Refused {
  ok: false;
  problems: Problem[];
  /** Under Strict, the fields that have an UnknownField problem. Kubernetes answers those with 400, not 422. */
  unknownFields: string[];
}

export type Admission = Admitted | Refused;

type Rule<Kind extends KindName> = (
  resource: ResourceOfKind[Kind],
  context: RuleContext<ResourceOfKind[Kind]>,
) => ResourceOfKind[Kind];

/** Each checks what a schema cannot, and adds the defaults that depend on other fields. */
const RULES: { [Kind in KindName]?: Rule<Kind> } = {
  Fleet: admitFleet,
  GameServer: admitGameServer,
  GameServerSet: admitGameServerSet,
  GameServerAllocation: admitAllocation,
  GameServerAllocationPolicy: admitAllocationPolicy,
  FleetAutoscaler: admitFleetAutoscaler,
  AnalysisTemplate: admitAnalysisTemplate,
  HostPool: admitHostPool,
  Namespace: admitNamespace,
  Secret: admitSecret,
  ConfigMap: admitConfigMap,
  Credential: admitCredential,
};

/** A wrong apiVersion is reported, and the rest is still checked as the kind that it names. */
function identify({ kind: name, apiVersion }: JsonObject, at: Field): ResourceKind | undefined {
  const kind = RESOURCE_KINDS.find((each) => each.kind === name);
  if (!kind) {
    const names = RESOURCE_KINDS.filter(({ verbs }) => verbs.includes("create")).map((each) => each.kind);
    const spelling = typeof name === "string" && closestSpelling(name, names);
    if (!name) at.child("kind").required("", "add a kind such as Fleet");
    else at.child("kind").notSupported(name, names, spelling ? `did you mean ${spelling}?` : "use one of those");
    return undefined;
  }
  const versions = [kind.apiVersion, ...kind.otherApiVersions];
  if (!apiVersion) at.child("apiVersion").required("", `add apiVersion: ${kind.apiVersion}`);
  else if (!versions.includes(apiVersion as string))
    at.child("apiVersion").notSupported(apiVersion, versions, `use apiVersion: ${kind.apiVersion}`);
  return kind;
}

/** Leaves out what only a server writes, so that a saved object can be applied again. */
function writablePart({ status, ...object }: JsonObject, kind: ResourceKind): JsonObject {
  if (!isJsonObject(object.metadata)) return { ...object, apiVersion: kind.apiVersion };
  const { managedFields, selfLink, ...metadata } = object.metadata;
  if (!kind.namespaced) delete metadata.namespace;
  return { ...object, apiVersion: kind.apiVersion, metadata };
}

/** An update that blanks the type is more likely a client's slip than a request for RollingUpdate. */
function checkStrategyKept({ spec }: JsonObject, mustBeGiven: boolean, at: Field): void {
  const type = isJsonObject(spec) && isJsonObject(spec.strategy) ? spec.strategy.type : undefined;
  if (type !== "" && (type || !mustBeGiven)) return;
  at.child("spec", "strategy", "type").notSupported("", strategyTypeSchema.options, "name the strategy");
}

/** An agent's labels are not the writer's fault: a host's name may be too long for one. */
function metadataToCheck({ metadata }: Resource, previous: Resource | undefined): Resource["metadata"] {
  if (previous?.kind !== "Host") return metadata;
  const changed = Object.entries(metadata.labels ?? {}).filter(
    ([key, value]) => previous.metadata.labels?.[key] !== value,
  );
  return { ...metadata, labels: Object.fromEntries(changed) };
}

function refusal(findings: Findings, fieldValidation: FieldValidation): Refused {
  return {
    ok: false,
    problems: findings.list(),
    unknownFields: fieldValidation === "Strict" ? findings.unknownFields : [],
  };
}

/** Checks an object that someone wants to store, and adds its defaults. The object itself is not changed. */
export function admit(object: unknown, options: AdmitOptions = {}): Admission {
  const { fieldValidation = "Strict", requireStrategy = false } = options;
  const previous = options.previous as Resource | undefined;
  const findings = new Findings();
  const at = findings.root;
  if (!isJsonObject(object)) {
    at.invalid(object, "a resource must be an object", "begin with apiVersion, kind and metadata");
    return refusal(findings, fieldValidation);
  }
  const kind = identify(object, at);
  if (!kind) return refusal(findings, fieldValidation);
  if (previous && previous.kind !== kind.kind) {
    at.child("kind").invalid(kind.kind, "field is immutable", `use kind: ${previous.kind}`);
    return refusal(findings, fieldValidation);
  }
  const written = writablePart(previous ? withFieldsUnknownToClient(object, previous) : object, kind);
  if (!checkObjectSize(written, at)) return refusal(findings, fieldValidation);

  const shaped = conform(kind.schema, written, at, fieldValidation) as Resource;
  const requestedState = kind.kind === "GameServer" ? readRequestedState(object, at) : undefined;
  const requestedOccupancy =
    previous?.kind === "GameServer" && readRequestedOccupancy(object, previous, at, fieldValidation);
  // Go leaves a blank type out.
  if (previous?.kind === "Fleet") checkStrategyKept(object, requireStrategy || isFromGoClient(object, previous), at);
  const nameLengthMax = Math.max(kind.nameLengthMax, previous?.metadata.name?.length ?? 0);
  // An allocation is never stored, so it needs no name.
  if (kind.kind !== "GameServerAllocation")
    checkObjectMeta(metadataToCheck(shaped, previous), nameLengthMax, at.child("metadata"));
  const rule = RULES[kind.kind] as Rule<KindName> | undefined;
  const resource = rule ? rule(shaped, { at, previous }) : shaped;
  // Defaults add bytes, and what is stored must be admitted again at its next update.
  if (findings.problems.length > 0 || !checkObjectSize(resource, at)) return refusal(findings, fieldValidation);

  const { warnings } = findings;
  return {
    ok: true,
    kind: kind.kind,
    resource,
    warnings,
    ...(requestedState && { requestedState }),
    ...(requestedOccupancy && { requestedOccupancy }),
  } as Admitted;
}

/** Checks what is written to the scale subresource of a Fleet or a set. */
export function admitScale(
  object: unknown,
  fieldValidation: FieldValidation = "Strict",
): { ok: true; scale: Scale } | Refused {
  const findings = new Findings();
  const written = isJsonObject(object)
    ? { apiVersion: "autoscaling/v1", kind: "Scale", ...object, status: undefined }
    : object;
  const scale = checkSize(written, findings.root) && conform(scaleSchema, written, findings.root, fieldValidation);
  return scale && findings.problems.length === 0 ? { ok: true, scale } : refusal(findings, fieldValidation);
}
