/** Files and commands' output on their way to a gateway, which pulls each piece. So nothing piles up for a slow reader. */
import { EventEmitter, once } from "node:events";
import { constants } from "node:os";
import { failure, failureOf, StadionError, type Failure } from "../../../../protocol/errors.js";
import { gamePathError, plainPath } from "../../../../protocol/game-paths.js";
import type { ChannelReply, ChannelRequest, Output } from "../../../../protocol/messages/host-files.js";
import { shown } from "../../../../protocol/resources/problems.js";
import type { Exit } from "../launcher.js";
import type { PodRun } from "../pod/pod-run.js";
import type { OpenFile } from "./game-files.js";

const CHANNELS_MAX = 32;
/** With one more piece from each stream, and in base64, a reply stays below NATS' 1 MiB. */
const WAITING_BYTES_MAX = 384 * 1024;
const PIECE_BYTES_MAX = 128 * 1024;
/** What a piece costs beside its content, so that many tiny ones fill a reply too. */
const PIECE_OVERHEAD_BYTES = 16;
const PULL_WAIT_MS = 1000;
/** A gateway that has died cannot close its channels. */
const IDLE_MS_MAX = 15_000;

class Channel {
  private readonly events = new EventEmitter<{ written: []; taken: [] }>();
  private readonly closed = new AbortController();
  private readonly idle = setTimeout(() => this.close(), IDLE_MS_MAX);
  private output: Output[] = [];
  private waitingBytes = 0;
  private end?: { exitCode: number } | Failure;
  readonly signal = this.closed.signal;

  constructor(private readonly forget: () => void) {}

  /** Waits while the reader is behind, and rejects once it has gone. */
  readonly write = async (stream: keyof Output, data: Buffer): Promise<void> => {
    for (let start = 0; start < data.length; start += PIECE_BYTES_MAX) {
      while (this.waitingBytes >= WAITING_BYTES_MAX) await once(this.events, "taken", { signal: this.signal });
      this.signal.throwIfAborted();
      const piece = data.subarray(start, start + PIECE_BYTES_MAX);
      this.output.push({ [stream]: piece.toString("base64") });
      this.waitingBytes += piece.length + PIECE_OVERHEAD_BYTES;
      this.events.emit("written");
    }
  };

  async endWith(exitCode: Promise<number>): Promise<void> {
    this.end = await exitCode.then((code) => ({ exitCode: code }), failureOf);
    this.events.emit("written");
  }

  touch(): ChannelReply {
    this.idle.refresh();
    return {};
  }

  async pull(): Promise<ChannelReply | Failure> {
    this.touch();
    if (this.output.length === 0 && !this.end)
      await once(this.events, "written", { signal: AbortSignal.timeout(PULL_WAIT_MS) }).catch(() => {});
    const { output, end } = this;
    [this.output, this.waitingBytes] = [[], 0];
    this.events.emit("taken");
    if (output.length > 0 || !end) return { output };
    this.close();
    return end;
  }

  close(): ChannelReply {
    clearTimeout(this.idle);
    this.closed.abort();
    this.forget();
    return {};
  }
}

async function send(file: OpenFile, channel: Channel): Promise<number> {
  try {
    for await (const chunk of file.read()) await channel.write("stdout", chunk);
    return 0;
  } finally {
    file.close();
  }
}

/** As a shell gives it. */
function codeOf({ code, signal }: Exit): number {
  if (code !== undefined) return code;
  if (signal) return 128 + constants.signals[signal as NodeJS.Signals];
  throw new StadionError("Unavailable", "the command has ended, and its exit code is not known");
}

export class Channels {
  private readonly channels = new Map<string, Channel>();

  /** `run` is undefined for a server that has not started, or has ended. */
  async serve(request: ChannelRequest, run: PodRun | undefined): Promise<ChannelReply | Failure> {
    if (request.type === "open") return this.open(request, run);
    const channel = this.channels.get(request.channel);
    return (
      channel?.[request.type]() ??
      failure("Unavailable", "the host has given it up: it was not read, or the keeper died")
    );
  }

  private async open(
    { channel: id, container, what }: Extract<ChannelRequest, { type: "open" }>,
    run: PodRun | undefined,
  ): Promise<ChannelReply | Failure> {
    if (!run) return failure("NotFound", "the server is not running");
    if (this.channels.size >= CHANNELS_MAX)
      return failure("Busy", `the host already serves ${CHANNELS_MAX} copies and commands`);
    const channel = new Channel(() => this.channels.delete(id));
    this.channels.set(id, channel);
    try {
      if ("command" in what) {
        const { signal, write } = channel;
        void channel.endWith(run.command(container, { id, argv: what.command, signal, write }).then(codeOf));
        return {};
      }
      const problem = gamePathError(what.path);
      if (problem) throw new StadionError("Invalid", `the path ${shown(what.path)} ${problem}`);
      const file = await (await run.files(container)).open(plainPath(what.path));
      void channel.endWith(send(file, channel));
      return { bytes: file.bytes };
    } catch (error) {
      channel.close();
      return failureOf(error);
    }
  }
}
