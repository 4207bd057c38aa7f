import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";
import { spawnCommand } from "../support/command.js";
import { temporaryFolder } from "../support/folder.js";

test("a build removes the output of sources that have gone, and keeps the declarations of the rest", async () => {
  const cwd = temporaryFolder();
  for (const part of ["protocol", "actors", "services", "build.js", "package.json", "tsconfig.json"])
    cpSync(path.join(packageRoot, part), path.join(cwd, part), { recursive: true });
  const modules = path.resolve(createRequire(import.meta.url).resolve("typescript/package.json"), "../..");
  symlinkSync(modules, path.join(cwd, "node_modules"));
  const inDist = (file: string) => path.join(cwd, "dist", file);
  const [stale, current] = [
    ["protocol/gone.js", "protocol/gone.d.ts", "services/gone/index.js", "chunks/GONE.js"],
    "protocol/codec.d.ts",
  ];
  for (const file of [...stale, current]) {
    mkdirSync(path.dirname(inDist(file)), { recursive: true });
    writeFileSync(inDist(file), "");
  }

  expect(await spawnCommand(process.execPath, ["build.js"], { cwd }).ended).toMatchObject({ code: 0 });
  const sought = [...stale, "services/gone", current, "services/cli/main.js"];
  expect(sought.filter((file) => existsSync(inDist(file)))).toEqual([current, "services/cli/main.js"]);
});

test("what a running process imports later has a path that an upgrade keeps", () => {
  const dist = path.join(packageRoot, "dist");
  const imported = readdirSync(dist, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js") && !file.startsWith("services/console"))
    .flatMap((file) =>
      [...readFileSync(path.join(dist, file), "utf8").matchAll(/import\("(\.[^"]+)"\)/g)].map(([, name]) =>
        path.join(file, "..", name!),
      ),
    );
  expect(imported).toContain("services/host/keeper/confine/libc.js");
  expect(imported.filter((file) => file.startsWith("chunks"))).toEqual([]);
});
