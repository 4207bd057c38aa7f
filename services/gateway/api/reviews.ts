/** A caller's questions about itself: `kubectl auth can-i` and `whoami`. */
import { z } from "zod";
import { getOwn, type JsonObject, type Verb } from "../../../protocol/resources/index.js";
import { refusalOf, type Identity } from "../access.js";
import { badRequest } from "../http/status.js";
import { SERVED_KINDS, type ResourcePath } from "./paths.js";
import { subresourcesOf } from "./subresources.js";
import type { ServedKind } from "./views/view.js";

const word = z.string().default("");
const specSchema = z.object({
  namespace: word,
  resourceAttributes: z
    .object({ namespace: word, verb: word, group: word, resource: word, subresource: word, name: word })
    .optional(),
  nonResourceAttributes: z.object({ verb: word }).optional(),
});
type Spec = z.infer<typeof specSchema>;
type Question = NonNullable<Spec["resourceAttributes"]>;

/** The same judgement as a request gets, so the two cannot differ. */
function refusalFor(
  identity: Identity,
  kind: ServedKind,
  asked: Omit<Question, "group" | "resource">,
): string | undefined {
  const subresource = getOwn(subresourcesOf(kind), asked.subresource);
  const verbs = asked.subresource ? (subresource?.verbs ?? []) : kind.verbs;
  const wanted = asked.verb === "*" ? verbs : verbs.filter((verb) => verb === asked.verb);
  const resource = [kind.plural, asked.subresource].filter(Boolean).join("/");
  if (wanted.length === 0) return `${resource} takes ${verbs.length > 0 ? `only ${verbs.join(", ")}` : "no request"}`;
  const namespace = kind.kind === "Namespace" ? asked.name : kind.namespaced ? asked.namespace : "";
  return wanted.map((verb) => refusalOf(identity, subresource?.needs ?? verb, kind.kind, namespace)).find(Boolean);
}

function whyNot(identity: Identity, asked: Question): string | undefined {
  const { verb, group, resource, namespace } = asked;
  // Only reading and writing Secrets is asked, since no role may do that and not all the rest.
  if (resource === "*") return refusalOf(identity, verb === "*" ? "update" : (verb as Verb), "Secret", namespace);
  const kind = SERVED_KINDS.find((each) => each.plural === resource && (group === "*" || each.group === group));
  return kind ? refusalFor(identity, kind, asked) : `Stadion has no ${[resource, group].filter(Boolean).join(".")}`;
}

function accessStatus(identity: Identity, { resourceAttributes, nonResourceAttributes }: Spec): object {
  if (nonResourceAttributes) return { allowed: nonResourceAttributes.verb === "get" };
  if (!resourceAttributes) throw badRequest("spec.resourceAttributes is missing: name a verb and a resource");
  const reason = whyNot(identity, resourceAttributes);
  return { allowed: reason === undefined, reason };
}

function rulesStatus(identity: Identity, { namespace }: Spec): object {
  const resourceRules = SERVED_KINDS.flatMap((kind) =>
    Object.entries({ "": kind, ...subresourcesOf(kind) }).map(([subresource, { verbs }]) => ({
      apiGroups: [kind.group],
      resources: [[kind.plural, subresource].filter(Boolean).join("/")],
      verbs: verbs.filter((verb) => !refusalFor(identity, kind, { verb, subresource, namespace, name: "" })),
    })),
  );
  return {
    resourceRules: resourceRules.filter(({ verbs }) => verbs.length > 0),
    nonResourceRules: [],
    incomplete: false,
  };
}

function userStatus({ name, role, namespaces }: Identity): object {
  const groups = [`stadion:${role}`, "system:authenticated"];
  return { userInfo: { username: name, groups, extra: namespaces && { namespaces } } };
}

const review = (group: string, kind: string, statusOf: (identity: Identity, spec: Spec) => object) => ({
  apiVersion: `${group}.k8s.io/v1`,
  kind,
  plural: `${kind.toLowerCase()}s`,
  statusOf,
});
type Review = ReturnType<typeof review>;

export const REVIEWS: Review[] = [
  review("authorization", "SelfSubjectAccessReview", accessStatus),
  review("authorization", "SelfSubjectRulesReview", rulesStatus),
  review("authentication", "SelfSubjectReview", userStatus),
];

export function reviewAt({ apiVersion, plural, namespace, name }: ResourcePath): Review | undefined {
  return REVIEWS.find((each) => each.apiVersion === apiVersion && each.plural === plural && !namespace && !name);
}

export function answerReview({ apiVersion, kind, statusOf }: Review, identity: Identity, { spec }: JsonObject): object {
  const parsed = specSchema.safeParse(spec ?? {});
  if (!parsed.success)
    throw badRequest(parsed.error.issues.map(({ path, message }) => `spec.${path.join(".")}: ${message}`).join("; "));
  return { apiVersion, kind, metadata: {}, spec, status: statusOf(identity, parsed.data) };
}
