import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import { StadionError } from "../../../protocol/errors.js";
import { TimeSlice } from "../../lib/system/time-slices.js";
import type { GatewayContext } from "../context.js";
import { writeAndDrain } from "../http/messages.js";
import { authorizeCall, type Call } from "./call.js";

const SLICE_LENGTH = 256 * 1024;
const RECHECK_MS = 500;
export const OPEN_STREAMS_MAX = 2000;

/** Gathers the text of a long answer, and says when to send it and yield to other work. */
export class Slices {
  private parts: Uint8Array[] = [];
  private length = 0;
  private readonly slice = new TimeSlice();

  constructor(private readonly response: ServerResponse) {}

  add(text: string | Uint8Array): void {
    const part = typeof text === "string" ? Buffer.from(text) : text;
    this.parts.push(part);
    this.length += part.length;
  }

  isDue(): boolean {
    return this.length >= SLICE_LENGTH || this.slice.isOver();
  }

  /** `pause` runs between the write and the next slice, so that a watch can wait there for a change. */
  async flush(pause?: () => Promise<void>): Promise<void> {
    await writeAndDrain(this.response, this.take());
    await pause?.();
    await this.slice.next();
  }

  end(): void {
    this.response.end(this.take());
  }

  private take(): Uint8Array {
    const bytes = Buffer.concat(this.parts, this.length);
    this.parts = [];
    this.length = 0;
    return bytes;
  }
}

export interface OpenStream {
  /** Aborted when the caller hangs up, the gateway stops, time is up or the credential ends. */
  signal: AbortSignal;
  /** Checks the credential afresh. Ask before each write. */
  isOpen(): boolean;
}

const openStreams = new WeakMap<GatewayContext, { count: number }>();

/** Begins an answer that has no end of its own. */
export function openStream(
  call: Call,
  type: string,
  timeoutMs = Infinity,
  headers: OutgoingHttpHeaders = {},
): OpenStream {
  const { context, response } = call;
  const streams = openStreams.get(context) ?? { count: 0 };
  openStreams.set(context, streams);
  if (streams.count >= OPEN_STREAMS_MAX) {
    throw new StadionError("Busy", `this gateway has ${OPEN_STREAMS_MAX} watches open: close some, or use another`);
  }
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const endAt = performance.now() + timeoutMs;
  function isOpen(): boolean {
    try {
      authorizeCall(call);
    } catch {
      end();
    }
    if (response.destroyed || context.stopping.aborted || performance.now() >= endAt) end();
    return !ended.signal.aborted;
  }

  if (!response.destroyed) {
    streams.count++;
    const timer = setInterval(isOpen, RECHECK_MS);
    context.stopping.addEventListener("abort", end);
    response.once("close", () => {
      streams.count--;
      clearInterval(timer);
      context.stopping.removeEventListener("abort", end);
      end();
    });
  }
  response.writeHead(200, { "Content-Type": type, "Cache-Control": "no-cache, private", ...headers }).flushHeaders();
  isOpen();
  return { signal: ended.signal, isOpen };
}
