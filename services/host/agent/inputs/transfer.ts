/** One try at a download. */
import type { IncomingMessage } from "node:http";
import { BUILD_BYTES_MAX } from "../../../../protocol/builds.js";
import { outboundGet, ProxyError } from "../../../lib/outbound/index.js";
import { errorCode } from "../../../lib/system/index.js";
import { TOO_LARGE, type ArchiveFile } from "./archive-file.js";
import type { BuildAddress } from "./build-source.js";

const PASSING_FAULTS = new Map([
  ["ECONNREFUSED", "the connection was refused"],
  ["ECONNRESET", "the connection broke"],
  ["EPIPE", "the connection broke"],
  ["ETIMEDOUT", "the connection timed out"],
  ["EHOSTUNREACH", "there is no route to the server"],
  ["ENETUNREACH", "there is no route to the server"],
  ["EAI_AGAIN", "the name could not be looked up"],
]);

export class TransferError extends Error {
  constructor(
    message: string,
    readonly about: { mayPass: boolean; status?: number; retryAfterMs?: number },
  ) {
    super(message);
  }
}

export interface Received {
  /** Content-Encoding, the outermost first. */
  encodings: string[];
  /** It came in parts, or nothing marked its end, so a wrong digest may be the transfer's fault. */
  mayBeDamaged: boolean;
  isWebPage: boolean;
}

export interface TransferOptions {
  stallMs: number;
  signal: AbortSignal;
  onAddress(url: URL): void;
  onProgress(total: number | undefined): void;
}

function refusalOf({ statusCode: status = 0, headers }: IncomingMessage): TransferError {
  const after = headers["retry-after"] ?? "";
  // A date is measured by the server's own clock.
  const ms = /^\d+$/.test(after)
    ? Number(after) * 1000
    : Date.parse(after) - (Date.parse(headers.date ?? "") || Date.now());
  const mayPass = status >= 500 || status === 408 || status === 429;
  const who = status === 407 ? "proxy" : "server";
  return new TransferError(`the ${who} answered ${status}`, { mayPass, status, retryAfterMs: ms || 0 });
}

function encodingsOf({ headers }: IncomingMessage): string[] {
  const named = headers["content-encoding"]?.toLowerCase().match(/[\w-]+/g) ?? [];
  return named.filter((encoding) => encoding !== "identity").reverse();
}

/** When a connection breaks, a stream's iterator drops what has come and is not yet read. */
async function* chunksOf(response: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* response as AsyncIterable<Buffer>;
  } catch (error) {
    const rest = response.read() as Buffer | null;
    if (rest) yield rest;
    throw error;
  }
}

async function receive(
  response: IncomingMessage,
  file: ArchiveFile,
  onProgress: TransferOptions["onProgress"],
): Promise<Received> {
  const { statusCode, headers } = response;
  const encodings = encodingsOf(response);
  const isResumed = file.bytes > 0 && (statusCode === 206 || statusCode === 416);
  if (!isResumed && statusCode !== 200 && statusCode !== 203) throw refusalOf(response);
  const fits = statusCode === 206 && headers["content-range"]?.startsWith(`bytes ${file.bytes}-`) && !encodings[0];
  if (!isResumed || !fits) file.clear();
  if (isResumed && !fits) throw new TransferError("the server did not send the rest", { mayPass: true });
  const length = headers["content-length"];
  const total = length === undefined ? undefined : file.bytes + Number(length);
  if (total && total > BUILD_BYTES_MAX) throw new Error(TOO_LARGE);
  try {
    await file.append(chunksOf(response), () => onProgress(total));
  } catch (error) {
    // What is compressed on the fly may come out differently the next time.
    if (encodings.length > 0) file.clear();
    throw error;
  }
  const mayBeDamaged = isResumed || (length === undefined && !headers["transfer-encoding"]);
  return { encodings, mayBeDamaged, isWebPage: headers["content-type"]?.startsWith("text/html") ?? false };
}

/** Fetches what the file still lacks, or all of it if the server cannot resume. */
export async function transfer(
  { url, privateHeaders }: BuildAddress,
  file: ArchiveFile,
  { stallMs, signal, onAddress, onProgress }: TransferOptions,
): Promise<Received> {
  signal.throwIfAborted();
  const ended = new AbortController();
  const stall = setTimeout(() => {
    ended.abort(new TransferError(`nothing came for ${stallMs / 1000} s`, { mayPass: true }));
  }, stallMs);
  const abort = (): void => ended.abort(signal.reason);
  signal.addEventListener("abort", abort);
  const headers = { "accept-encoding": "identity", ...(file.bytes > 0 && { range: `bytes=${file.bytes}-` }) };
  let response: IncomingMessage | undefined;
  try {
    response = await outboundGet(url, { headers, privateHeaders, onAddress, signal: ended.signal });
    return await receive(response, file, (total) => {
      stall.refresh();
      onProgress(total);
    });
  } catch (error) {
    ended.signal.throwIfAborted();
    if (error instanceof ProxyError) throw new TransferError(error.message, { mayPass: error.mayPass });
    const fault = PASSING_FAULTS.get(errorCode(error) ?? "");
    throw fault ? new TransferError(fault, { mayPass: true }) : error;
  } finally {
    response?.destroy();
    clearTimeout(stall);
    signal.removeEventListener("abort", abort);
  }
}
