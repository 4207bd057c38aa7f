import { fork, type ChildProcess } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";

/** The kernel reports CPU time in hundredths of a second, whatever its own tick. */
const TICKS_PER_SECOND = 100;

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Linux only, like the next two. */
export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function residentBytes(pid: number): number {
  return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
}

/** The processes whose command line holds every one of these words. */
export function findProcesses(...words: string[]): number[] {
  const matches = (pid: string) => {
    try {
      const command = readFileSync(`/proc/${pid}/cmdline`, "utf8");
      return words.every((word) => command.includes(word));
    } catch {
      return false;
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && matches(name))
    .map(Number);
}

export function folderBytes(folder: string): number {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return sum(files.map((file) => statSync(path.join(folder, file), { throwIfNoEntry: false })?.size ?? 0));
}

export function nextMessage<Message>(child: ChildProcess): Promise<Message> {
  return new Promise((resolve, reject) => {
    const ended = () => reject(new Error(`${child.spawnargs.slice(-3).join(" ")} has ended`));
    if (child.exitCode !== null) return ended();
    child.once("exit", ended).once("message", (message) => {
      child.off("exit", ended);
      resolve(message as Message);
    });
  });
}

/** Starts a script of this folder, and waits for its first message. It ends when it is disconnected. */
export async function startScript(name: string, args: string[]): Promise<{ child: ChildProcess; said: string }> {
  const child = fork(new URL(name, import.meta.url), args);
  return { child, said: await nextMessage(child) };
}
