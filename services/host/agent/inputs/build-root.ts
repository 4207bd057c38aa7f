import { existsSync } from "node:fs";
import path from "node:path";
import type { Container } from "../../../../protocol/resources/index.js";
import type { HostBuild } from "./build-fetcher.js";

const INTERPRETER = /^(sh|bash|dash|node|python[\d.]*|dotnet|mono)$/;

/** The file of the build that a container runs, if its command shows that. */
function programOf({ command = [], args = [], workingDir = "" }: Container): string | undefined {
  const [first = "", second = "-"] = command.length > 0 ? [...command, ...args] : [];
  const isScript = INTERPRETER.test(path.basename(first)) && !second.startsWith("-");
  const program = isScript ? second : first.includes("/") ? first : undefined;
  return program === undefined || path.isAbsolute(program) ? undefined : path.join(".", workingDir, program);
}

/**
 * Many archives hold one folder, named for their version. The command may name it or leave it out, so that folder is
 * the build's root only if the program is found there and not above.
 */
export function rootOfBuild({ folder, topFolder }: HostBuild, containers: Container[]): string {
  if (topFolder === undefined) return folder;
  const programs = containers.flatMap((container) => programOf(container) ?? []);
  const hasProgram = (root: string): boolean => programs.some((program) => existsSync(path.join(root, program)));
  const inner = path.join(folder, topFolder);
  return !hasProgram(folder) && hasProgram(inner) ? inner : folder;
}
