import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { spawnCommand, type RunningCommand } from "./command.js";
import type { Dev } from "./dev.js";
import { until } from "./wait.js";

/** The real kubectl, Helm and k9s, which keep their own files in the folder of a `dev`. */
export function kubeToolsOf(dev: Dev) {
  function environment(): NodeJS.ProcessEnv {
    const home = path.join(dev.dir, "tools");
    const folders = ["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "K9S_CONFIG_DIR"];
    mkdirSync(home, { recursive: true });
    return { ...Object.fromEntries(folders.map((name) => [name, home])), KUBECONFIG: dev.kubeconfig };
  }

  function start(command: string, input?: object): RunningCommand {
    const [program = "", ...args] = command.split(" ");
    return spawnCommand(program, args, { input: JSON.stringify(input), env: environment(), cwd: dev.dir });
  }

  /** Its output. It must succeed, and warn of nothing. */
  async function run(command: string, input?: object): Promise<string> {
    const { code, stdout, stderr } = await start(command, input).ended;
    expect({ command, code, stderr }).toEqual({ command, code: 0, stderr: "" });
    return stdout.trim();
  }

  async function refusal(command: string, input?: object): Promise<string> {
    const { code, stdout, stderr } = await start(command, input).ended;
    expect({ command, code }).toEqual({ command, code: 1 });
    return stdout + stderr;
  }

  /** In a terminal that `script` gives it, and without its check for a newer release, which would leave this machine. */
  function startK9s(view: string) {
    const env = { ...process.env, ...environment(), TERM: "xterm-256color" };
    const log = path.join(dev.dir, "k9s.log");
    writeFileSync(path.join(dev.dir, "tools/config.yaml"), "k9s:\n  skipLatestRevCheck: true\n  refreshRate: 2\n");
    const command = `stty cols 220 rows 50; exec k9s --splashless --logFile ${log} --command ${view}`;
    const child = spawn("script", ["-qfec", command, "/dev/null"], { env });
    const ended = new Promise((resolve) => child.once("close", resolve));
    onTestFinished(async () => void (child.kill(), await ended));
    let drawn = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => (drawn += text));
    // Only what changes is drawn, so the spaces between words may never be.
    const text = (): string => stripVTControlCharacters(drawn).replace(/\s/g, "");
    return {
      type(keys: string): void {
        drawn = "";
        child.stdin.write(keys);
      },
      shows: (wanted: RegExp) =>
        until(() => wanted.test(text()), `k9s shows ${wanted}`, { timeoutMs: 30_000 }).catch((error: Error) => {
          throw new Error(`${error.message}\n${text()}\n${readFileSync(log, "utf8")}`);
        }),
    };
  }

  return { start, run, refusal, startK9s };
}
