import { expect, test } from "vitest";
import { admit } from "../../../protocol/resources/index.js";
import { fleetManifest } from "../../support/api.js";

function problemsOf(collect: object): string[] {
  const result = admit(fleetManifest("arena", 1, { server: { collect } }));
  return result.ok ? [] : result.problems.map(({ field, message }) => `${field}: ${message}`);
}

test("globs inside the working folder are admitted", () => {
  expect(problemsOf({ paths: ["**/*.{dmp,log}", "./core.[0-9]*", "Saved/"], when: "OnFailure" })).toEqual([]);
});

test.each([
  ["/etc/passwd", "is absolute"],
  ["dumps/../../x", 'has ".."'],
  ["{..,a}/x", 'has ".."'],
  ["", "names no file"],
  ["!*.log", 'begins with "!"'],
  ["*a*a*a*b", "more than 3 stars"],
  ["{a,b,c}{a,b,c}{a,b,c}{a,b,c}", "more than 8 alternatives"],
])("the glob %j is refused, by its field", (glob, why) => {
  const [problem] = problemsOf({ paths: ["fine", glob] });
  expect(problem).toContain("spec.template.spec.collect.paths[1]");
  expect(problem).toContain(why);
});
