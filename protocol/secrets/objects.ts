/** What is hidden in a resource, in an actor's context, and in anything else that is made of their parts. */
import { isJsonObject, LAST_APPLIED_ANNOTATION, mapValues, type JsonObject } from "../resources/index.js";
import { HIDDEN, soundsSecret, spellingsOf, withoutCredentials, withoutValues } from "./text.js";

/** Lists of name and value, in which people put credentials. */
const VALUE_LISTS = ["env", "headers", "httpHeaders", "args"];
const REQUEST_BODIES = ["body", "jsonBody"];
/** They repeat the spec. */
const LEFT_OUT = [LAST_APPLIED_ANNOTATION, "managedFields"];
/** Their values are the names of Secrets. */
const REFERENCES = ["secretName", "secretRef"];
const LONG_FLAG = /^--[a-z][a-z0-9-]{0,40}(?:=|$)/;

/** The servers of a set share its template, so a list of them hides it once. */
const hiddenTemplates = new WeakMap<object, unknown>();

/** Any argument may be a password, with nothing to mark it as one. The name of a long flag is not. */
function hiddenArgument(argument: string): string {
  const [flag = ""] = LONG_FLAG.exec(argument) ?? [];
  return flag === argument ? argument : flag + HIDDEN;
}

/** The spellings of an analysis' arguments. A short number is a threshold or a count, and results would match it. */
export function spellingsOfArguments(values: (string | undefined)[]): string[] {
  return spellingsOf(values.flatMap((value) => (value === undefined || /^-?[\d.]{1,6}$/.test(value) ? [] : value)));
}

function withoutValuesIn<Value>(value: Value, spellings: string[]): Value {
  if (typeof value === "string") return withoutValues(value, spellings) as Value;
  if (Array.isArray(value)) return value.map((item: unknown) => withoutValuesIn(item, spellings)) as Value;
  return isJsonObject(value) ? (mapValues(value, (field) => withoutValuesIn(field, spellings)) as Value) : value;
}

/** An AnalysisRun's metrics have its arguments filled in, wherever its templates named them. */
function withoutFilledInArguments(object: JsonObject): JsonObject {
  const { args, metrics } = object;
  if (!Array.isArray(args) || !Array.isArray(metrics)) return object;
  const spellings = spellingsOfArguments((args as { value?: string }[]).map(({ value }) => value));
  const hide = (metric: JsonObject): JsonObject => ({ ...withoutValuesIn(metric, spellings), name: metric.name });
  return { ...object, metrics: (metrics as JsonObject[]).map(hide) };
}

function hiddenText(text: string, key: string, parentKey: string): string {
  if (key === "value" && VALUE_LISTS.includes(parentKey)) return HIDDEN;
  if (key === "startScript") return HIDDEN;
  if (soundsSecret(key) && !REFERENCES.includes(key)) return HIDDEN;
  // A probe's path has a query, and no scheme.
  return withoutCredentials(key === "path" ? text.replace(/\?.*/s, `?${HIDDEN}`) : text);
}

function hiddenList(list: unknown[], key: string, parentKey: string): unknown[] {
  return list.map((item, index) => {
    const isArgument = typeof item === "string" && (key === "args" || (key === "command" && index > 0));
    if (isArgument) return hiddenArgument(item);
    return isJsonObject(item) ? hiddenObject(item, key) : hidden(item, key, parentKey);
  });
}

function hiddenObject(object: JsonObject, key: string): JsonObject {
  const members = Object.entries(withoutFilledInArguments(object)).filter(([name]) => !LEFT_OUT.includes(name));
  return Object.fromEntries(members.map(([name, member]) => [name, hidden(member, name, key)]));
}

function hidden(value: unknown, key: string, parentKey: string): unknown {
  if (value === undefined) return undefined;
  if (REQUEST_BODIES.includes(key) && parentKey === "web") return HIDDEN;
  if (typeof value === "string") return hiddenText(value, key, parentKey);
  // Records keep an analysis' arguments as a map from name to value.
  if (key === "args" && isJsonObject(value)) return mapValues(value, () => HIDDEN);
  if (Array.isArray(value)) return hiddenList(value, key, parentKey);
  if (!isJsonObject(value)) return value;
  if (key !== "template") return hiddenObject(value, key);
  if (!hiddenTemplates.has(value)) hiddenTemplates.set(value, hiddenObject(value, key));
  return hiddenTemplates.get(value);
}

/** A copy without what may be secret. It may share parts with other copies, so do not change it. */
export function withoutSecrets<Value>(value: Value): Value {
  return hidden(value, "", "") as Value;
}
