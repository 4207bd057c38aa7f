/** JSON as Agones' Go code reads it, where that is more lenient than `JSON.parse`. */

const NUMBER = /^-?\d{1,20}(\.\d{1,20})?(e[+-]?\d{1,3})?$/i;

/** Protobuf's JSON takes any spelling of a number inside quotes, such as `"1e3"`. Other values are left as they are. */
export function unquotedNumber(value: unknown): unknown {
  return typeof value === "string" && NUMBER.test(value) ? Number(value) : value;
}

/** Where the object that starts the text ends, or 0. */
function endOfObject(text: string): number {
  let [depth, isInText] = [0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (isInText && character === "\\") at++;
    else if (character === '"') isInText = !isInText;
    else if (!isInText && character === "{") depth++;
    else if (!isInText && character === "}" && --depth === 0) return at + 1;
  }
  return 0;
}

/**
 * Go's decoder reads one value and no further, so a C string's closing zero does no harm. No value is an empty object.
 * Throws if what follows has a quote: that is a field, behind a brace that closed too soon.
 */
export function parseRequestJson(text: string): unknown {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    const end = endOfObject(text);
    if (end === 0 || text.includes('"', end)) throw error;
    return JSON.parse(text.slice(0, end));
  }
}

/** A struct's field, whatever the case of its key. The last one that is not null counts. */
export function structField(object: unknown, name: string): unknown {
  if (typeof object !== "object" || object === null) return undefined;
  const entries: [string, unknown][] = Object.entries(object);
  return entries.findLast(([key, value]) => value !== null && key.toLowerCase() === name)?.[1];
}
