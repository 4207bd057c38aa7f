import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { Linter } from "eslint";
import { describe, expect, onTestFinished, test } from "vitest";
import { floorProblem } from "./floors.js";
import { importProblems, importsRule } from "./imports.js";

function project(files: Record<string, string>): string {
  const root = mkdtempSync(path.join(tmpdir(), "stadion-lint-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ["protocol", "actors", "services/console"])
    mkdirSync(path.join(root, folder), { recursive: true });
  for (const [file, text] of Object.entries(files)) writeFileSync(path.join(root, file), text);
  return root;
}

describe("floors", () => {
  test.each([
    ["protocol/codec.ts", "../actors/index.js", "higher floor"],
    ["protocol/codec.ts", "node:fs", "no I/O"],
    ["actors/pool/chart.ts", "nats", "no I/O"],
    ["actors/pool/chart.ts", "../../services/lib/journal/index.js", "neighbour"],
    ["services/lib/bus/nats.ts", "../../../actors/index.js", "neighbour"],
    ["services/lib/pki/index.ts", "../../gateway/index.js", "higher floor"],
    ["services/gateway/context.ts", "../supervisor/index.js", "neighbour"],
    ["services/gateway/context.ts", "../host/agent/index.js", "neighbour"],
    ["services/console/main.tsx", "../../actors/charts.js", "only protocol"],
    ["services/server/server.ts", "../dev/plan.js", "higher floor"],
    ["services/dev/dev.ts", "../cli/main.js", "higher floor"],
    ["services/gateway/context.ts", "../../test/support/dev.js", "on no floor"],
    ["services/new/index.ts", "node:fs", "on no floor"],
  ])("%s may not import %s", (file, specifier, why) => {
    expect(floorProblem(file, specifier)).toContain(why);
  });

  test.each([
    ["protocol/codec.ts", "msgpackr"],
    ["actors/pool/chart.ts", "../../protocol/codec.js"],
    ["services/gateway/api/watch.ts", "../context.js"],
    ["services/gateway/context.ts", "../lib/journal/index.js"],
    ["services/gateway/context.ts", "node:https"],
    ["services/console/main.tsx", "../../protocol/console.js"],
    ["services/cli/main.ts", "../dev/dev.js"],
  ])("%s may import %s", (file, specifier) => {
    expect(floorProblem(file, specifier)).toBeUndefined();
  });
});

describe("cycles", () => {
  test.each([
    'import { a } from "./a.js";',
    'import "./a.js";',
    'import type { A } from "./a.js";',
    'export * from "./a.js";',
    'export * as a from "./a.js";',
    'export type * from "./a.js";',
    'export type { A } from "./a.js";',
    'const load = () => import("./a.js");',
    'type A = import("./a.js").A;',
    'const quote = /["`]/; const load = () => import("./a.js");',
  ])("one that is closed by %s is found", (line) => {
    const root = project({ "actors/a.ts": 'import "./b.js";', "actors/b.ts": 'import "./c.js";', "actors/c.ts": line });
    expect(importProblems(root)).toMatchObject([
      { file: "actors/c.ts", message: "import cycle: actors/c.ts → actors/a.ts → actors/b.ts → actors/c.ts" },
    ]);
  });

  test("one among the console's components is found", () => {
    const root = project({
      "services/console/a.tsx": 'import "./b.js";',
      "services/console/b.tsx": 'const b = <p>It\'s</p>; import("./a.js");',
    });
    expect(importProblems(root)).toHaveLength(1);
  });

  test("two paths to one file, and an import in a comment, are no cycle", () => {
    const root = project({
      "actors/a.ts": 'import "./b.js"; import "./c.js";',
      "actors/b.ts": 'import "./c.js";',
      "actors/c.ts": '// import "./a.js";',
    });
    expect(importProblems(root)).toEqual([]);
  });
});

test("ESLint reports each problem at its import", () => {
  const text = '\nimport "./a.js";\nimport "../actors/b.js";\n';
  const cwd = project({ "protocol/a.js": text });
  const config = { plugins: { stadion: { rules: { imports: importsRule() } } }, rules: { "stadion/imports": 2 } };
  expect(new Linter({ cwd }).verify(text, config as Linter.Config, path.join(cwd, "protocol/a.js"))).toMatchObject([
    { line: 2, message: expect.stringContaining("import cycle") },
    { line: 3, message: expect.stringContaining("higher floor") },
  ]);
});
