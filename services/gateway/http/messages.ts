import type { ServerResponse } from "node:http";
import type { Logger } from "../../lib/log/index.js";
import { nextSlice } from "../../lib/system/time-slices.js";
import { ApiError, asApiError } from "./status.js";

export function sendText(
  response: ServerResponse,
  code: number,
  body: string | Uint8Array,
  type = "text/plain; charset=utf-8",
): void {
  response.writeHead(code, { "Content-Type": type, "Content-Length": Buffer.byteLength(body) }).end(body);
}

export function sendJson(response: ServerResponse, code: number, body: unknown): void {
  sendText(response, code, JSON.stringify(body), "application/json");
}

export function sendError(response: ServerResponse, error: unknown, log: Logger): void {
  const known = asApiError(error);
  if (!known) log.error({ err: error }, "could not answer a request");
  if (response.headersSent) return void response.destroy();
  const answer = known ?? new ApiError(500, "InternalError", "an internal error occurred: see the gateway's log");
  if (answer.details?.retryAfterSeconds) response.setHeader("Retry-After", answer.details.retryAfterSeconds);
  if (answer.code === 401) response.setHeader("WWW-Authenticate", "Bearer");
  sendJson(response, answer.code, answer.toStatus());
}

/** kubectl prints these on standard error. A header holds printable ASCII only. */
export function addWarning(response: ServerResponse, text: string): void {
  response.appendHeader("Warning", `299 - ${JSON.stringify(text.slice(0, 512).replace(/[^\x20-\x7e]/g, "?"))}`);
}

/** Aborted when the answer is complete, or the caller has hung up. */
export function closedSignal(response: ServerResponse): AbortSignal {
  if (response.destroyed) return AbortSignal.abort();
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  return closed.signal;
}

const STALL_MS_MAX = 60_000;

/** Waits for a slow reader, and drops one that stalls. */
export async function writeAndDrain(response: ServerResponse, text: string | Uint8Array): Promise<void> {
  if (text.length === 0 || response.destroyed || response.write(text)) return;
  await new Promise<void>((resolve) => {
    const stalled = setTimeout(() => response.destroy(), STALL_MS_MAX);
    const done = (): void => {
      clearTimeout(stalled);
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
  });
}

/** Writes part of a long answer, then lets other work run. */
export async function writeAndYield(response: ServerResponse, text: string | Uint8Array): Promise<void> {
  await writeAndDrain(response, text);
  await nextSlice();
}
