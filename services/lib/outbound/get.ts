import type { IncomingMessage } from "node:http";
import { outboundRequest } from "./request.js";

const REDIRECTS_MAX = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export interface GetOptions {
  headers?: Record<string, string>;
  /** Sent until a redirect leaves the first origin, and never after that. */
  privateHeaders?: Record<string, string>;
  signal: AbortSignal;
  /** Told each address before it is asked, so that an error can name the one that failed. */
  onAddress?(url: URL): void;
  env?: NodeJS.ProcessEnv;
}

/** A GET that follows redirects. Unlike `fetch`, it refuses no port, and gives the body as it was sent. */
export async function outboundGet(first: URL, options: GetOptions): Promise<IncomingMessage> {
  const { signal, env } = options;
  let { privateHeaders } = options;
  for (let url = first, redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
    options.onAddress?.(url);
    if (url.origin !== first.origin) privateHeaders = undefined;
    const headers = { "user-agent": "stadion", accept: "*/*", ...options.headers, ...privateHeaders };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = outboundRequest(url, { headers, signal, agent: false }, env);
      // A switch of protocols gives neither a response nor an error.
      request.on("close", () => reject(new Error("the answer is not HTTP")));
      request.on("response", resolve).on("error", reject).end();
    });
    const { location } = response.headers;
    if (!REDIRECTS.has(response.statusCode ?? 0) || location === undefined) return response;
    response.destroy();
    // Node reads a header as Latin-1, and servers write file names in it as UTF-8.
    const target = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
    const next = URL.canParse(target, url.href) ? new URL(target, url) : undefined;
    if (!next || !/^https?:$/.test(next.protocol)) throw new Error("it redirects to what is no http(s):// address");
    url = next;
  }
  throw new Error(`it redirects more than ${REDIRECTS_MAX} times`);
}
