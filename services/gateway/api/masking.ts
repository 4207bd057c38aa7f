import { isJsonObject, LAST_APPLIED_ANNOTATION } from "../../../protocol/resources/index.js";

const HIDDEN = "<hidden>";
/** Lists of name and value, in which people put credentials. */
const VALUE_LISTS = ["headers", "args", "env"];
/** They repeat the spec, or hold what an outside service answered. */
const LEFT_OUT = ["managedFields", "fetched", LAST_APPLIED_ANNOTATION];

function withoutCredentials(url: string): string {
  return url.replace(/\/\/[^/?#]*@/, `//${HIDDEN}@`).replace(/\?.*/s, `?${HIDDEN}`);
}

/** An actor's context as a page may show it. */
export function masked(value: unknown, key = ""): unknown {
  if (typeof value === "string") return key === "url" || key === "address" ? withoutCredentials(value) : value;
  if (Array.isArray(value)) return value.map((item) => masked(item, key));
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value).filter(([name]) => !LEFT_OUT.includes(name));
  const isHidden = (name: string): boolean => name === "value" && VALUE_LISTS.includes(key);
  return Object.fromEntries(members.map(([name, member]) => [name, isHidden(name) ? HIDDEN : masked(member, name)]));
}
