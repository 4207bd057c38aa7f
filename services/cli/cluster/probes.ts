import { once } from "node:events";
import { createServer } from "node:http";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { Lifetime } from "./lifetime.js";

/** /healthz and /readyz for a supervisor that has no gateway beside it to serve them. */
export async function serveProbes(
  { host, http: port }: { host: string; http: number },
  isReady: () => boolean,
  lifetime: Lifetime,
): Promise<void> {
  const server = createServer(({ url }, response) => {
    if (url !== "/healthz" && url !== "/readyz") response.writeHead(404).end("this server runs no gateway");
    else if (url === "/healthz" || isReady()) response.end("ok");
    else response.writeHead(503).end("the supervisor is not ready");
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new StadionError("Invalid", `cannot serve health checks (${messageOf(error)}): choose another --http-port`);
  });
  lifetime.atEnd(() => server.close());
}
