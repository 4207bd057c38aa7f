import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { ApiError, sendStandbyMetrics } from "../gateway/index.js";
import type { NatsHealth } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import type { ServerSettings } from "./settings.js";

/** Holds a server's ports while it cannot serve, so that `/readyz` and the API give the reason. */
export class Standby {
  private problem = "";
  private servers: Server[] = [];

  constructor(
    private readonly settings: Pick<ServerSettings, "listen" | "roles" | "tls">,
    private readonly health: NatsHealth,
    private readonly log: Logger,
  ) {}

  show(problem: string): void {
    this.problem = problem;
    if (this.servers.length > 0) return;
    const { listen, roles, tls } = this.settings;
    this.open(listen.http, () => createServer(this.answerPlain));
    if (!roles.includes("gateway")) return;
    this.open(listen.api, () =>
      createTlsServer({ cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) }, this.answer),
    );
  }

  async close(): Promise<void> {
    const closing = this.servers.splice(0).map(async (server) => {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    });
    await Promise.allSettled(closing);
  }

  private readonly answerPlain: RequestListener = (request, response) =>
    request.url?.split("?")[0] === "/metrics"
      ? sendStandbyMetrics(response, this.health)
      : this.answer(request, response);

  private readonly answer: RequestListener = (request, response) => {
    const path = request.url?.split("?")[0];
    const send = (code: number, type: string, body: string): void =>
      void response.writeHead(code, { "Content-Type": type, Connection: "close" }).end(body);
    if (path === "/healthz" || path === "/livez") return send(200, "text/plain", "ok");
    if (path === "/readyz") return send(503, "text/plain", this.problem);
    send(503, "application/json", JSON.stringify(new ApiError(503, "ServiceUnavailable", this.problem).toStatus()));
  };

  /** A port or a certificate that cannot be used is reported by the gateway, when it starts. */
  private open(port: number, create: () => Server): void {
    const failed = (error: unknown): void => this.log.debug({ err: error, port }, "cannot listen while waiting");
    try {
      this.servers.push(create().on("error", failed).listen(port, this.settings.listen.host));
    } catch (error) {
      failed(error);
    }
  }
}
