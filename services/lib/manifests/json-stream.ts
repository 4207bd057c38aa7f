import { lineFinder } from "./documents.js";
import { MANIFEST_DEPTH_MAX, MANIFEST_DOCUMENTS_MAX } from "./limits.js";
import { tooDeep, tooManyDocuments } from "./yaml-syntax.js";

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * kubectl reads JSON objects that follow one another with nothing between, as jq prints them. Returns where each
 * begins and ends, or undefined if the text is anything else. JSON is YAML, so each is then read like any document.
 */
export function splitJsonStream(text: string): { start: number; end: number }[] | undefined {
  const objects: { start: number; end: number }[] = [];
  let [depth, start, isInText] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (isInText) {
      if (character === "\\") at++;
      else isInText = character !== '"';
    } else if (depth === 0 && character !== "{") {
      if (!" \t\n".includes(character)) return undefined;
    } else if (character === "{" || character === "[") {
      if (depth++ === 0) start = at;
      if (depth > MANIFEST_DEPTH_MAX) throw tooDeep(lineFinder(text)(at));
    } else if (character === "}" || character === "]") {
      if (--depth > 0) continue;
      if (!isJson(text.slice(start, at + 1))) return undefined;
      if (objects.push({ start, end: at + 1 }) > MANIFEST_DOCUMENTS_MAX) throw tooManyDocuments(lineFinder(text)(at));
    } else {
      isInText = character === '"';
    }
  }
  return depth === 0 ? objects : undefined;
}
