/** Which hosts a template asks for. Pools choose by this, and the agent checks it again. */
import { getOwn } from "./json.js";
import type { Labels } from "./metadata.js";
import type { NodeRequirement, NodeTerm } from "./pod-scheduling.js";
import type { PodSpec } from "./pod.js";

export interface NamedHost {
  name: string;
  labels: Labels;
}

export const OS_LABEL = "kubernetes.io/os";
const NAME_FIELD = "metadata.name";
const SHOWN_LENGTH_MAX = 300;

const wholeNumber = (text = ""): number => (/^[-+]?\d+$/.test(text) ? Number(text) : NaN);

const OPERATORS: Record<string, (value: string | undefined, values: string[]) => boolean> = {
  In: (value, values) => value !== undefined && values.includes(value),
  NotIn: (value, values) => value === undefined || !values.includes(value),
  Exists: (value) => value !== undefined,
  DoesNotExist: (value) => value === undefined,
  Gt: (value, [bound]) => wholeNumber(value) > wholeNumber(bound),
  Lt: (value, [bound]) => wholeNumber(value) < wholeNumber(bound),
};

/** The cause and the remedy, if Kubernetes would not take this requirement either. */
export function requirementProblem(
  { key, operator = "", values = [] }: NodeRequirement,
  isOfField: boolean,
): [string, string] | undefined {
  if (!key) return ["it has no key", "name a label"];
  if (isOfField && key !== NAME_FIELD) return ["a host has no such field", `use ${NAME_FIELD}`];
  if (!getOwn(OPERATORS, operator)) return ["its operator is unknown", `use ${Object.keys(OPERATORS).join(", ")}`];
  if (operator.endsWith("In")) return values.length > 0 ? undefined : [`${operator} has no values`, "list some"];
  if (operator.includes("Exist")) return values.length > 0 ? [`${operator} takes no values`, "remove them"] : undefined;
  const isNumber = values.length === 1 && !Number.isNaN(wholeNumber(values[0]));
  return isNumber ? undefined : [`${operator} compares numbers`, "give one whole number as its values"];
}

/** As in Kubernetes, an empty term matches no host. */
function matchesTerm({ matchExpressions = [], matchFields = [] }: NodeTerm, { name, labels }: NamedHost): boolean {
  const meets = ({ key = "", operator = "", values = [] }: NodeRequirement, facts: Labels): boolean =>
    getOwn(OPERATORS, operator)?.(getOwn(facts, key), values) ?? false;
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(requirement, labels)) &&
    matchFields.every((requirement) => meets(requirement, { [NAME_FIELD]: name }))
  );
}

function describeTerm({ matchExpressions = [], matchFields = [] }: NodeTerm): string {
  const parts = [...matchExpressions, ...matchFields].map(({ key, operator, values = [] }) =>
    [key, operator, values.length > 0 && `[${values.join(", ")}]`].filter(Boolean).join(" "),
  );
  return parts.join(" and ") || "an empty term";
}

/** How a host differs from those that the template asks for, in words that follow "a host" or a count of hosts. */
export function hostMismatch(pod: PodSpec, host: NamedHost): string | undefined {
  const { nodeName, nodeSelector, os, affinity } = pod;
  const cut = (text: string): string => text.slice(0, SHOWN_LENGTH_MAX);
  if (nodeName && nodeName !== host.name) return `other than ${cut(nodeName)}, which nodeName names`;
  for (const [key, value] of Object.entries(nodeSelector ?? {})) {
    if (getOwn(host.labels, key) !== value) return `without the label ${key}=${value}`;
  }
  if (os?.name && os.name !== host.labels[OS_LABEL])
    return `without the label ${OS_LABEL}=${cut(os.name)}, which os.name asks for`;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  if (terms.length === 0 || terms.some((term) => matchesTerm(term, host))) return undefined;
  return `outside its nodeAffinity (${cut(terms.map(describeTerm).join(", or "))})`;
}

/** The sum of the weights of the preferences that a host meets. */
export function hostPreference({ affinity }: PodSpec, host: NamedHost): number {
  let sum = 0;
  for (const { weight = 0, preference = {} } of affinity?.nodeAffinity
    ?.preferredDuringSchedulingIgnoredDuringExecution ?? []) {
    if (matchesTerm(preference, host)) sum += weight;
  }
  return sum;
}
