import { randomUUID } from "node:crypto";
import { chmodSync, chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeProgram } from "../../../../support/folder.js";
import { failureOf, linesOf, mounting, start } from "../../../../support/scripted-games.js";
import { CAN_MOUNT } from "../../../../support/small-disk.js";
import { logged, sh, useHosts } from "../../../../support/use-hosts.js";

const NOBODY = 65_534;
const startHost = useHosts();

test.skipIf(!CAN_MOUNT)(
  "each server has a /tmp of its own, which shows what others than games have put in the host's",
  async () => {
    const host = await startHost({ dev: false });
    const [file, old] = [`/tmp/${randomUUID()}`, `/tmp/${randomUUID()}`];
    onTestFinished(() => [file, old].forEach((each) => rmSync(each, { force: true })));
    writeFileSync(old, "of an earlier release\n");
    chownSync(old, NOBODY, NOBODY);
    const tools = mkdtempSync("/tmp/stadion-test-");
    onTestFinished(() => rmSync(tools, { recursive: true }));
    chmodSync(tools, 0o755);
    const program = writeProgram(path.join(tools, "greet"), "echo hello");

    const match = start(host, `echo first > ${file}; echo up; exec sleep 600`);
    await logged(match, "up");
    const initContainers = [{ name: "prepare", ...sh(`echo prepared >> ${file}`) }];
    const script = `echo second >> ${file}; echo new >> ${old}; cat ${file} ${old}; ${program}`;
    for (const securityContext of [{}, { runAsUser: 4321 }]) {
      const lines = await linesOf(start(host, script, {}, { initContainers, securityContext }));
      expect(lines).toEqual(["prepared", "second", "new", "hello"]);
    }
    const inside = mounting({ emptyDir: {} }, { mountPath: `${file}.d` });
    const beside = `echo third >> ${file}; echo volume > ${file}.d/a; cat ${file} .${file}.d/a; ${program}`;
    expect(await linesOf(start(host, beside, ...inside))).toEqual(["third", "volume", "hello"]);
    expect(existsSync(file)).toBe(false);

    const limited = { resources: { limits: { "ephemeral-storage": "1Mi" } } };
    const filling = start(host, `head -c 2000000 /dev/zero > ${file}; exec sleep 600`, limited);
    expect(await failureOf(filling)).toContain("ephemeral-storage");
  },
);
