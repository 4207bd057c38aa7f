import http, { type ClientRequest } from "node:http";
import https from "node:https";
import { isIPv6, type Socket } from "node:net";
import { Agent, type AgentConnectOpts } from "agent-base";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { ProxyError, proxyFor } from "./proxy-choice.js";

const TUNNEL_WAIT_MS = 30_000;

/** For one request. The library would wait for a silent proxy for ever, and pass its refusal off as the server's. */
class Tunnel extends HttpsProxyAgent<string> {
  constructor(
    proxy: URL,
    private readonly signal?: AbortSignal,
    private readonly giveUp = new AbortController(),
  ) {
    super(proxy, { signal: giveUp.signal });
  }

  override async connect(request: ClientRequest, options: AgentConnectOpts): Promise<Socket> {
    this.signal?.throwIfAborted();
    let status = 0;
    request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => (status = statusCode));
    const abort = (): void => this.giveUp.abort(this.signal?.reason);
    const timer = setTimeout(() => {
      this.giveUp.abort(new ProxyError(`the proxy did not answer in ${TUNNEL_WAIT_MS / 1000} s`, true));
    }, TUNNEL_WAIT_MS).unref();
    this.signal?.addEventListener("abort", abort);
    try {
      const socket = await super.connect(request, options);
      if (status === 200) return socket;
      const asksPassword = status === 407 ? ": give its user and password in its address" : "";
      throw new ProxyError(`the proxy answered ${status}${asksPassword}`, status >= 500 || status === 429);
    } catch (error) {
      if (this.giveUp.signal.aborted) throw this.giveUp.signal.reason;
      throw error instanceof Error && "code" in error ? error : new ProxyError("the proxy gave no proper answer", true);
    } finally {
      clearTimeout(timer);
      this.signal?.removeEventListener("abort", abort);
    }
  }
}

function proxyAgent(url: URL, signal?: AbortSignal, env?: NodeJS.ProcessEnv): http.Agent | undefined {
  const proxy = proxyFor(url, env);
  return proxy && (url.protocol === "https:" ? new Tunnel(proxy, signal) : new HttpProxyAgent(proxy));
}

/**
 * `http.request` or `https.request`, through the proxy if the address has one. `options.agent` is for direct calls, so
 * TLS settings belong in `options`. Throws a ProxyError if the proxy's variable is unusable.
 */
export function outboundRequest(url: URL, options: https.RequestOptions = {}, env?: NodeJS.ProcessEnv): ClientRequest {
  const agent = proxyAgent(url, options.signal, env) ?? options.agent;
  return (url.protocol === "https:" ? https : http).request(url, { ...options, agent });
}

/** Chooses for each request, since one client of the AWS SDK calls several hosts. */
class ChoosingAgent extends Agent {
  constructor(
    protocol: "http:" | "https:",
    private readonly direct: http.Agent,
  ) {
    super();
    this.protocol = protocol;
  }

  connect(_: ClientRequest, { host = "localhost", port }: AgentConnectOpts): http.Agent {
    return proxyAgent(new URL(`${this.protocol}//${isIPv6(host) ? `[${host}]` : host}:${port}`)) ?? this.direct;
  }

  override destroy(): void {
    this.direct.destroy();
  }
}

/** For a library that makes its own requests. In the AWS SDK: `requestHandler: { ...outboundAgents() }`. */
export function outboundAgents(): { httpAgent: http.Agent; httpsAgent: https.Agent } {
  const pooled = { keepAlive: true, maxSockets: 50 };
  return {
    httpAgent: new ChoosingAgent("http:", new http.Agent(pooled)),
    httpsAgent: new ChoosingAgent("https:", new https.Agent(pooled)),
  };
}
