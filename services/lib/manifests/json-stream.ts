import { lineFinder } from "./documents.js";
import { MANIFEST_DOCUMENTS_MAX } from "./limits.js";
import { lexemes, tooManyDocuments } from "./yaml-syntax.js";

/**
 * kubectl reads JSON objects that follow one another with no `---` between them, as jq prints them. Returns where each
 * begins and ends, or undefined if the text is anything else. JSON is YAML, so each is then read like any document.
 */
export function splitJsonStream(text: string): { start: number; end: number }[] | undefined {
  const objects: { start: number; end: number }[] = [];
  let start = 0;
  for (const { type, offset, depth } of lexemes(text)) {
    if (depth > 0 || type === "space" || type === "newline" || type === "doc-mode") continue;
    if (type === "flow-map-start") start = offset;
    else if (type !== "flow-map-end" || start < (objects.at(-1)?.end ?? 0)) return undefined;
    else objects.push({ start, end: offset + 1 });
    if (objects.length > MANIFEST_DOCUMENTS_MAX) throw tooManyDocuments(lineFinder(text)(offset));
  }
  return text.slice(objects.at(-1)?.end).trim() === "" ? objects : undefined;
}
