import {
  annotationKeyError,
  DERIVED_KEYS,
  dnsLabelError,
  labelKeyError,
  labelValueError,
  nameError,
} from "../labels.js";
import type { Labels, LabelSelector, MetadataPatch, ObjectMeta, Priority } from "../metadata.js";
import type { Field } from "../problems.js";

/** What a rule knows beyond the object itself. */
export interface RuleContext<Resource> {
  at: Field;
  /** The stored object, on an update. */
  previous?: Resource;
}

/** A variable that nobody substituted is the commonest cause of a bad name. */
function remedyFor(value: string, otherwise: string): string {
  return /\$[{(A-Z]|\{\{/.test(value) ? "replace the placeholder with its value before applying" : otherwise;
}

export function checkLabels(labels: Labels | undefined, at: Field): void {
  for (const [key, value] of Object.entries(labels ?? {})) {
    const keyError = labelKeyError(key);
    if (keyError) at.unnamedEntry(key).invalid(key, keyError, remedyFor(key, "use a key such as example.com/mode"));
    const valueError = labelValueError(value, key);
    if (valueError)
      at.unnamedEntry(key).invalid(value, valueError, remedyFor(value, "change it, or use an annotation"));
  }
}

export function checkLabelsAndAnnotations(metadata: MetadataPatch | undefined, at: Field): void {
  checkLabels(metadata?.labels, at.child("labels"));
  for (const key of Object.keys(metadata?.annotations ?? {})) {
    const error = annotationKeyError(key);
    if (error) at.child("annotations").unnamedEntry(key).invalid(key, error, "use a key such as example.com/map");
  }
}

/** For metadata that ends up on servers: a template's, a role's or an allocation's. */
export function checkServerMetadata(metadata: MetadataPatch | undefined, at: Field): void {
  if (!metadata) return;
  checkLabelsAndAnnotations(metadata, at);
  for (const part of ["labels", "annotations"] as const) {
    for (const key of DERIVED_KEYS) {
      const value = metadata[part]?.[key];
      if (value === undefined) continue;
      at.child(part)
        .entry(key)
        .forbidden(value, `${key} is derived from the server's set`, "remove it, or use a key of your own");
    }
  }
}

export function checkName(name: string, lengthMax: number, at: Field): void {
  const error = nameError(name, lengthMax);
  if (name.length > lengthMax) at.tooLong(name, lengthMax);
  else if (error) at.invalid(name, error, remedyFor(name, "use a name such as my-game"));
}

export function checkDnsLabel(name: string, at: Field): void {
  const error = dnsLabelError(name);
  if (error) at.invalid(name, error, remedyFor(name, "use a name such as my-game"));
}

export function checkObjectMeta(metadata: ObjectMeta, nameLengthMax: number, at: Field): void {
  const { name, generateName, namespace } = metadata;
  // A generated name is cut to fit, and gets an ending of letters and digits.
  const prefixError = generateName && nameError(`${generateName}x`);
  if (name) checkName(name, nameLengthMax, at.child("name"));
  else if (!generateName) at.child("name").required("name or generateName is required", "add metadata.name");
  else if (prefixError) at.child("generateName").invalid(generateName, prefixError, "use a prefix such as my-game-");
  if (namespace) checkDnsLabel(namespace, at.child("namespace"));
  checkLabelsAndAnnotations(metadata, at);
  metadata.ownerReferences?.forEach((owner, index) => {
    for (const field of ["apiVersion", "kind", "name", "uid"] as const)
      if (owner[field] === "") at.child("ownerReferences", index, field).required("", `copy the owner's ${field}`);
  });
}

export function checkLabelSelector({ matchLabels, matchExpressions }: LabelSelector, at: Field): void {
  checkLabels(matchLabels, at.child("matchLabels"));
  matchExpressions?.forEach(({ key, operator, values = [] }, index) => {
    const here = at.child("matchExpressions", index);
    const keyError = labelKeyError(key);
    if (keyError) here.child("key").invalid(key, keyError, "use the key of a label");
    values.forEach((value, position) => {
      const error = labelValueError(value, key);
      if (error) here.child("values", position).invalid(value, error, "use a value that a label can have");
    });
    const takesValues = operator === "In" || operator === "NotIn";
    if (!here.child("operator").isSound || takesValues === values.length > 0) return;
    if (takesValues) here.child("values").required(`${operator} needs values`, "add a value, or use Exists");
    else here.child("values").forbidden(values, `${operator} takes no values`, "remove them, or use In or NotIn");
  });
}

export function checkPriorities(priorities: Priority[] | undefined, at: Field): void {
  priorities?.forEach(({ key }, index) => {
    if (key === "") at.child(index, "key").required("", "name a counter or a list");
  });
}

export function checkUnique(values: readonly string[], fieldOf: (index: number) => Field, remedy: string): void {
  const seen = new Set<string>();
  values.forEach((value, index) => {
    if (seen.has(value)) fieldOf(index).duplicate(value, remedy);
    seen.add(value);
  });
}

export function checkUniqueNames(items: readonly { name: string }[], at: Field, remedy: string): void {
  const names = items.map(({ name }) => name);
  checkUnique(names, (index) => at.child(index, "name"), remedy);
}

/** For objects such as a canary step, which have exactly one of several fields. */
export function checkExactlyOne(object: object, keys: readonly string[], at: Field): void {
  const given = keys.filter((key) => key in object);
  if (given.length > 1) at.forbidden(undefined, `${given.join(" and ")} may not be given together`, "keep one of them");
  else if (given.length === 0 && at.isSound) at.required(`one of ${keys.join(", ")}`, "add one of them");
}

export function checkHttpUrl(url: string, at: Field): void {
  if (URL.canParse(url) && /^https?:$/.test(new URL(url).protocol)) return;
  // Even a mistyped URL may hold a password or a token.
  const field = /[@?]/.test(url) ? at.secret() : at;
  field.invalid(url, "url is not valid", "write a whole address that begins with http:// or https://");
}

export function checkSha256(digest: string, at: Field, remedy: string): void {
  if (!/^[0-9a-f]{64}$/i.test(digest)) at.invalid(digest, "must be 64 hexadecimal digits", remedy);
}

export function isBase64(text: string): boolean {
  const compact = text.replace(/[\r\n]/g, "");
  return compact.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(compact);
}
