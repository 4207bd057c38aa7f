import {
  admit,
  closestSpelling,
  isJsonObject,
  RESOURCE_KINDS,
  shown,
  type KindName,
  type FieldValidation,
  type JsonObject,
  type Problem,
  type ResourceOfKind,
} from "../../../protocol/resources/index.js";
import { templateNotices } from "../../../protocol/resources/pod-verdicts.js";
import type { FileProblem, ManifestDocument, Notice, Position } from "./documents.js";
import { readManifests } from "./read.js";

type Accepted = { [Kind in KindName]: { kind: Kind; resource: ResourceOfKind[Kind] } }[KindName] & {
  verdict: "accepted";
  /** The object as it is written in the file, without defaults. */
  written: JsonObject;
};

export type CheckedManifest = Position & { notices: Notice[] } & (
    Accepted | { verdict: "refused"; problems: FileProblem[] } | { verdict: "skipped" }
  );

const OWN_GROUPS = [...new Set(RESOURCE_KINDS.map(({ group }) => group))].filter(Boolean);

/** Why a document is meant for another system, or undefined if its kind is Stadion's or a misspelling of one. */
function reasonToSkip({ kind: name, apiVersion }: JsonObject): string | undefined {
  if (typeof name !== "string" || typeof apiVersion !== "string" || !name) return undefined;
  const [group = ""] = apiVersion.split("/");
  const kind = RESOURCE_KINDS.find(({ singular }) => singular === name.toLowerCase());
  const isOwnGroup = /agones|stadion/i.test(group) || closestSpelling(group, OWN_GROUPS) !== undefined;
  // Other projects also have kinds named Fleet, Host or GameServer. Their API groups always contain a dot.
  const isOwnKind = kind && (isOwnGroup || !group.includes(".") || kind.otherApiVersions.includes(apiVersion));
  const isWritable = kind?.verbs.some((verb) => verb === "create" || verb === "update");
  if (isOwnKind) return isWritable ? undefined : "only the cluster writes this kind";
  return isOwnGroup ? undefined : `Stadion has no such kind in ${shown(apiVersion)}`;
}

const NOTICE_CODES = { ignored: "ignored-field", limited: "runtime-limit", refused: "refused-field" } as const;

function title({ kind, metadata }: JsonObject): string {
  const name = isJsonObject(metadata) && metadata.name;
  return `${shown(kind).slice(1, -1)}${name ? ` ${shown(name)}` : ""}`;
}

export function checkDocument(document: ManifestDocument, fieldValidation?: FieldValidation): CheckedManifest {
  const { file, line, value } = document;
  const reason = isJsonObject(value) && reasonToSkip(value);
  if (reason) {
    const notice: Notice = { file, line, code: "skipped-kind", message: `skipped ${title(value)}: ${reason}` };
    return { file, line, verdict: "skipped", notices: [notice] };
  }
  const admission = admit(value, { fieldValidation });
  if (!admission.ok) {
    const locate = (problem: Problem): FileProblem => ({ ...problem, file, line: document.lineOf(problem.path ?? []) });
    const problems = admission.problems.map(locate).sort((a, b) => a.line - b.line);
    return { file, line, verdict: "refused", problems, notices: document.notices };
  }
  const { ok, warnings, requestedState, ...admitted } = admission;
  const notices = [
    ...document.notices,
    ...warnings.map((message): Notice => ({ file, line, code: "warning", message })),
    ...templateNotices(admitted.resource).map(({ verdict, field, path, message }): Notice => ({
      file,
      line: document.lineOf(path),
      code: NOTICE_CODES[verdict],
      message: `${field} ${message}`,
    })),
  ].sort((a, b) => a.line - b.line);
  return { ...admitted, file, line, verdict: "accepted", written: value as JsonObject, notices };
}

/** A verdict on each document of a file. It needs no cluster, and never throws. */
export function checkManifests(bytes: Uint8Array, fileName: string): CheckedManifest[] {
  return readManifests(bytes, fileName).map((document) => {
    if (document.ok) return checkDocument(document);
    const { file, line, problems } = document;
    return { file, line, verdict: "refused", problems, notices: [] };
  });
}
