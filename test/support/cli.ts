import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterAll } from "vitest";
import { stringify } from "yaml";
import type { CommandOptions, CommandResult } from "./command.js";
import type { Dev } from "./dev.js";

export function toYaml(...documents: object[]): string {
  return documents.map((document) => stringify(document)).join("---\n");
}

/** A folder that lasts as long as the test file. */
export function useFolder() {
  const dir = mkdtempSync(path.join(tmpdir(), "stadion-cli-"));
  afterAll(() => rmSync(dir, { recursive: true, force: true }));
  function write(name: string, content: string | Uint8Array): string {
    const file = path.join(dir, name);
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, content);
    return file;
  }
  return { dir, write };
}

/** Runs command lines, split at spaces, and throws if one does not end as its name says. */
export function commandsOf(dev: Pick<Dev, "cli">) {
  async function run(line: string, code: number, options?: CommandOptions): Promise<CommandResult> {
    const result = await dev.cli(line.split(" "), options);
    if (result.code === code) return result;
    throw new Error(`"stadion ${line}" exited with ${result.code}:\n${result.stdout}${result.stderr}`);
  }
  return {
    /** Gives standard output. */
    succeeds: async (line: string, options?: CommandOptions) => (await run(line, 0, options)).stdout,
    /** Gives standard error. */
    fails: async (line: string, options?: CommandOptions) => (await run(line, 1, options)).stderr,
  };
}
