import type { z } from "zod";
import { allocationPolicySchema } from "./allocation-policy.js";
import { gameServerAllocationSchema } from "./allocation.js";
import { analysisRunSchema, analysisTemplateSchema } from "./analysis.js";
import { fleetAutoscalerSchema } from "./autoscaler.js";
import { credentialSchema, hostSchema, regionSchema, shardSchema } from "./cluster.js";
import { columnsOf, type PrinterColumn } from "./columns.js";
import { configMapSchema, kubeEventSchema, namespaceSchema, secretSchema } from "./core.js";
import { fleetSchema } from "./fleet.js";
import { gameServerSchema } from "./game-server.js";
import { gameServerSetSchema } from "./game-server-set.js";
import { hostPoolSchema } from "./host-pool.js";
import { LABEL_LENGTH_MAX, SUBDOMAIN_LENGTH_MAX } from "./labels.js";
import { matchSchema } from "./match.js";
import { ARGO_API_VERSION } from "./metadata.js";
import type { KindName } from "./resource.js";

export type Verb = "create" | "delete" | "deletecollection" | "get" | "list" | "patch" | "update" | "watch";

export interface ResourceKind {
  kind: KindName;
  /** Empty for Kubernetes' core group. */
  group: string;
  version: string;
  apiVersion: string;
  /** Accepted in a manifest, and stored as `apiVersion`. */
  otherApiVersions: readonly string[];
  plural: string;
  singular: string;
  shortNames: readonly string[];
  namespaced: boolean;
  nameLengthMax: number;
  verbs: readonly Verb[];
  subresources: readonly ("scale" | "status")[];
  schema: z.ZodType;
  columns: readonly PrinterColumn[];
}

const READ: Verb[] = ["get", "list", "watch"];
const ALL: Verb[] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

type KindSchema = z.ZodType & { shape: { apiVersion: { value: string }; kind: { value: KindName } } };

function define(schema: KindSchema, differences: Partial<ResourceKind> = {}): ResourceKind {
  const kind = schema.shape.kind.value;
  const apiVersion = schema.shape.apiVersion.value;
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const singular = kind.toLowerCase();
  return {
    kind,
    group,
    version,
    apiVersion,
    otherApiVersions: [],
    plural: `${singular}s`,
    singular,
    shortNames: [],
    namespaced: true,
    nameLengthMax: SUBDOMAIN_LENGTH_MAX,
    verbs: ALL,
    subresources: [],
    schema,
    columns: columnsOf(kind),
    ...differences,
  };
}

/** These names become label values. */
const shortName = { nameLengthMax: LABEL_LENGTH_MAX };

export const RESOURCE_KINDS: readonly ResourceKind[] = [
  define(fleetSchema, { ...shortName, shortNames: ["flt"], subresources: ["scale", "status"] }),
  define(gameServerSchema, { ...shortName, shortNames: ["gs"] }),
  define(gameServerSetSchema, { ...shortName, shortNames: ["gss", "gsset"], subresources: ["scale", "status"] }),
  define(gameServerAllocationSchema, { shortNames: ["gsa"], verbs: ["create"] }),
  define(allocationPolicySchema, { plural: "gameserverallocationpolicies", shortNames: ["gsap"] }),
  define(fleetAutoscalerSchema, { shortNames: ["fas"], subresources: ["status"] }),
  define(analysisTemplateSchema, { shortNames: ["at"], otherApiVersions: [ARGO_API_VERSION] }),
  define(analysisRunSchema, { shortNames: ["ar"], verbs: READ }),
  define(matchSchema, { plural: "matches", verbs: READ }),
  define(hostSchema, { namespaced: false, verbs: ["delete", "get", "list", "patch", "update", "watch"] }),
  define(regionSchema, { namespaced: false, verbs: READ }),
  // A host is named after its pool, with six characters more.
  define(hostPoolSchema, { namespaced: false, nameLengthMax: LABEL_LENGTH_MAX - 6 }),
  define(shardSchema, { namespaced: false, verbs: READ }),
  define(credentialSchema, { namespaced: false }),
  define(namespaceSchema, {
    ...shortName,
    shortNames: ["ns"],
    namespaced: false,
    verbs: ALL.filter((verb) => verb !== "deletecollection"),
  }),
  define(secretSchema),
  define(configMapSchema, { shortNames: ["cm"] }),
  define(kubeEventSchema, { shortNames: ["ev"], verbs: READ }),
];

const kindsByName = new Map(
  RESOURCE_KINDS.flatMap((kind) =>
    [kind.singular, kind.plural, ...kind.shortNames]
      .flatMap((name) => (kind.group ? [name, `${name}.${kind.group}`, `${name}.${kind.version}.${kind.group}`] : name))
      .map((name) => [name, kind] as const),
  ),
);

/** Finds a kind by any name that kubectl takes: `Fleet`, `fleets`, `flt`, `fleets.agones.dev`. */
export function findKind(name: KindName): ResourceKind;
export function findKind(name: string): ResourceKind | undefined;
export function findKind(name: string): ResourceKind | undefined {
  return kindsByName.get(name.toLowerCase());
}
