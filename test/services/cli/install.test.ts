import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../../services/lib/system/index.js";
import { spawnCommand } from "../../support/command.js";
import { temporaryFolder, writeProgram } from "../../support/folder.js";

test("before start and test, npm ci runs only if a dependency is missing or stale, and its failure counts", async () => {
  const cwd = temporaryFolder();
  const write = (file: string, content: object) => writeFileSync(path.join(cwd, file), JSON.stringify(content));
  write("package.json", { devDependencies: { "some-tool": "^2" } });
  write("package-lock.json", { packages: { "node_modules/some-tool": { version: "2.0.0" } } });
  const env = { PATH: path.dirname(writeProgram(path.join(cwd, "bin/npm"), 'echo "$1"; exit 7')) };
  const install = () =>
    spawnCommand(process.execPath, [path.join(packageRoot, "services/cli/install.js")], { cwd, env }).ended;

  expect(await install()).toMatchObject({ code: 7, stdout: "ci\n" });
  mkdirSync(path.join(cwd, "node_modules/some-tool"), { recursive: true });
  write("node_modules/some-tool/package.json", { version: "1.0.0" });
  expect(await install()).toMatchObject({ code: 7, stdout: "ci\n" });
  write("node_modules/some-tool/package.json", { version: "2.0.0" });
  expect(await install()).toEqual({ code: 0, stdout: "", stderr: "" });
});
