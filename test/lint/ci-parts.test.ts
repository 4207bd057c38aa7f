import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";

/** As .ci/run nests them. Each of the three parts fails halfway if its name is in FAILING. */
const SCRIPT = `
  set -euo pipefail
  source .ci/parts.sh
  work() { [ "$FAILING" != "$1" ]; echo "did $1"; }
  checks() { start lint work lint; start types work types; finish; }
  start tools work tools; start checks checks; finish
  echo "did tests"`;

test.skipIf(process.platform !== "linux").each([
  ["none", 0, ["lint", "tests", "tools", "types"]],
  ["tools", 1, ["lint", "types"]],
  ["lint", 1, ["tools", "types"]],
  ["types", 1, ["lint", "tools"]],
])("when %s of CI's parts fails, the run ends with %i, after %j (needs Linux)", (FAILING, status, done) => {
  const env = { ...process.env, FAILING };
  const run = spawnSync("bash", ["-c", SCRIPT], { cwd: packageRoot, env, encoding: "utf8" });
  expect([run.status, run.stdout.match(/(?<=^did ).*/gm)?.sort()]).toEqual([status, done]);
  if (status) expect(run.stderr).toContain(`${FAILING} failed`);
});
