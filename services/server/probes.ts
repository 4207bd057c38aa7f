import { once } from "node:events";
import { createServer } from "node:http";
import { lockedOutBy } from "../../protocol/cluster-health.js";
import { messageOf, StadionError } from "../../protocol/errors.js";
import { supervisorMetrics, type GatewayOptions } from "../gateway/index.js";
import type { NatsHealth } from "../lib/journal/index.js";
import type { RunningSupervisor } from "../supervisor/index.js";
import type { Lifetime } from "../lib/system/lifetime.js";

/** /healthz, /readyz and /metrics for a supervisor that has no gateway beside it to serve them. */
export async function serveProbes(
  settings: Pick<GatewayOptions, "listen" | "nats" | "dev" | "log"> & { health: NatsHealth },
  supervisor: RunningSupervisor,
  lifetime: Lifetime,
): Promise<void> {
  const { host, http: port } = settings.listen;
  const sendMetrics = supervisorMetrics(supervisor, settings);
  const server = createServer((request, response) => {
    const url = request.url?.split("?")[0];
    const expired = lockedOutBy(settings.health.certificates, Date.now());
    if (url === "/metrics") sendMetrics(request, response);
    else if (url !== "/healthz" && url !== "/readyz") response.writeHead(404).end("this server runs no gateway");
    else if (url === "/healthz" || (!expired && supervisor.isReady())) response.end("ok");
    else response.writeHead(503).end(expired ?? "the supervisor is not ready");
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new StadionError("Invalid", `cannot serve health checks (${messageOf(error)}): choose another --http-port`);
  });
  lifetime.atEnd(() => server.close());
}
