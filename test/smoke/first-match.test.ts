import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../services/lib/system/index.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const { scripts } = JSON.parse(readFileSync(path.join(packageRoot, "package.json"), "utf8"));
const dev = useDev({ args: scripts.start.split(" dev ")[1].split(" ") });

test("what `npm start` runs ends with a match allocated and answered over UDP, and goes on running", async () => {
  await until(() => dev.log().includes("Press Ctrl-C"), "the example has been played", { timeoutMs: 110_000 });
  const [match, ...others] = await dev.servers({ fleet: "example", state: "Allocated" });
  expect(others).toEqual([]);
  expect(dev.log()).toContain(`Allocated ${match.metadata.name}`);
  expect(dev.log()).toContain('it answered "ACK: hello"');
  expect(dev.log()).toContain(dev.endpoints.http);
});
