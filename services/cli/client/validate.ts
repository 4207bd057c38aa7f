import { formatNotice } from "../../../protocol/manifests/index.js";
import { loadManifests, problemLines, refuseIfAny, type FileOptions, type Manifest } from "./manifests.js";
import { printData, qualifiedName } from "./output.js";
import { print } from "./terminal.js";

export async function validate(options: FileOptions & { output?: "json" | "yaml" }): Promise<void> {
  const manifests = await loadManifests(options);
  if (options.output) printData({ documents: manifests.map(findingsOf) }, options.output);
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
