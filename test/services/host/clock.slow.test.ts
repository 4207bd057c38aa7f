import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { KEEPER_PROTOCOL } from "../../../protocol/messages/host-keeper.js";
import { endProcess, identify, packageRoot, packageVersion } from "../../../services/lib/system/index.js";
import { temporaryFolder } from "../../support/folder.js";
import { EXAMPLE_GAME, gameStatus } from "../../support/example-game.js";
import { specWith } from "../../support/lone-host.js";
import { faultsOf, logged, NO_HEALTH, sh, useHosts } from "../../support/use-hosts.js";
import { until } from "../../support/wait.js";

const newHost = useHosts();
const library = spawnSync("faketime", ["-m", "-f", "+0", "printenv", "LD_PRELOAD"], {
  encoding: "utf8",
}).stdout?.trim();

/** An agent passes no LD_PRELOAD on, so this starts the keeper that the next agent finds. */
function startKeeper(dataDir: string, id: string, clockFile: string): void {
  const settings = { id, dataDir, runtime: "process" };
  const main = path.join(packageRoot, "dist/services/host/keeper/main.js");
  const faked = { FAKETIME_TIMESTAMP_FILE: clockFile, FAKETIME_NO_CACHE: "1", FAKETIME_DONT_FAKE_MONOTONIC: "1" };
  const { pid } = spawn(process.execPath, [main, JSON.stringify(settings)], {
    env: { PATH: process.env.PATH, LD_PRELOAD: library, ...faked },
    stdio: "ignore",
  });
  const record = { ...settings, process: identify(pid!), version: packageVersion, protocol: KEEPER_PROTOCOL };
  mkdirSync(path.join(dataDir, "keepers"), { recursive: true });
  writeFileSync(path.join(dataDir, "keepers", `${id}.json`), JSON.stringify(record));
}

test.skipIf(!library).each([3600, -3600])(
  "a step of %i s on a keeper's clock ends no match, and moves no grace period (needs faketime)",
  async (seconds) => {
    const clockFile = path.join(temporaryFolder(), "clock");
    writeFileSync(clockFile, "+0");
    const host = await newHost();
    await host.stopAgent(true);
    startKeeper(host.dataDir, "first", clockFile);
    await host.startAgent();
    const match = host.start(specWith({ command: EXAMPLE_GAME }));
    const stubborn = specWith(sh("trap 'echo term' TERM; echo up; while :; do sleep 0.1; done"), {}, NO_HEALTH);
    const [patient, hurried] = [host.start(stubborn), host.start(stubborn)];
    const port = await match.ready();
    match.allocate();
    await Promise.all([logged(patient, "up"), logged(hurried, "up")]);
    patient.stop(600).catch(() => {});
    const hurriedEnd = hurried.stop(4);
    await logged(patient, "term");

    writeFileSync(`${clockFile}.next`, `${seconds > 0 ? "+" : ""}${seconds}`);
    renameSync(`${clockFile}.next`, clockFile);
    patient.stop(600).catch(() => {});
    await until(async () => (await gameStatus(port)).state === "Allocated", "the match has begun");
    // The next keeper reads the deadlines from the disk.
    await host.stopAgent();
    await endProcess(host.keepers()[0]!, 0, "SIGKILL");
    startKeeper(host.dataDir, "second", clockFile);
    await host.startAgent();

    await hurriedEnd;
    const endedAt = Date.parse(/ended at (\S+)/.exec(await hurried.log())![1]!);
    expect(Math.round((endedAt - Date.now()) / 3_600_000)).toBe(seconds / 3600);
    expect(await patient.log()).not.toContain("ended at");
    expect((await gameStatus(port)).state).toBe("Allocated");
    expect(faultsOf(match)).toEqual([]);
    await patient.stop(0);
  },
);

test.each([3600, -3600])(
  "a step of %i s on an agent's clock stalls nothing, also across its restart",
  async (seconds) => {
    const host = await newHost();
    const match = host.start(specWith({ command: EXAMPLE_GAME }));
    const port = await match.ready();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + seconds * 1000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());

    match.allocate();
    await until(async () => (await gameStatus(port)).state === "Allocated", "the match has begun");
    await host.stopAgent();
    await host.startAgent();
    await host.start(specWith({ command: EXAMPLE_GAME })).ready();
    expect(host.heartbeat()).toMatchObject({ servers: 2, heldServers: 1 });
    expect(faultsOf(match)).toEqual([]);
  },
);
