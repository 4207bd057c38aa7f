import { randomUUID } from "node:crypto";
import { chmodSync, chownSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryFolder, writeProgram } from "../../../../support/folder.js";
import { failureOf, linesOf, mounting, start } from "../../../../support/scripted-games.js";
import { CAN_MOUNT } from "../../../../support/small-disk.js";
import { logged, sh, useHosts } from "../../../../support/use-hosts.js";

const NOBODY = 65_534;
const startHost = useHosts();

describe.skipIf(!CAN_MOUNT)("under an agent that is root (needs root)", () => {
  const host = startHost.shared({ dev: false });

  test("each server has a /tmp of its own, which shows what others than games have put in the host's", async () => {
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
  });

  test("a volume is reached below a folder that is closed to the game, as /root is, and nothing else there", async () => {
    const closed = temporaryFolder();
    writeFileSync(path.join(closed, "key"), "");
    host.sources.set("ConfigMap/settings", { "game.ini": "fast" });
    const volume = mounting({ configMap: { name: "settings" } }, { mountPath: `${closed}/.config/arena` });
    const script = `ls -A ${closed}; cat ${closed}/.config/arena/game.ini; echo`;
    expect(await linesOf(start(host, script, ...volume))).toEqual([".config", "fast"]);
  });

  test.each([
    ["a folder where the host has a file", "file", undefined, "file/game.ini"],
    ["a folder below a file of the host", "file/below", undefined, "file/below/game.ini"],
    ["a file where the host has a folder", "folder", "game.ini", "folder"],
  ])("a volume can be %s", async (_what, mountPath, subPath, read) => {
    const folder = temporaryFolder();
    chmodSync(folder, 0o755);
    mkdirSync(path.join(folder, "folder"));
    for (const name of ["file", "beside"]) writeFileSync(path.join(folder, name), "host\n");
    host.sources.set("ConfigMap/settings", { "game.ini": "fast\n" });
    const volume = mounting({ configMap: { name: "settings" } }, { mountPath: `${folder}/${mountPath}`, subPath });
    expect(await linesOf(start(host, `cat ${folder}/${read} ${folder}/beside`, ...volume))).toEqual(["fast", "host"]);
    expect(readFileSync(path.join(folder, "file"), "utf8")).toBe("host\n");
  });
});
