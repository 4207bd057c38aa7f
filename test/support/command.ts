import { spawnSync, spawn, type ChildProcess } from "node:child_process";
import path from "node:path";
import { packageRoot } from "../../services/lib/system/index.js";

export const CLI = path.join(packageRoot, "dist/services/cli/main.js");

export interface CommandOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Standard input. */
  input?: string;
  /** A program that runs the command, such as `setpriv`, with its arguments. */
  through?: string[];
}

export interface CommandResult {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunningCommand {
  child: ChildProcess;
  /** Both streams so far. */
  output(): string;
  hasEnded(): boolean;
  ended: Promise<CommandResult>;
  stop(signal?: NodeJS.Signals): Promise<CommandResult>;
}

export function spawnCommand(program: string, args: string[], options: CommandOptions = {}): RunningCommand {
  const child = spawn(program, args, { cwd: options.cwd, env: { ...process.env, ...options.env } });
  const text = { stdout: "", stderr: "" };
  let output = "";
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (chunk: string) => {
      text[stream] += chunk;
      output += chunk;
    });
  }
  child.stdin.on("error", () => {}).end(options.input);
  const stopOnExit = () => child.kill("SIGTERM");
  process.setMaxListeners(0).once("exit", stopOnExit);
  const ended = new Promise<CommandResult>((resolve, reject) => {
    child.once("error", reject);
    child.once("close", (code) => resolve({ code, ...text }));
  }).finally(() => process.off("exit", stopOnExit));
  return {
    child,
    output: () => output,
    hasEnded: () => child.exitCode !== null || child.signalCode !== null,
    ended,
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return ended;
    },
  };
}

/** Starts the built `stadion` command. */
export function spawnStadion(args: string[], options?: CommandOptions): RunningCommand {
  const [program = "", ...rest] = [...(options?.through ?? []), process.execPath, CLI, ...args];
  return spawnCommand(program, rest, options);
}

export function runStadion(args: string[], options?: CommandOptions): Promise<CommandResult> {
  return spawnStadion(args, options).ended;
}

export const isOnPath = (program: string): boolean => spawnSync("sh", ["-c", `command -v ${program}`]).status === 0;
