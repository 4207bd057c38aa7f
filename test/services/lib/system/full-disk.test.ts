import { spawnSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { packageRoot, writePrivateFile } from "../../../../services/lib/system/index.js";
import { CAN_MOUNT, smallDisk } from "../../../support/small-disk.js";

describe.skipIf(!CAN_MOUNT)("on a full disk (needs root)", () => {
  test("a write names its file and the remedy, keeps the old content, and leaves no draft", () => {
    const disk = smallDisk(1);
    const file = path.join(disk.folder, "file");
    writePrivateFile(file, "old");
    disk.fill();
    expect(() => writePrivateFile(file, "new")).toThrow(`cannot write ${file}: its disk is full: free some space`);
    expect([readFileSync(file, "utf8"), readdirSync(disk.folder).sort()]).toEqual(["old", ["file", "filler"]]);
  });

  test.each([false, true])(
    "a service outlives its log, which goes on once there is room (readable: %s)",
    (readable) => {
      const disk = smallDisk(1);
      const log = openSync(path.join(disk.folder, "log"), "a");
      disk.fill();
      const program = `
      import { rmSync } from "node:fs";
      import { setTimeout as sleep } from "node:timers/promises";
      import { createLogger } from "./services/lib/log/index.js";
      import { runUntilSignalled } from "./services/lib/system/lifetime.js";
      await runUntilSignalled(async (lifetime) => {
        const log = createLogger("test", { readable: ${readable} });
        for (const line of ["lost", "lost too"]) await sleep(10, log.info(line));
        rmSync(${JSON.stringify(path.join(disk.folder, "filler"))});
        await sleep(10, log.info("healed"));
        lifetime.end();
      });`;
      const { status } = spawnSync(process.execPath, ["--import=tsx", "--input-type=module", "--eval", program], {
        cwd: packageRoot,
        stdio: ["ignore", "ignore", log],
      });
      closeSync(log);
      expect([status, readFileSync(path.join(disk.folder, "log"), "utf8")]).toEqual([
        0,
        expect.stringContaining("healed"),
      ]);
    },
  );
});
