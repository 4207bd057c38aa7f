import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkManifests } from "../../../../services/lib/manifests/index.js";
import { RESOURCE_KINDS } from "../../../../protocol/resources/index.js";

const page = readFileSync(new URL("../../../../docs/resources.md", import.meta.url), "utf8");

test("the page on resources has an example that is accepted, and a row for every kind", () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(page)!;
  expect(checkManifests(Buffer.from(example), "fleet.yaml")).toMatchObject([{ verdict: "accepted", notices: [] }]);
  for (const { kind, apiVersion } of RESOURCE_KINDS)
    expect(page).toMatch(new RegExp(`\\| ${kind} +\\| \`${apiVersion}\``));
});
