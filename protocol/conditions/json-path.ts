import { JSONPathEnvironment, type JSONPathQuery, type JSONValue } from "json-p3";
import { attempt, errorOf, stepBudget, type Outcome } from "./outcome.js";
import { sizeInSteps } from "./values.js";

const JSON_PATH_LENGTH_MAX = 256;

const environment = new JSONPathEnvironment();
// A regular expression can take exponential time, which no step budget sees.
environment.functionRegister.delete("match");
environment.functionRegister.delete("search");

/** Takes kubectl's spelling, `{$.a.b}` or `{.a.b}`, and the standard one, `$.a.b`. */
function compilePath(text: string): JSONPathQuery {
  if (text.length > JSON_PATH_LENGTH_MAX) throw new Error(`it is longer than ${JSON_PATH_LENGTH_MAX} characters`);
  const bare = (/^\{(.*)\}$/s.exec(text.trim())?.[1] ?? text).trim();
  return environment.compile(bare === "." ? "$" : bare.replace(/^(?=[.[])/, "$"));
}

/** The library has no limit on its work, so it reads the document through a view that counts every access. */
function metered(document: unknown): JSONValue {
  const spend = stepBudget();
  const view = (value: unknown): unknown => (typeof value === "object" && value ? new Proxy(value, meter) : value);
  const meter: ProxyHandler<object> = {
    get(target, key) {
      const value: unknown = Reflect.get(target, key);
      spend(typeof value === "string" ? 1 + sizeInSteps(value) : 1);
      return view(value);
    },
    ownKeys(target) {
      const keys = Reflect.ownKeys(target);
      spend(1 + keys.length);
      return keys;
    },
  };
  return view(document) as JSONValue;
}

export function jsonPathError(text: string): string | undefined {
  return errorOf(() => compilePath(text));
}

export function selectsWholeDocument(text: string): boolean {
  const path = attempt(() => compilePath(text));
  return path.ok && path.value.segments.length === 0;
}

/** The first match, as in Argo Rollouts, however many there are. */
export function selectJsonPath(text: string, document: unknown): Outcome<unknown> {
  return attempt(() => {
    const [match] = compilePath(text).lazyQuery(metered(document));
    if (!match) throw new Error("the answer has nothing at that path");
    return match.location.reduce((value, key) => (value as Record<string, unknown>)[key], document);
  });
}
