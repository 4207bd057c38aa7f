import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { liveProcesses, readProcessFile } from "../../../../../services/host/keeper/process/process-table.js";
import { endProcess, identify, signalProcess } from "../../../../../services/lib/system/index.js";
import { temporaryFolder } from "../../../../support/folder.js";
import { specWith, type LoneHost } from "../../../../support/lone-host.js";
import { faultsOf, logged, NO_HEALTH, sh, useHosts } from "../../../../support/use-hosts.js";
import { until } from "../../../../support/wait.js";

const newHost = useHosts();
const withoutEnding = (log: string) => log.replace(/\[stadion\].*\n$/, "");
const numbers = (count: number) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");
const copiersOf = (host: LoneHost) =>
  liveProcesses({ fresh: true })
    .filter(({ pid }) => readProcessFile(pid, "cmdline").startsWith("stadion-log-copier"))
    .flatMap(({ pid }) => {
      try {
        return readlinkSync(`/proc/${pid}/cwd`).startsWith(host.dataDir) ? (identify(pid) ?? []) : [];
      } catch {
        return [];
      }
    });

async function opensOwnOutput(host: LoneHost): Promise<void> {
  const game = host.start(specWith(sh("set -e; echo a; echo b > /dev/stdout; echo c > /dev/stderr; echo d >&2")));
  expect((await game.ended()).fault).toBeUndefined();
  expect(withoutEnding(await game.log())).toBe("a\nb\nc\nd\n");
}

describe("under dev", () => {
  const host = newHost.shared();

  test("a game can open its own output by name, and loses no line", () => opensOwnOutput(host));

  test("a game that uses /dev/stdout as its log file has every line kept past 5 MiB", async () => {
    const game = host.start(specWith(sh("exec 3> /dev/stdout; seq 900000 >&3; sleep 0.6; seq 900001 1200000 >&3")));
    await game.ended();
    expect(withoutEnding(await game.log()) === numbers(1_200_000)).toBe(true);
  });
});

test.skipIf(process.getuid?.() !== 0)(
  "a game with a user of its own can open its output by name (needs root)",
  async () => opensOwnOutput(await newHost({ dev: false })),
);

test
  .skipIf(process.platform !== "linux")
  .each(["stopped keeper", "dead keeper", "stopped log copier", "dead log copier"])(
  "a game with a %s writes on, and loses no line (Linux only)",
  async (fault) => {
    const host = await newHost();
    const [go, done] = ["go", "done"].map((name) => path.join(temporaryFolder(), name)) as [string, string];
    const script = `echo up; until [ -e ${go} ]; do sleep 0.05; done; seq 100000; echo > ${done}; sleep 600`;
    const game = host.start(specWith(sh(script), {}, NO_HEALTH), { state: "Allocated" });
    await Promise.all([game.running(), logged(game, "up")]);
    const keeper = host.keepers()[0]!;
    onTestFinished(() => signalProcess(keeper, "SIGCONT"));
    await host.stopAgent();

    const victim = fault.endsWith("keeper") ? keeper : copiersOf(host)[0]!;
    if (fault.startsWith("stopped")) signalProcess(victim, "SIGSTOP");
    else await endProcess(victim, 0, "SIGKILL");
    writeFileSync(go, "");
    await until(() => readFileSync(done), "the game has written it all");
    signalProcess(keeper, "SIGCONT");
    await host.startAgent();

    await game.stop(0);
    expect(withoutEnding(await game.log()) === `up\n${numbers(100_000)}`).toBe(true);
    expect(faultsOf(game)).toEqual([]);
    await host.stopAgent(true);
    await until(() => copiersOf(host).length === 0, "the log copier has gone");
    expect(readdirSync(host.dataDir, { recursive: true }).filter((file) => /\.(pipe|sock)$/.test(`${file}`))).toEqual(
      [],
    );
  },
);
