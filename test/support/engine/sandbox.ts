import { spawn, spawnSync, type ChildProcess } from "node:child_process";
import { createSocket } from "node:dgram";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";

const PORT_PROXY = fileURLToPath(new URL("port-proxy.mjs", import.meta.url));
const UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child"];

/** Needs root, util-linux and iproute2. */
export function canMakeNamespaces(): boolean {
  const [program = "", ...args] = [...UNSHARE, "--net", "sh", "-c", "ip link set lo up && mount -t tmpfs tmpfs /mnt"];
  return spawnSync(program, args).status === 0;
}

export interface SandboxPlan {
  argv: string[];
  env: string[];
  cwd?: string;
  /** Each target must exist on this machine, or lie under /mnt or /run. */
  mounts: { Source: string; Target: string; ReadOnly?: boolean }[];
  /** Whose network to join. Without, it gets a new one. */
  network?: Sandbox;
  memory?: number;
  /** A folder that stands for its writable layer, at /mnt. */
  layer: string;
}

export interface Line {
  stream: 1 | 2;
  nanoseconds: bigint;
  text: string;
}

const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
const codeOf = (code: number | null, signal: NodeJS.Signals | null) => code ?? 128 + constants.signals[signal!];

function setUpScript({ argv, env, cwd = "/", mounts, network, layer }: SandboxPlan): string {
  const binds = mounts.flatMap(({ Source, Target, ReadOnly }) => {
    const [source, target] = [quote(Source), quote(Target)];
    const make = `if [ -d ${source} ]; then mkdir -p ${target}; else mkdir -p "$(dirname ${target})"; : >${target}; fi`;
    return [
      /^\/(mnt|run)\//.test(Target) ? make : "",
      `mount -n --bind ${source} ${target}`,
      ReadOnly ? `mount -n -o remount,bind,ro ${target}` : "",
    ];
  });
  return [
    "set -e",
    network ? "" : "ip link set lo up",
    `mount -n --bind ${quote(layer)} /mnt; mount -n -t tmpfs tmpfs /run`,
    ...binds,
    `${cwd.startsWith("/mnt/") ? `mkdir -p ${quote(cwd)}; ` : ""}cd ${quote(cwd)}`,
    `command -v ${quote(argv[0]!)} >/dev/null || { echo ${quote(`exec: "${argv[0]}": executable file not found`)} >&2; exit 127; }`,
    // This /proc is still the machine's, so it gives the pid as it is known outside.
    "read pid rest </proc/self/stat; echo $pid >&3; exec 3>&-",
    `exec env -i ${[...env, ...argv].map(quote).join(" ")}`,
  ].join("\n");
}

/** A program as process 1 in real network, mount and pid namespaces. Its "image" is this machine's own files. */
export class Sandbox extends EventEmitter<{ line: [Line] }> {
  readonly lines: Line[] = [];
  readonly exited: Promise<number>;
  readonly started: Promise<void>;
  exitCode?: number;
  wasOutOfMemory = false;
  pid = 0;
  private proxy?: ChildProcess;

  constructor(private readonly plan: SandboxPlan) {
    super();
    const enter = plan.network
      ? ["nsenter", `--target=${plan.network.pid}`, "--net", ...UNSHARE]
      : [...UNSHARE, "--net"];
    // Nothing outlives a test that is killed.
    const child = spawn("setpriv", ["--pdeathsig=KILL", ...enter, "sh", "-c", setUpScript(plan)], {
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    for (const stream of [1, 2] as const) {
      createInterface({ input: child.stdio[stream]! }).on("line", (text) => {
        // unshare's own complaint, as it passes on the way that its child died.
        if (!text.startsWith("unshare: sigprocmask")) this.print(stream, `${text}\n`);
      });
    }
    const watch = setInterval(() => this.checkMemory(), 50);
    this.exited = once(child, "close").then(async ([code, signal]) => {
      clearInterval(watch);
      if (this.proxy?.kill("SIGKILL")) await once(this.proxy, "exit");
      return (this.exitCode = this.wasKilled ? 137 : codeOf(code, signal));
    });
    this.started = new Promise((resolve, reject) => {
      (child.stdio[3] as Readable).once("data", (pid) => resolve(void (this.pid = Number(String(pid)))));
      void this.exited.then(() =>
        reject(
          new Error(
            this.lines
              .map(({ text }) => text)
              .join("")
              .trim(),
          ),
        ),
      );
    });
  }

  private wasKilled = false;

  kill(signal: string): void {
    if (!this.pid || this.exitCode !== undefined) return;
    try {
      process.kill(this.pid, signal);
      this.wasKilled ||= signal === "SIGKILL";
    } catch {
      // It has just exited.
    }
  }

  /** Forwards a port of this machine's loopback to one inside, as Docker's userland proxy does. */
  async publish(hostPort: number, port: number, protocol: string): Promise<void> {
    const outside =
      protocol === "tcp"
        ? createServer().listen(hostPort, "127.0.0.1")
        : createSocket("udp4").bind(hostPort, "127.0.0.1");
    await once(outside, "listening");
    this.proxy ??= spawn("nsenter", [`--target=${this.pid}`, "--net", process.execPath, PORT_PROXY], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.proxy.send({ port, protocol }, outside);
    await once(this.proxy, "message");
    outside.close();
  }

  async exec(
    argv: string[],
    print: (stream: 1 | 2, text: Buffer) => Promise<unknown>,
    env: string[] = [],
  ): Promise<number> {
    const enter = [`--target=${this.pid}`, "--net", "--mount", "--pid", "--wd"];
    const child = spawn("nsenter", [...enter, "env", "-i", ...this.plan.env, ...env, ...argv]);
    const copy = async (stream: 1 | 2) => {
      for await (const text of child.stdio[stream]) await print(stream, text);
    };
    const [[code, signal]] = await Promise.all([once(child, "close"), copy(1), copy(2)]);
    return codeOf(code, signal);
  }

  private print(stream: 1 | 2, text: string): void {
    const [now, last = 0n] = [BigInt(Date.now()) * 1_000_000n, this.lines.at(-1)?.nanoseconds];
    const line = { stream, text, nanoseconds: now > last ? now : last + 1n };
    this.lines.push(line);
    this.emit("line", line);
  }

  private checkMemory(): void {
    if (!this.plan.memory || !this.pid) return;
    try {
      const kibibytes = /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${this.pid}/status`, "utf8"))?.[1];
      if (!(Number(kibibytes) * 1024 > this.plan.memory)) return;
      this.wasOutOfMemory = true;
      this.kill("SIGKILL");
    } catch {
      // It has just exited.
    }
  }
}
