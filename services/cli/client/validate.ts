import { formatNotice } from "../../lib/manifests/index.js";
import { acceptedOf, loadManifests, problemLines, refuseIfAny, type FileOptions, type Manifest } from "./manifests.js";
import type { OutputFormat } from "./options.js";
import { isData, printData, qualifiedName } from "./output.js";
import { print } from "../../lib/terminal/terminal.js";

export async function validate(options: FileOptions & { output?: OutputFormat }): Promise<void> {
  const manifests = await loadManifests(options);
  if (isData(options.output)) printData({ documents: manifests.map(findingsOf) }, options.output);
  else if (options.output === "name") acceptedOf(manifests).forEach(({ resource }) => print(qualifiedName(resource)));
  else manifests.flatMap(linesOf).forEach((line) => print(line));
  refuseIfAny(problemLines(manifests));
}

function linesOf(manifest: Manifest): string[] {
  const notices = manifest.notices.map(formatNotice);
  if (manifest.verdict !== "accepted") return notices;
  return [`${manifest.file}:${manifest.line}: ${qualifiedName(manifest.resource)} is valid`, ...notices];
}

function findingsOf(manifest: Manifest): object {
  const { file, line, verdict, notices } = manifest;
  const problems = manifest.verdict === "refused" ? manifest.problems.map(({ path, ...problem }) => problem) : [];
  const object = manifest.verdict === "accepted" ? qualifiedName(manifest.resource) : undefined;
  return { file, line, verdict, object, problems, notices };
}
