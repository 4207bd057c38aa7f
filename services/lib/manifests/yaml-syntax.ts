import { Composer, CST, Lexer, Parser, visit, type Document, type Tags, type YAMLError } from "yaml";
import { tooLarge, lineFinder, ReadError } from "./documents.js";
import { MANIFEST_DEPTH_MAX, MANIFEST_DOCUMENTS_MAX, MANIFEST_TOKENS_MAX } from "./limits.js";

export const PLACEHOLDER_REMEDY = "render the template first; or, if this is meant as text, put it in quotes";

function tooDeep(line: number): ReadError {
  const message = `the file is nested more than ${MANIFEST_DEPTH_MAX} levels`;
  return new ReadError(line, message, "check the brackets and the indentation", "FieldValueInvalid");
}

export function tooManyDocuments(line: number): ReadError {
  return tooLarge(line, `has more than ${MANIFEST_DOCUMENTS_MAX} documents`, "FieldValueTooMany");
}

interface Lexeme {
  type: CST.TokenType | null;
  source: string;
  offset: number;
  /** How many pairs of brackets are around it. */
  depth: number;
}

/** The lexer's output, with the position of each piece. */
export function* lexemes(text: string): Generator<Lexeme> {
  let [offset, depth, isScalarText] = [0, 0, false];
  for (const source of new Lexer().lex(text)) {
    const type: Lexeme["type"] = isScalarText ? null : CST.tokenType(source);
    isScalarText = type === "scalar";
    if (type === "flow-map-end" || type === "flow-seq-end") depth = Math.max(0, depth - 1);
    if (type === "flow-error-end") depth = 0;
    yield { type, source, offset, depth };
    if (type === "flow-map-start" || type === "flow-seq-start") depth++;
    // These three are markers of the lexer's own, and are not in the text.
    if (type !== "scalar" && type !== "doc-mode" && type !== "flow-error-end") offset += source.length;
  }
}

/** Lexing is far cheaper than parsing, so a file that would take long is refused first. */
export function checkTokenCount(text: string): void {
  if (text.length * 2 < MANIFEST_TOKENS_MAX) return;
  const lexer = new Lexer().lex(text);
  for (let count = 0; !lexer.next().done; count++) {
    if (count >= MANIFEST_TOKENS_MAX) throw tooLarge(1, `has more than ${MANIFEST_TOKENS_MAX} words and signs`);
  }
}

/** Feeds the parser one lexeme at a time, to stop at the depth limit before the composer recurses. */
function* tokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let documents = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "document" && ++documents > MANIFEST_DOCUMENTS_MAX)
        throw tooManyDocuments(lineFinder(text)(parser.offset));
      yield token;
    }
    if (parser.stack.length > MANIFEST_DEPTH_MAX) throw tooDeep(lineFinder(text)(parser.offset));
  }
  yield* parser.end();
}

/** kubectl reads YAML 1.1 (`yes` is true, `0644` is octal) and also `0o644`, but leaves dates and `12:30` as text. */
function kubectlTags(tags: Tags): Tags {
  const isKept = (tag: Tags[number]): boolean =>
    typeof tag === "object" && /:(map|seq|str|null|bool|int|float)$/.test(tag.tag) && tag.format !== "TIME";
  return [...tags.filter(isKept), "intOct"];
}

export function parseYaml(text: string): Document.Parsed[] {
  const composer = new Composer({
    schema: "yaml-1.1",
    customTags: kubectlTags,
    resolveKnownTags: false,
    merge: false,
    uniqueKeys: false,
  });
  // The library makes an Error for every misplaced character, and their stack traces would take most of the time.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return [...composer.compose(tokens(text))];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Lines that get into a file by pasting from a web page or a chat, or by an unfinished merge. */
const PASTED_LINES: [pattern: RegExp, why: string, remedy: string][] = [
  [/^[ \w./-]*:?[\u00a0\u2000-\u200b\u3000]/m, "this line has a non-breaking space", "retype it with ordinary spaces"],
  [/^```/m, "this line is a Markdown fence", "remove it"],
  [/^ *\/\//m, "neither YAML nor JSON has // comments", "remove the line, or begin it with #"],
  [/^(<{7}|={7}|>{7})/m, "this line is a conflict marker", "finish the merge"],
];

function remedyFor({ code, message }: YAMLError, line: string, isJson: boolean): string {
  if (code === "TAB_AS_INDENT") return "indent with spaces, not tabs";
  if (line.includes("{{")) return PLACEHOLDER_REMEDY;
  if (code === "BAD_DQ_ESCAPE") return "double the backslash, or use single quotes";
  if (isJson || /flow/i.test(message)) return "check the commas and brackets, on this line and around it";
  if (/^ *\t/.test(line)) return "indent with spaces, not tabs";
  if (code === "BAD_SCALAR_START" || /(^|[:-]) [[{*&!|>"']/.test(line))
    return "close what the value opens; or, if it is meant as text, put all of it in quotes";
  return 'line the key up with its neighbours, put a space after its colon, and quote a value that holds ": "';
}

/** The offset of the opening quote of the unclosed value that ends at `end`. */
function quoteStart(document: Document.Parsed, end: number): number {
  let start = end - 1;
  visit(document, {
    Scalar(_, { type, range }) {
      if (type?.startsWith("QUOTE") && range?.[1] === end) start = range[0];
    },
  });
  return start;
}

/** Reports only the first error, because it usually causes the later ones. */
export function syntaxError(
  document: Document.Parsed,
  text: string,
  lineAt: (offset: number) => number,
): ReadError | undefined {
  // kubectl accepts a comment that follows a quote, a bracket or a comma with no space.
  const errors = document.errors.filter(({ message }) => !message.startsWith("Comments must be separated"));
  const [error] = errors.toSorted((left, right) => left.pos[0] - right.pos[0]);
  if (!error) return undefined;
  const offset = Math.min(error.pos[0], text.length - 1);
  const refuse = (at: number, why: string, remedy: string): ReadError =>
    new ReadError(lineAt(at), `not valid YAML: ${why}`, remedy);
  // A pasted line is the cause, even if the parser reports the error on a later line.
  const [start] = document.range;
  const lineEnd = text.indexOf("\n", offset);
  const upToError = text.slice(start, lineEnd < 0 ? undefined : lineEnd);
  for (const [pattern, why, remedy] of PASTED_LINES) {
    const at = upToError.search(pattern);
    if (at >= 0) return refuse(start + at, why, remedy);
  }
  if (/closing .?quote/.test(error.message))
    return refuse(quoteStart(document, error.pos[0]), "this quote never ends", "close the quote");
  // A key that is indented too far is parsed as part of the value above it, so the error begins a line too early.
  const runOn = errors.find(({ code, pos }) => code === "MULTILINE_IMPLICIT_KEY" && pos[0] === offset);
  if (runOn && error.code === "BLOCK_AS_IMPLICIT_KEY") {
    return refuse(
      runOn.pos[1],
      "this line is indented under a key that already has a value",
      "line it up with the key above",
    );
  }
  const [line = ""] = text.slice(text.lastIndexOf("\n", offset - 1) + 1).split("\n", 1);
  // After a colon the library quotes the source, which may be a secret.
  const [message = ""] = error.message.split(": ", 1);
  return refuse(offset, message, remedyFor(error, line, text.charAt(document.contents?.range[0] ?? 0) === "{"));
}
