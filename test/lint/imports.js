// Checks every import of the source for floors and cycles. ESLint runs it; so does `node test/lint/imports.js`.
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import ts from "typescript";
import { floorProblem } from "./floors.js";

const projectRoot = path.resolve(import.meta.dirname, "../..");

/** The specifiers of a file's imports: static, dynamic, of types, and re-exports. */
function specifiersIn(file) {
  const specifiers = [];
  const visit = (node) => {
    const isDynamic = ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword;
    const specifier = isDynamic
      ? node.arguments[0]
      : ts.isImportTypeNode(node)
        ? node.argument.literal
        : node.moduleSpecifier;
    if (specifier && ts.isStringLiteralLike(specifier)) specifiers.push(specifier);
    ts.forEachChild(node, visit);
  };
  const options = { languageVersion: ts.ScriptTarget.Latest, jsDocParsingMode: ts.JSDocParsingMode.ParseNone };
  visit(ts.createSourceFile(file, readFileSync(file, "utf8"), options));
  return specifiers;
}

/** Each source file's imports, and the source file that each names. */
function importGraph(root) {
  const files = ["protocol", "actors", "services"]
    .flatMap((top) => readdirSync(path.join(root, top), { recursive: true }).map((file) => path.posix.join(top, file)))
    .filter((file) => /\.(tsx?|js)$/.test(file));
  const byImportedName = new Map(files.map((file) => [file.replace(/\.tsx?$/, ".js"), file]));
  const importsOf = (file) =>
    specifiersIn(path.join(root, file)).map(({ text, end }) => ({
      specifier: text,
      offset: end - text.length - 1,
      target: byImportedName.get(path.posix.join(path.posix.dirname(file), text)),
    }));
  return new Map(files.map((file) => [file, importsOf(file)]));
}

/** Problems as `{ file, offset, message }`. A cycle is reported at the import that closes it. */
export function importProblems(root = projectRoot) {
  const graph = importGraph(root);
  const problems = [];
  const visited = new Set();
  const visit = (file, importers) => {
    if (visited.has(file)) return;
    visited.add(file);
    const trail = [...importers, file];
    for (const { specifier, offset, target } of graph.get(file)) {
      const message = floorProblem(file, specifier);
      if (message) problems.push({ file, offset, message });
      if (trail.includes(target)) {
        const cycle = [file, ...trail.slice(trail.indexOf(target))];
        problems.push({ file, offset, message: `import cycle: ${cycle.join(" → ")}` });
      } else if (target) visit(target, trail);
    }
  };
  for (const file of graph.keys()) visit(file, []);
  return problems;
}

/** The ESLint rule. It reads the source under ESLint's working directory once for each run. */
export function importsRule() {
  let problems;
  const linted = new Set();
  return {
    meta: { type: "problem", schema: [] },
    create: (context) => ({
      Program() {
        // An editor keeps ESLint loaded, so a file that comes a second time begins a new run.
        if (linted.has(context.filename)) linted.clear();
        if (linted.size === 0) problems = importProblems(context.cwd);
        linted.add(context.filename);
        for (const { file, offset, message } of problems) {
          if (path.join(context.cwd, file) !== context.filename) continue;
          context.report({ loc: context.sourceCode.getLocFromIndex(offset), message });
        }
      },
    }),
  };
}

if (process.argv[1] === import.meta.filename) {
  const problems = importProblems();
  for (const { file, message } of problems) console.error(`${file}: ${message}`);
  if (problems.length > 0) process.exitCode = 1;
}
