import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { lockedOutBy } from "../../protocol/cluster-health.js";
import { createActorClient, systemClock } from "../lib/bus/index.js";
import { createAccess } from "./access.js";
import { startAllocator } from "./allocator/index.js";
import { createApi } from "./api/api.js";
import { startAudit } from "./audit/route.js";
import { startBackups } from "./backup.js";
import { startBuilds } from "./builds/index.js";
import { Collector } from "./collector.js";
import { startConsole } from "./console/index.js";
import type { GatewayContext, GatewayModule, GatewayOptions, Route, StartModule } from "./context.js";
import { startFiles } from "./files/index.js";
import { ClusterHistory } from "./history/history.js";
import { startMatchRequests } from "./history/nats-listener.js";
import { startHostPools } from "./host-pools/index.js";
import { startHostSecrets } from "./host-secrets.js";
import { Bodies } from "./http/bodies.js";
import { Entrance } from "./http/entrance.js";
import { listen, type Listener } from "./http/listeners.js";
import { sendText } from "./http/messages.js";
import { startMetrics } from "./metrics/index.js";
import { ReadModel } from "./read-model/read-model.js";
import { openStore } from "./store/index.js";
import { followTlsFiles } from "./tls.js";
import { startUsage } from "./usage/route.js";

/** Started in this order, which is also the order in which their routes are tried. */
const MODULES: StartModule[] = [
  startAllocator,
  startMatchRequests,
  startMetrics,
  startHostSecrets,
  startHostPools,
  startFiles,
  startBuilds,
  startBackups,
  startAudit,
  startUsage,
  startConsole,
];

export interface Gateway {
  ports: { api: number; http: number; grpc: number };
  isReady(): boolean;
  whyNotReady(): string | undefined;
  stop(): Promise<void>;
}

function whyNotReady(context: GatewayContext): string | undefined {
  const { stopping, model, options } = context;
  if (stopping.aborted) return "the gateway is stopping";
  const expired = lockedOutBy(context.health().certificates, Date.now());
  if (expired) return expired;
  if (!model.isConnected()) return "the gateway has no connection to NATS";
  if (!model.isReady()) return "the gateway is reading the journal";
  return options.supervisor?.isReady() === false ? "the supervisor is not ready" : undefined;
}

function healthRoutes(context: GatewayContext): Route[] {
  return [
    {
      listeners: ["http", "api"],
      path: (path) => path === "/healthz" || path === "/livez",
      handle: (_request, response) => sendText(response, 200, "ok"),
    },
    {
      listeners: ["http", "api"],
      path: "/readyz",
      handle(_request, response) {
        const problem = whyNotReady(context);
        sendText(response, problem ? 503 : 200, problem ?? "ok");
      },
    },
  ];
}

/** Resolves once it listens. Requests that come before it has read the journal wait for that. */
export async function startGateway(options: GatewayOptions, extraModules: StartModule[] = []): Promise<Gateway> {
  const { nats, journal, log, dev } = options;
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const tls = await followTlsFiles(options.tls, log, stopping.signal);
  const store = options.store && (await openStore(options.store));
  const model = new ReadModel(nats, journal, log, options);
  const actors = createActorClient(nats, journal.shardCount);
  const collector = new Collector({ model, actors, clock: systemClock, log, newUid: randomUUID });
  const history = new ClusterHistory(model, options, stopping.signal);
  const modules: GatewayModule[] = [];
  const listeners: Listener[] = [];
  const context: GatewayContext = {
    options,
    nats,
    log,
    dev,
    shardCount: journal.shardCount,
    actors,
    collector,
    model,
    store,
    history,
    tls,
    bodies: new Bodies(),
    entrance: new Entrance(),
    health() {
      const { certificates = [], nodes = [], ...rest } = options.health?.summary() ?? {};
      return { ...rest, nodes, history: history.backlogs(), certificates: [...tls.expiries(), ...certificates] };
    },
    stopping: stopping.signal,
    ...createAccess(model, options.adminTokenSha256),
    serveApi: (...call) => serveApi(...call),
  };
  const serveApi = createApi(context, modules);

  async function stop(): Promise<void> {
    stopping.abort();
    collector.stop();
    await Promise.all([...listeners.map((each) => each.close()), ...modules.map(async (each) => each.stop?.())]);
    model.stop();
    store?.close();
  }

  try {
    for (const start of [...MODULES, ...extraModules]) modules.push(await start(context));
    const routes: Route[] = [
      ...healthRoutes(context),
      ...modules.flatMap((module) => module.routes ?? []),
      {
        listeners: ["api"],
        path: () => true,
        handle: async (request, response, url) => serveApi(request, response, await context.authenticate(request), url),
      },
    ];
    const ports = { api: 0, http: 0, grpc: modules.find((module) => module.grpcPort)?.grpcPort ?? 0 };
    for (const name of ["api", "http"] as const) {
      const listener = await listen(context, name, routes);
      listeners.push(listener);
      ports[name] = listener.port;
    }
    return { ports, isReady: () => whyNotReady(context) === undefined, whyNotReady: () => whyNotReady(context), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
