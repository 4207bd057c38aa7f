import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, type Socket } from "node:net";
import path from "node:path";
import { failure, StadionError, type Failure } from "../../../../protocol/errors.js";
import type { ChannelReply, ChannelRequest } from "../../../../protocol/messages/host-files.js";
import {
  FILES_PROTOCOL,
  KEEPER_PROTOCOL,
  type KeeperCommand,
  type KeeperEvent,
  type KeeperSettings,
} from "../../../../protocol/messages/host-keeper.js";
import type { KeptServer } from "../../../../protocol/messages/host-runtime.js";
import { socketName, jsonLines, type HostLayout } from "../../keeper/index.js";
import {
  comesTrue,
  identify,
  isRunning,
  packageRoot,
  readJsonFile,
  writeJsonFile,
  type ProcessIdentity,
} from "../../../lib/system/index.js";
import { useReserveIfFull } from "../disk-reserve.js";

const KEEPER_MAIN = path.join(packageRoot, "dist/services/host/keeper/main.js");
const SOCKET_PATH_BYTES_MAX = 100;
/** A little under the time between two heartbeats, so that each finds the answer to the probe of the one before. */
const PROBE_WAIT_MS = 900;
const PING_PROTOCOL = 3;
const ANSWER_WAIT_MS = 60_000;
/** Less than a gateway waits for the agent. */
const CHANNEL_WAIT_MS = 4500;
/** A keeper needs no more than these to find programs and a container engine. */
const KEEPER_VARIABLES = /^(PATH|HOME|XDG_RUNTIME_DIR|CONTAINER_HOST|DOCKER_.*)$/;

export interface KeeperRecord {
  id: string;
  process: ProcessIdentity;
  version: string;
  runtime: string;
  /** Absent before protocol 2. */
  protocol?: number;
}

export function keeperFile(layout: HostLayout, id: string): string {
  return path.join(layout.keepers, `${id}.json`);
}

export function keeperLogFile(layout: HostLayout): string {
  return path.join(layout.keepers, "errors.log");
}

/** Also clears away what dead keepers have left. */
export function liveKeepers(layout: HostLayout): KeeperRecord[] {
  return readdirSync(layout.keepers).flatMap((name) => {
    const file = path.join(layout.keepers, name);
    const record = name.endsWith(".json") ? readJsonFile<KeeperRecord>(file) : undefined;
    if (!record) return [];
    if (isRunning(record.process)) return [record];
    rmSync(path.join(layout.keepers, socketName(record.id)), { force: true });
    rmSync(file, { force: true });
    return [];
  });
}

export async function spawnKeeper(layout: HostLayout, runtime: string, version: string): Promise<KeeperRecord> {
  const settings: KeeperSettings = {
    id: randomBytes(4).toString("hex"),
    dataDir: layout.dataDir,
    runtime,
    version,
    protocol: KEEPER_PROTOCOL,
  };
  useReserveIfFull(layout.dataDir);
  const errors = openSync(keeperLogFile(layout), "a", 0o600);
  try {
    const child = spawn(process.execPath, [KEEPER_MAIN, JSON.stringify(settings)], {
      // In a session of its own, so that no signal meant for the agent or its terminal reaches it.
      detached: true,
      stdio: ["ignore", "ignore", errors],
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => KEEPER_VARIABLES.test(name))),
    });
    child.unref();
    await once(child, "spawn");
    const { pid = 0 } = child;
    const record: KeeperRecord = {
      id: settings.id,
      process: identify(pid) ?? { pid, startedAt: "" },
      version,
      runtime,
      protocol: KEEPER_PROTOCOL,
    };
    try {
      writeJsonFile(keeperFile(layout, settings.id), record);
    } catch (error) {
      // No later agent could find it.
      child.kill("SIGKILL");
      throw error;
    }
    return record;
  } finally {
    closeSync(errors);
  }
}

async function dial(folder: string, name: string): Promise<Socket> {
  // The system would cut a longer path short, so a deep folder is reached through a short link.
  const isLong = Buffer.byteLength(path.join(folder, name)) > SOCKET_PATH_BYTES_MAX;
  const shortcut = isLong ? mkdtempSync("/tmp/stadion-") : undefined;
  try {
    if (shortcut) symlinkSync(folder, path.join(shortcut, "keepers"));
    const socket = connect(path.join(shortcut ? path.join(shortcut, "keepers") : folder, name));
    await once(socket, "connect");
    return socket;
  } finally {
    if (shortcut) rmSync(shortcut, { recursive: true });
  }
}

export interface LinkListener {
  /** The keeper's servers come first, and then what changes. */
  receive(link: KeeperLink, event: KeeperEvent): void;
  closed(link: KeeperLink): void;
}

/** An agent's connection to one keeper. */
export class KeeperLink {
  readonly send: (command: KeeperCommand) => void;
  /** When it was sent a probe, if it has said nothing since. */
  private probedAt?: number;
  private nextProbeAt = 0;
  private lastAsked = 0;
  private readonly unanswered = new Map<number, (reply: ChannelReply | Failure) => void>();
  private onHelloReply?: (servers: KeptServer[] | undefined) => void;

  private constructor(
    readonly record: KeeperRecord,
    private readonly socket: Socket,
    listener: LinkListener,
  ) {
    this.send = jsonLines<KeeperEvent, KeeperCommand>(socket, (event) => {
      this.probedAt = undefined;
      if (event.type === "channel") return this.unanswered.get(event.id)?.(event.reply);
      listener.receive(this, event);
      if (event.type === "servers") this.onHelloReply?.(event.servers);
    });
    socket.on("close", () => {
      this.onHelloReply?.(undefined);
      listener.closed(this);
    });
  }

  /** Waits for a keeper that is still starting. Undefined if it has exited. */
  static async open(layout: HostLayout, record: KeeperRecord, listener: LinkListener): Promise<KeeperLink | undefined> {
    let socket: Socket | undefined;
    const isSettled = await comesTrue(async () => {
      socket = await dial(layout.keepers, socketName(record.id)).catch(() => undefined);
      return socket !== undefined || !isRunning(record.process);
    }, ANSWER_WAIT_MS);
    if (!isSettled) throw silent(record);
    return socket && new KeeperLink(record, socket, listener);
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** False if an earlier probe has gone unanswered for too long. Sends the next when it is due. */
  probe(): boolean {
    const now = performance.now();
    if (this.probedAt !== undefined) return now - this.probedAt < PROBE_WAIT_MS;
    if (now < this.nextProbeAt) return true;
    [this.probedAt, this.nextProbeAt] = [now, now + PROBE_WAIT_MS];
    // A keeper of an earlier protocol is always a retired one, and answers only this.
    this.send({ type: (this.record.protocol ?? 0) >= PING_PROTOCOL ? "ping" : "hello" });
    return true;
  }

  /** False if the keeper went away first. */
  hello(adoptAllBut?: string[]): Promise<boolean> {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) return resolve(false);
      const timer = setTimeout(() => reject(silent(this.record)), ANSWER_WAIT_MS);
      this.onHelloReply = (servers) => {
        clearTimeout(timer);
        resolve(servers !== undefined);
      };
      this.send({ type: "hello", adoptAllBut });
    });
  }

  ask(request: ChannelRequest): Promise<ChannelReply | Failure> {
    if ((this.record.protocol ?? 0) < FILES_PROTOCOL) {
      const problem =
        "the server was started before its host was upgraded, and its keeper can neither copy files nor run commands";
      return Promise.resolve(failure("NotApplicable", `${problem}: this works for servers that start from now on`));
    }
    const id = ++this.lastAsked;
    return new Promise((resolve) => {
      const settle = (reply: ChannelReply | Failure): void => {
        clearTimeout(timer);
        this.unanswered.delete(id);
        resolve(reply);
      };
      const timer = setTimeout(settle, CHANNEL_WAIT_MS, failure("Unavailable", "the server's keeper did not answer"));
      this.unanswered.set(id, settle);
      this.send({ type: "channel", id, request });
    });
  }

  /** What has been sent still arrives. */
  close(): void {
    this.socket.end();
    this.socket.unref();
  }
}

export function silenceOf({ process: { pid } }: KeeperRecord): string {
  const remedy = `resume it with \`kill -CONT ${pid}\`, or kill that process alone, and a new keeper adopts its games`;
  return `the keeper with pid ${pid} does not answer: ${remedy}`;
}

function silent(record: KeeperRecord): StadionError {
  return new StadionError("Unavailable", silenceOf(record));
}
