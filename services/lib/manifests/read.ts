import { isUtf8 } from "node:buffer";
import { isJsonObject } from "../../../protocol/resources/index.js";
import { decode } from "./decode.js";
import { lineFinder, unreadable, type ManifestDocument, type ReadDocument } from "./documents.js";
import { splitJsonStream } from "./json-stream.js";
import { MANIFEST_DOCUMENTS_MAX } from "./limits.js";
import { indentContinuations } from "./yaml-continuations.js";
import { checkTokenCount, parseYaml, syntaxError, tooManyDocuments } from "./yaml-syntax.js";
import { ValueReader } from "./yaml-values.js";

/** Replaces a List by its items. Those of a typed list, such as FleetList, may leave out their kind. */
function expandLists(document: ManifestDocument): ManifestDocument[] {
  const { value: list } = document;
  if (!isJsonObject(list) || typeof list.kind !== "string" || !list.kind.endsWith("List")) return [document];
  const items = list.items ?? (list.kind === "List" || "items" in list ? [] : undefined);
  if (!Array.isArray(items)) return [document];
  const implied = list.kind === "List" ? {} : { apiVersion: list.apiVersion, kind: list.kind.slice(0, -"List".length) };
  return items.flatMap((item: unknown, index) =>
    expandLists({
      ...document,
      line: document.lineOf(["items", index]),
      value: isJsonObject(item) ? { ...implied, ...item } : item,
      notices: index === 0 ? document.notices : [],
      lineOf: (path) => document.lineOf(["items", index, ...path]),
    }),
  );
}

function readYaml(source: string, file: string, linesBefore: number, isUtf8File: boolean): ReadDocument[] {
  const text = indentContinuations(source);
  const findLine = lineFinder(text);
  const lineAt = (offset: number): number => linesBefore + findLine(offset);
  const reader = new ValueReader(file, lineAt, isUtf8File);
  return parseYaml(text).flatMap((document): ReadDocument[] => {
    try {
      const error = syntaxError(document, text, lineAt);
      if (error) throw error;
      const { value, notices } = reader.readDocument(document.contents);
      if (value === null) return [];
      const line = lineAt(document.contents?.range[0] ?? 0);
      return expandLists({
        ok: true,
        file,
        line,
        value,
        notices,
        lineOf: (path) => reader.lineOf(value, path) ?? line,
      });
    } catch (error) {
      return [unreadable(file, error)];
    }
  });
}

/**
 * Reads a file of YAML or JSON as kubectl would. Empty documents are left out, and a List gives its items.
 * A document that cannot be read does not hide the others. Never throws.
 */
export function readManifests(bytes: Uint8Array, fileName: string): ReadDocument[] {
  try {
    const text = decode(bytes);
    checkTokenCount(text);
    const [lineAt, isUtf8File] = [lineFinder(text), isUtf8(bytes)];
    const parts = splitJsonStream(text) ?? [{ start: 0, end: text.length }];
    const documents = parts.flatMap(({ start, end }) =>
      readYaml(text.slice(start, end), fileName, lineAt(start) - 1, isUtf8File),
    );
    const firstTooMany = documents[MANIFEST_DOCUMENTS_MAX];
    if (firstTooMany) throw tooManyDocuments(firstTooMany.line);
    return documents;
  } catch (error) {
    return [unreadable(fileName, error)];
  }
}
