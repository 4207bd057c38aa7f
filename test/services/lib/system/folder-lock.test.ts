import path from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { packageRoot } from "../../../../services/lib/system/index.js";
import { spawnCommand } from "../../../support/command.js";
import { temporaryFolder } from "../../../support/folder.js";
import { until } from "../../../support/wait.js";

test("of processes that race for a folder one gets it, also after its holder was killed", async () => {
  const folder = temporaryFolder();
  const system = pathToFileURL(path.join(packageRoot, "services/lib/system/index.ts")).href;
  const script = `import("${system}").then(({ lockFolder }) => {
    console.log(lockFolder(process.argv[1])?.pid ?? process.pid);
    setInterval(() => {}, 1000);
  })`;
  for (let round = 0; round < 3; round++) {
    const racers = Array.from({ length: 4 }, () =>
      spawnCommand(process.execPath, ["--import=tsx", "-e", script, folder]),
    );
    await until(() => racers.every((racer) => racer.output().endsWith("\n")), "each has tried");
    await Promise.all(racers.map((racer) => racer.stop("SIGKILL")));
    const holders = new Set(racers.map((racer) => Number(racer.output())));
    expect(holders.size).toBe(1);
    expect(racers.map((racer) => racer.child.pid)).toContain([...holders][0]);
  }
});
