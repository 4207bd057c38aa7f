import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import path from "node:path";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import {
  checkDocument,
  formatFileProblem,
  MANIFEST_BYTES_MAX,
  readManifests,
  type CheckedManifest,
  type FileProblem,
} from "../../lib/manifests/index.js";
import { findKind, type Path, type ResourceKind } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import { errorCode } from "../../lib/system/index.js";
import { note } from "../../lib/terminal/terminal.js";

export interface FileOptions {
  filename: string[];
  recursive?: boolean;
}

export type Manifest = CheckedManifest & { lineOf(path: Path): number };
export type AcceptedManifest = Extract<Manifest, { verdict: "accepted" }>;

const MANIFEST_FILE = /\.(ya?ml|json)$/i;
const STANDARD_INPUT = "<stdin>";

/** A verdict on every document of the files, in order. A file that cannot be read counts as a refused document. */
export async function loadManifests({ filename, recursive = false }: FileOptions): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const named of new Set(filename)) {
    const files = await filesIn(named, recursive).catch((error: unknown) => void manifests.push(unread(named, error)));
    for (const file of files ?? [])
      manifests.push(...(await loadFile(file).catch((error: unknown) => [unread(file, error)])));
  }
  if (manifests.length > 0) return manifests;
  const where = filename.map((file) => (file === "-" ? "standard input" : file)).join(", ");
  throw new StadionError("Invalid", `there is no document in ${where}: a manifest begins with apiVersion and kind`);
}

async function filesIn(named: string, recursive: boolean): Promise<string[]> {
  if (/^https?:\/\//.test(named))
    throw new StadionError("Invalid", 'is an address (download it, or pipe it to "-f -")');
  if (named === "-" || !(await stat(named)).isDirectory()) return [named];
  // Names with a leading dot are editors' copies, macOS's "._" files and tools' own folders.
  const isHidden = (name: string): boolean => name.split(path.sep).some((step) => step.startsWith("."));
  const names = (await readdir(named, { recursive })).filter((name) => MANIFEST_FILE.test(name) && !isHidden(name));
  if (names.length > 0) return names.sort().map((name) => path.join(named, name));
  throw new StadionError("Invalid", `has no .yaml, .yml or .json file${recursive ? "" : " (-R looks in its folders)"}`);
}

async function loadFile(file: string): Promise<Manifest[]> {
  if (file === "-" && process.stdin.isTTY) note("Reading manifests from the keyboard. End them with Ctrl-D.");
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    // One byte over is enough for the reader to refuse the file.
    if ((size += chunk.length) > MANIFEST_BYTES_MAX) break;
  }
  return readManifests(Buffer.concat(chunks), file === "-" ? STANDARD_INPUT : file).map((document) => {
    if (document.ok) return { ...checkDocument(document), lineOf: (at) => document.lineOf(at) };
    return refused(document.file, document.line, document.problems);
  });
}

function refused(file: string, line: number, problems: FileProblem[]): Manifest {
  return { file, line, verdict: "refused", problems, notices: [], lineOf: () => line };
}

function unread(file: string, error: unknown): Manifest {
  const known: Record<string, string> = { ENOENT: "does not exist (check the path)", EACCES: "may not be read by you" };
  const message = known[errorCode(error) ?? ""] ?? messageOf(error);
  return refused(file, 0, [{ file, line: 0, field: "", value: undefined, code: "SyntaxError", message, remedy: "" }]);
}

export function problemLines(manifests: Manifest[]): string[] {
  return manifests
    .flatMap((manifest) => (manifest.verdict === "refused" ? manifest.problems : []))
    .map((problem) => (problem.line === 0 ? `${problem.file}: ${problem.message}` : formatFileProblem(problem)));
}

/** All the problems in one message, each on a line that an editor can jump to. */
export function refuseIfAny(problems: string[], consequence = ""): void {
  if (problems.length === 0) return;
  throw new StadionError(
    "Invalid",
    [`${counted(problems.length, "problem")} found${consequence}:`, ...problems].join("\n"),
  );
}

export function acceptedOf(manifests: Manifest[]): AcceptedManifest[] {
  return manifests.filter((manifest) => manifest.verdict === "accepted");
}

/** A document that names one namespace while -n names another is probably a mistake. */
export function namespaceClashes(manifests: AcceptedManifest[], flag: string | undefined): string[] {
  return manifests.flatMap(({ file, resource, lineOf }) => {
    const { namespace } = resource.metadata;
    if (!flag || !namespace || namespace === flag) return [];
    const remedy = `leave out -n and STADION_NAMESPACE, or change the document`;
    return `${file}:${lineOf(["metadata", "namespace"])}: metadata.namespace: "${namespace}" is not "${flag}" (${remedy})`;
  });
}

/** The stored objects that the files name. */
export async function namedIn(
  files: FileOptions & { namespace?: string },
  fallbackNamespace: string,
): Promise<{ kind: ResourceKind; namespace: string; name: string }[]> {
  const manifests = await loadManifests(files);
  const accepted = acceptedOf(manifests);
  refuseIfAny([...problemLines(manifests), ...namespaceClashes(accepted, files.namespace)], ", so nothing was deleted");
  return accepted.flatMap(({ kind, resource: { metadata }, file, line }) => {
    if (kind !== "GameServerAllocation" && metadata.name !== "") {
      return { kind: findKind(kind), namespace: metadata.namespace || fallbackNamespace, name: metadata.name };
    }
    note(`${file}:${line}: skipped a ${kind}: it names no stored object`);
    return [];
  });
}
