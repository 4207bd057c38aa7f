import type { ClientRequest, IncomingMessage } from "node:http";
import type { HttpCall, HttpResult } from "../../../protocol/messages/index.js";
import { formatDuration } from "../../../protocol/resources/durations.js";
import { ProxyError, throughProxy } from "./proxy-choice.js";
import { outboundRequest } from "./request.js";

/** An answer is parsed inside a shard's turn, where allocations wait for it. */
export const HTTP_RESPONSE_BYTES_MAX = 512 * 1024;

/** Past this, `setTimeout` fires at once. */
const TIMER_MS_MAX = 2 ** 31 - 1;

const REDIRECTS_MAX = 10;

const PLAIN_WORDS: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was closed before the answer was complete",
  ENOTFOUND: "the name does not resolve",
  EAI_AGAIN: "the name does not resolve",
  EPROTO: "it does not speak TLS",
  DEPTH_ZERO_SELF_SIGNED_CERT: "its certificate is not trusted",
  SELF_SIGNED_CERT_IN_CHAIN: "its certificate is not trusted",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: "its certificate is not trusted",
  CERT_HAS_EXPIRED: "its certificate has expired",
  ERR_TLS_CERT_ALTNAME_INVALID: "its certificate is for another name",
  ERR_INVALID_CHAR: "a header's value has a character that HTTP does not allow",
  ERR_INVALID_HTTP_TOKEN: "a header's name has a character that HTTP does not allow",
};

/** Only the error's code is used: its message may quote the request. */
function inPlainWords(error: unknown): string {
  if (error instanceof ProxyError) return error.message;
  const code = (error as NodeJS.ErrnoException | undefined)?.code ?? "no error code";
  return `${PLAIN_WORDS[code] ?? (code.startsWith("HPE_") ? "the answer is not HTTP" : "the request failed")} (${code})`;
}

function startRequest(url: URL, { method, headers, insecure, ca }: HttpCall): ClientRequest {
  // No shared agent: calls are seconds apart, and a kept connection that the server has closed would fail the next.
  const options = { method, headers: { "user-agent": "stadion", ...headers }, agent: false };
  return outboundRequest(url, { ...options, ca, rejectUnauthorized: !insecure });
}

/** Web frameworks answer so to a missing final slash. Nothing goes to another host, or leaves TLS. */
function redirectOf(from: URL, { statusCode, headers: { location } }: IncomingMessage): URL | undefined {
  if ((statusCode !== 307 && statusCode !== 308) || !location || !URL.canParse(location, from.href)) return undefined;
  const to = new URL(location, from);
  return to.hostname === from.hostname && [from.protocol, "https:"].includes(to.protocol) ? to : undefined;
}

/**
 * Does an actor's outside work, and never rejects. A redirect that is not followed is returned as it is.
 * A problem names the host alone, because the rest of a URL may hold a credential.
 */
export function performHttpCall(call: HttpCall): Promise<HttpResult> {
  const url = URL.canParse(call.url) ? new URL(call.url) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    return Promise.resolve({ problem: "the address is not an http:// or https:// URL" });
  }

  return new Promise((resolve) => {
    let request: ClientRequest | undefined;
    const finish = (result: HttpResult): void => {
      clearTimeout(timer);
      request?.destroy();
      resolve(result);
    };
    const fail = (why: string): void => finish({ problem: `${url.host}${throughProxy(url)}: ${why}` });
    const onError = (error: unknown): void => fail(inPlainWords(error));
    const onTimeout = (): void => fail(`no complete answer within ${formatDuration(call.timeoutMs)}`);
    const timer = setTimeout(onTimeout, Math.min(call.timeoutMs, TIMER_MS_MAX)).unref();

    const onResponse = (response: IncomingMessage, from: URL, redirects: number): void => {
      const next = call.followsRedirects && redirects < REDIRECTS_MAX ? redirectOf(from, response) : undefined;
      if (next) {
        response.destroy();
        return send(next, redirects + 1);
      }
      const chunks: Buffer[] = [];
      let bytes = 0;
      response.on("error", onError);
      response.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > HTTP_RESPONSE_BYTES_MAX) fail(`the answer is larger than ${HTTP_RESPONSE_BYTES_MAX / 1024} KiB`);
        else chunks.push(chunk);
      });
      // TextDecoder drops a byte order mark, which JSON.parse would refuse.
      response.on("end", () =>
        finish({ status: response.statusCode ?? 0, body: new TextDecoder().decode(Buffer.concat(chunks)) }),
      );
    };

    const send = (to: URL, redirects: number): void => {
      try {
        request = startRequest(to, call).on("error", onError);
        request.on("response", (response) => onResponse(response, to, redirects));
        // A switch of protocols gives neither a response nor an error.
        request.on("upgrade", (_, socket) => {
          socket.destroy();
          fail("the answer is not HTTP");
        });
        request.end(call.body);
      } catch (error) {
        onError(error);
      }
    };
    send(url, 0);
  });
}
