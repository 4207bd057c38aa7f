/** Which fields a write changed. A value is shown only where its whole path is listed here, so no secret can be. */
import { isJsonObject, LAST_APPLIED_ANNOTATION, type JsonObject } from "../../protocol/resources/index.js";
import { HIDDEN, withoutCredentials } from "../../protocol/secrets/index.js";
import { isSame } from "../metadata.js";

export interface Difference {
  path: string;
  before: unknown;
  after: unknown;
}

const POD_SPEC = /^spec\.(?:template\.spec\.)?template\.spec\./;
const IMAGE = /^(?:initC|c)ontainers\[[^\]]*\]\.image$/;
const SHOWN_FIELDS = new RegExp(
  String.raw`^(?:status\.state|spec\.(?:replicas|paused|restartAt|strategy\.type|unschedulable|drain|drainDeadline|` +
    String.raw`role|namespaces|expiresAt|unconfirmed|fleetName|policy\.type|policy\.buffer\.\w+))$`,
);
/** Nothing inside these is named: a request's body may have a secret for a key. */
const WHOLE_FIELDS = /\.(?:jsonBody|env\[[^\]]*\]|args\[[^\]]*\])$/;
/** It repeats the spec, and changes with every apply. */
const LEFT_OUT = `metadata.annotations.${LAST_APPLIED_ANNOTATION}`;

/** By name, if it is a list whose items each have their own. */
function namedItems(value: unknown): Map<string, unknown> | undefined {
  if (value === undefined) return new Map();
  if (!Array.isArray(value)) return undefined;
  const names = value.map((item: unknown) => (isJsonObject(item) && typeof item.name === "string" ? item.name : ""));
  const items = new Map(names.map((name, index) => [name, value[index] as unknown]));
  return items.size === value.length && !items.has("") ? items : undefined;
}

function fields(value: unknown): Map<string, unknown> | undefined {
  return value === undefined || isJsonObject(value) ? new Map(Object.entries(value ?? {})) : undefined;
}

function compare(before: unknown, after: unknown, path: string): Difference[] {
  if (isSame(before, after) || path === LEFT_OUT) return [];
  const whole = [{ path: path.replace(POD_SPEC, ""), before, after }];
  const isList = Array.isArray(before ?? after);
  const [was, is] = [before, after].map(isList ? namedItems : fields);
  if (!was || !is || WHOLE_FIELDS.test(path)) return whole;
  const keys = [...new Set([...is.keys(), ...was.keys()])];
  const pathOf = (key: string): string => (isList ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  const inner = keys.flatMap((key) => compare(was.get(key), is.get(key), pathOf(key)));
  // A list in another order, or a block such as `pause: {}`, differs with no difference inside it.
  return inner.length > 0 || /^(?:metadata\b|$)/.test(path) ? inner : whole;
}

export function differences(before: JsonObject | undefined, after: JsonObject | undefined): Difference[] {
  return compare(before, after, "");
}

export function showsValue({ path }: Difference): boolean {
  return IMAGE.test(path) || SHOWN_FIELDS.test(path);
}

export function nameOf({ path }: Difference): string {
  return IMAGE.test(path) ? "image" : path.slice(path.lastIndexOf(".") + 1);
}

export function valueText(value: unknown): string {
  if (value === undefined) return "unset";
  if (typeof value !== "string") return JSON.stringify(value);
  // An image may be written with its registry's password, and no scheme.
  return withoutCredentials(value.includes("://") ? value : value.replace(/^.*@(?=.*\/)/s, `${HIDDEN}@`));
}
