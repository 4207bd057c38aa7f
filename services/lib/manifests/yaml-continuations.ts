import { lexemes } from "./yaml-syntax.js";

const REPAIRS_MAX = 50;
/** Each repair reads the file again, so a long file gets fewer. */
const CHARACTERS_REREAD_MAX = 2_000_000;
const CONTINUATION_LENGTH_MAX = 32 * 1024;

const QUOTED = String.raw`"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'(?!')`;

/** The offset after the quote or bracket that closes the one at `start`, if that is the end of a value. */
function closingOffset(text: string, start: number): number | undefined {
  const rest = text.slice(start, start + CONTINUATION_LENGTH_MAX);
  let depth = 0;
  for (const { 0: part, index } of rest.matchAll(new RegExp(String.raw`(?<!\w)(?:${QUOTED})|\s#.*|[[\]{}]`, "g"))) {
    if (index > 0 && depth === 0) return undefined;
    if (part === "[" || part === "{") depth++;
    if (part === "]" || part === "}") depth--;
    if (depth > 0) continue;
    const end = index + part.length;
    return /^[ \t]*(#|\n|$)/.test(rest.slice(end)) && !/^---/m.test(rest.slice(0, end)) ? start + end : undefined;
  }
  return undefined;
}

function isClosed(quoted: string): boolean {
  return quoted
    .slice(1)
    .replace(quoted.startsWith('"') ? /\\[^]/g : /''/g, "")
    .endsWith(quoted.charAt(0));
}

/** The offset, at `from` or later, of the first quoted or bracketed value that the lexer ends before it is closed. */
function firstCutShort(text: string, from: number): number | undefined {
  let opened = 0;
  for (const { type, source, offset, depth } of lexemes(text)) {
    if (depth === 0 && type !== "flow-error-end") opened = offset;
    const isOpenQuote = type?.endsWith("quoted-scalar") && !isClosed(source);
    if ((type === "flow-error-end" || isOpenQuote) && opened >= from) return opened;
  }
  return undefined;
}

/**
 * YAML requires the later lines of a quoted or bracketed value to be indented past its key. kubectl does not, and real
 * manifests rely on that. Leading spaces on such lines are ignored, so adding some changes no value or line number.
 */
export function indentContinuations(source: string): string {
  let [text, from] = [source, 0];
  for (let repairs = 0; repairs < REPAIRS_MAX && (repairs + 1) * text.length < CHARACTERS_REREAD_MAX; repairs++) {
    const start = firstCutShort(text, from);
    if (start === undefined) break;
    const end = closingOffset(text, start) ?? start;
    const column = start - text.lastIndexOf("\n", start) - 1;
    const indented = text.slice(start, end).replaceAll("\n", `\n${" ".repeat(Math.min(column, 128))}`);
    text = text.slice(0, start) + indented + text.slice(end);
    from = start + 1;
  }
  return text;
}
