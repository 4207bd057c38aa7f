import type { ClientRequest, IncomingMessage } from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { buffer as readBytes, text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { loadKubeconfig, type ApiAccess } from "./kubeconfig.js";
import { outboundRequest, ProxyError, throughProxy } from "../outbound/index.js";
import { warn } from "../terminal/terminal.js";

const ANSWER_TIMEOUT_MS = 30_000;
const CONNECT_TIMEOUT_MS = 10_000;
const BUSY_RETRIES_MAX = 5;
const BUSY_BACK_OFF = { firstMs: 200, maxMs: 3200 };
const GATEWAY_IS_DOWN = new Set(["ECONNREFUSED", "EHOSTUNREACH", "ETIMEDOUT"]);

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface ApiList<Item> {
  metadata: { resourceVersion?: string };
  items: Item[];
}

/** Kubernetes' Status, as far as a failure needs it. */
export interface ApiStatus {
  reason?: string;
  message?: string;
  details?: { causes?: { field?: string; message?: string }[] };
}

/** The cluster answered, and refused. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly statusCode: number,
    readonly status: ApiStatus,
  ) {
    super(status.message);
  }
}

/** The cluster did not answer, so the outcome of a write is unknown. */
export class UnreachableError extends Error {
  override readonly name = "UnreachableError";
}

export function hasStatus(error: unknown, statusCode: number): error is ApiError {
  return error instanceof ApiError && error.statusCode === statusCode;
}

export interface RequestOptions {
  query?: Record<string, string | undefined>;
  body?: unknown;
  /** In place of `body`: bytes that are too many for memory. It is read again for each try. */
  content?: { bytes: number; read(): AsyncIterable<Buffer> };
  headers?: Record<string, string>;
  /** How long the request itself asks the cluster to wait. */
  waitMs?: number;
  signal?: AbortSignal;
}

/** An answer that comes early is a refusal, and the rest is not sent. */
function sendContent(request: ClientRequest, content: AsyncIterable<Buffer>): void {
  const source = Readable.from(content, { objectMode: false });
  source.on("error", (error) => request.destroy(error)).pipe(request);
  request.on("close", () => source.destroy());
  request.on("response", (response) => {
    source.unpipe(request);
    response.on("end", () => request.destroy());
  });
}

/** Undefined if something other than a gateway answered. */
function parseStatus(body: string): ApiStatus | undefined {
  try {
    const status = JSON.parse(body) as ApiStatus;
    return typeof status.message === "string" ? status : undefined;
  } catch {
    return undefined;
  }
}

export class Api {
  private readonly agent = new https.Agent({ keepAlive: true });
  private readonly warned = new Set<string>();

  constructor(
    private readonly access: ApiAccess,
    /** From -n, else the kubeconfig's context, else "default". */
    readonly namespace: string,
  ) {}

  async request<Reply>(method: string, path: string, options: RequestOptions = {}): Promise<Reply> {
    const body = await this.readBody(await this.open(method, path, options, ANSWER_TIMEOUT_MS));
    try {
      return JSON.parse(body) as Reply;
    } catch {
      throw new UnreachableError(`${this.access.server.origin} did not answer with JSON. ${this.checkServer()}`);
    }
  }

  get<Reply>(path: string, options?: RequestOptions): Promise<Reply> {
    return this.request("GET", path, options);
  }

  /** Like `get`, but what does not exist is undefined. */
  async find<Reply>(path: string, options?: RequestOptions): Promise<Reply | undefined> {
    try {
      return await this.get<Reply>(path, options);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  mergePatch<Reply>(path: string, body: unknown, query?: RequestOptions["query"]): Promise<Reply> {
    return this.request("PATCH", path, { body, query, headers: { "content-type": "application/merge-patch+json" } });
  }

  async download(path: string, options: RequestOptions = {}): Promise<Buffer> {
    const response = await this.open("GET", path, options, ANSWER_TIMEOUT_MS);
    return readBytes(response).catch((error: unknown) => Promise.reject(this.unreachable(error)));
  }

  /** The gateway's time, rounded up to the second. It is read from the answer to a GET of this path. */
  async time(path: string): Promise<number> {
    const response = await this.open("GET", path, {}, ANSWER_TIMEOUT_MS);
    await this.readBody(response);
    return (Date.parse(response.headers.date ?? "") || Date.now()) + 1000;
  }

  /** An answer that is too large for memory. */
  stream(path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    return this.open("GET", path, options, 0);
  }

  /** The lines of an answer that may go on for ever: a watch, a log or a command's output. */
  async *lines(path: string, options: RequestOptions = {}, method = "GET"): AsyncGenerator<string> {
    const response = await this.open(method, path, options, 0);
    try {
      yield* createInterface({ input: response, crlfDelay: Infinity });
    } catch (error) {
      throw this.unreachable(error);
    } finally {
      response.destroy();
    }
  }

  private async open(method: string, path: string, options: RequestOptions, idleMs: number): Promise<IncomingMessage> {
    for (let attempt = 0; ; attempt++) {
      const response = await this.send(method, path, options, idleMs);
      this.showWarnings(response);
      const statusCode = response.statusCode ?? 0;
      if (statusCode < 300) return response;
      const status = this.statusOf(statusCode, await this.readBody(response));
      // Retry-After is how the API says that nothing was done.
      const isBusy = response.headers["retry-after"] !== undefined;
      if (!isBusy || attempt === BUSY_RETRIES_MAX) throw new ApiError(statusCode, status);
      await sleep(backOffMs(BUSY_BACK_OFF, attempt));
    }
  }

  private send(method: string, path: string, options: RequestOptions, idleMs: number): Promise<IncomingMessage> {
    const { server, token, tls } = this.access;
    const { content } = options;
    const query = Object.entries(options.query ?? {}).filter((entry): entry is [string, string] => Boolean(entry[1]));
    const search = query.length > 0 ? `?${new URLSearchParams(query).toString()}` : "";
    // Bytes, because beside a text Node would write the headers as UTF-8 too.
    const body = options.body === undefined ? undefined : Buffer.from(JSON.stringify(options.body));
    const headers = {
      accept: "application/json",
      "user-agent": "stadion",
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { "content-type": "application/json", "content-length": body.length }),
      ...(content && { "content-type": "application/octet-stream", "content-length": content.bytes }),
      ...options.headers,
    };
    // Given as `path`, not in the URL, which would resolve a name of ".." against the route.
    const target = { method, path: server.pathname.replace(/\/$/, "") + path + search, headers };
    return new Promise<IncomingMessage>((resolve, reject) => {
      const settings = { ...target, ...tls, agent: this.agent, signal: options.signal, timeout: CONNECT_TIMEOUT_MS };
      const request = outboundRequest(server, settings).on("response", resolve);
      request.setTimeout(idleMs && idleMs + (options.waitMs ?? 0));
      request.on("socket", (socket) => socket.setKeepAlive(true, CONNECT_TIMEOUT_MS));
      request.on("timeout", () => {
        request.destroy(Object.assign(new Error("it did not answer in time"), { code: "ETIMEDOUT" }));
      });
      request.on("error", reject);
      if (content) sendContent(request, content.read());
      else request.end(body);
    }).catch((error: unknown) => Promise.reject(error instanceof StadionError ? error : this.unreachable(error)));
  }

  private readBody(response: IncomingMessage): Promise<string> {
    return readText(response).catch((error: unknown) => Promise.reject(this.unreachable(error)));
  }

  private statusOf(statusCode: number, body: string): ApiStatus {
    const { server, file } = this.access;
    const status = parseStatus(body);
    if (statusCode === 401) {
      // Only the gateway knows whether it has expired, or is merely off since a restore.
      const why = status?.message ?? "it may be revoked, expired or another cluster's, so ask an admin for a new one";
      return { reason: "Unauthorized", message: `${server.origin} refused the credential in ${file}: ${why}` };
    }
    if (status) return status;
    return { message: `${server.origin} answered with HTTP status ${statusCode}. ${this.checkServer()}` };
  }

  private showWarnings(response: IncomingMessage): void {
    for (const [, quoted = ""] of (response.headers.warning ?? "").matchAll(/\d{3} \S+ "((?:[^"\\]|\\.)*)"/g)) {
      const warning = quoted.replace(/\\(.)/g, "$1");
      if (!this.warned.has(warning)) warn(warning);
      this.warned.add(warning);
    }
  }

  private unreachable(cause: unknown): UnreachableError {
    const { server, file, otherGateways } = this.access;
    const code = (cause as NodeJS.ErrnoException).code ?? "";
    let why = `${messageOf(cause).trim()}. ${this.checkServer()}`;
    const through = throughProxy(server);
    if (cause instanceof ProxyError || (through && GATEWAY_IS_DOWN.has(code)))
      why = `${messageOf(cause)}. To go without the proxy, add ${server.hostname} to NO_PROXY.`;
    else if (code === "ECONNREFUSED") why = 'nothing listens there. Is "stadion dev" or "stadion server" running?';
    else if (code === "ECONNRESET") why = "the connection was closed. The gateway may be restarting: try again.";
    else if (code === "EPROTO" || code.startsWith("ERR_SSL")) why = `it does not speak TLS. ${this.checkServer()}`;
    else if (code === "CERT_HAS_EXPIRED") {
      const remedy = 'Run "stadion init --renew" and copy each folder to its machine again, or restart "stadion dev".';
      why = `the certificate of its API has expired by this machine's clock. ${remedy}`;
    } else if (/CERT|SIGNATURE/.test(code)) {
      why = `its certificate is not one that ${file} trusts (${messageOf(cause)}). Use that cluster's own kubeconfig.`;
    }
    if (otherGateways.length > 0 && GATEWAY_IS_DOWN.has(code)) {
      why += ` For another gateway, give --context ${otherGateways.join(" or ")}.`;
    }
    return new UnreachableError(`cannot reach the cluster at ${server.origin}${through}: ${why}`, { cause });
  }

  private checkServer(): string {
    return `Check that the server in ${this.access.file} is a gateway's API address.`;
  }
}

export async function connect(options: ClusterOptions): Promise<Api> {
  const access = await loadKubeconfig(options);
  return new Api(access, options.namespace || access.namespace || "default");
}
