export const HIDDEN = "(hidden)";

/** Every `value` under one of these may be a password: an environment variable, a header, an analysis argument. */
const VALUE_LISTS = new Set(["env", "headers", "args"]);
/** Copies of the whole manifest, and request bodies. */
const HIDDEN_WHOLE = /last-applied-configuration$|^(?:managedFields|body|jsonBody)$/;
const SOUNDS_SECRET = /secret|passw(?:or)?d|token|api[-_]?key|credential/i;

function redactText(text: string): string {
  return text.replace(
    /\b(https?:\/\/)(?:[^\s/]*@)?([^\s?#]*)(\?\S*)?/gi,
    (_url, scheme: string, place: string, query?: string) => (query ? `${scheme}${place}?${HIDDEN}` : scheme + place),
  );
}

/** An actor's context without what may be secret: the reader may have the right to it, but a screen gets shared. */
export function redact(value: unknown, key = "", inValueList = false): unknown {
  if (HIDDEN_WHOLE.test(key)) return HIDDEN;
  if (Array.isArray(value))
    return value.map((each, index) => (key === "command" && index > 0 ? HIDDEN : redact(each, key, inValueList)));
  const hidesValues = inValueList || VALUE_LISTS.has(key);
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, redact(each, name, hidesValues)]));
  }
  if (typeof value !== "string") return value;
  const isName = key === "name" || key === "key";
  return SOUNDS_SECRET.test(key) || (hidesValues && !isName) ? HIDDEN : redactText(value);
}
