import { LineCounter } from "yaml";
import { formatProblem, type Path, type Problem, type ProblemCode } from "../../../protocol/resources/index.js";

export interface Position {
  file: string;
  /** The first line is 1. */
  line: number;
}

export interface FileProblem extends Problem, Position {}

/** Something the user should know that does not stop the document. */
export interface Notice extends Position {
  code: "skipped-kind" | "ignored-field" | "refused-field" | "runtime-limit" | "repeated-key" | "warning";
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

/** Stops the reading of a document or a file. `readManifests` catches it, and reports it as a problem. */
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

/** The file passes one of the limits on its size. */
export function tooLarge(line: number, excess: string, code: ProblemCode = "FieldValueTooLong"): ReadError {
  return new ReadError(line, `the file ${excess}`, "split it into several files", code);
}

export function unreadable(file: string, error: unknown): UnreadableDocument {
  if (!(error instanceof ReadError)) throw error;
  const { line, code, message, remedy } = error;
  return { ok: false, file, line, problems: [{ file, line, field: "", value: undefined, code, message, remedy }] };
}

/** Returns a function from an offset in `text` to its line. */
export function lineFinder(text: string): (offset: number) => number {
  const counter = new LineCounter();
  counter.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) counter.addNewLine(index + 1);
  return (offset) => counter.linePos(offset).line;
}

export function formatFileProblem(problem: FileProblem): string {
  return `${problem.file}:${problem.line}: ${formatProblem(problem)}`;
}

export function formatNotice({ file, line, message }: Notice): string {
  return `${file}:${line}: ${message}`;
}
