import { formatProblem, type Path, type Problem, type ProblemCode } from "../../../protocol/resources/index.js";

export interface Position {
  file: string;
  /** From 1. */
  line: number;
}

export interface FileProblem extends Problem, Position {}

/** Something the user should know that does not stop the document. */
export interface Notice extends Position {
  code: "skipped-kind" | "ignored-field" | "runtime-limit" | "repeated-key" | "warning";
  message: string;
}

export interface ManifestDocument extends Position {
  ok: true;
  /** Plain JSON. Aliases may share one object, so do not change it. */
  value: unknown;
  notices: Notice[];
  /** The line of the field at `path`, or of its nearest ancestor that is written. */
  lineOf(path: Path): number;
}

export interface UnreadableDocument extends Position {
  ok: false;
  problems: FileProblem[];
}

export type ReadDocument = ManifestDocument | UnreadableDocument;

/** Ends the reading of a document, or of a file. It never leaves this folder. */
export class ReadError extends Error {
  constructor(
    readonly line: number,
    message: string,
    readonly remedy: string,
    readonly code: ProblemCode = "SyntaxError",
  ) {
    super(message);
  }
}

export function unreadable(file: string, error: unknown): UnreadableDocument {
  if (!(error instanceof ReadError)) throw error;
  const { line, code, message, remedy } = error;
  return { ok: false, file, line, problems: [{ file, line, field: "", value: undefined, code, message, remedy }] };
}

/** Returns a function from an offset in `text` to its line. */
export function lineFinder(text: string): (offset: number) => number {
  const starts = [0];
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) starts.push(at + 1);
  return (offset) => {
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

export function formatFileProblem(problem: FileProblem): string {
  return `${problem.file}:${problem.line}: ${formatProblem(problem)}`;
}

export function formatNotice({ file, line, message }: Notice): string {
  return `${file}:${line}: ${message}`;
}
