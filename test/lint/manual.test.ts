import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";

const read = (file: string) => readFileSync(path.join(packageRoot, file), "utf8");
const prose = (file: string) => read(file).replace(/^ *```[^]*?^ *```/gm, "");
const pages = readdirSync(path.join(packageRoot, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

/** As GitHub makes them from headings. */
function anchorsOf(page: string): string[] {
  return [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function linksOf(page: string): { file: string; anchor?: string }[] {
  return [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
    file: file ? path.join(path.dirname(page), file) : page,
    anchor,
  }));
}

test.each(["README.md", "CHANGELOG.md", ...pages])("every link of %s leads somewhere", (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => !existsSync(path.join(packageRoot, file)) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  expect(linksOf("README.md").map(({ file }) => file)).toEqual(expect.arrayContaining(pages));
});

test("the page on troubleshooting has every code that `why` gives", () => {
  const [union] = /type CauseCode =[^;]*/.exec(read("protocol/explanation.ts"))!;
  const codes = [...union.matchAll(/"(\w+)"/g)].map(([, code]) => code!);
  expect(codes).toContain("AllIsWell");
  expect(codes.filter((code) => !read("docs/troubleshooting.md").includes(`\`${code}\``))).toEqual([]);
});
