import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { ObservedSupervisor } from "../../../protocol/supervisor-metrics.js";
import type { NatsHealth } from "../../lib/journal/index.js";
import { allocatorLoad } from "../allocator/index.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { sendError, sendText } from "../http/messages.js";
import { clusterMetrics } from "./cluster-metrics.js";
import { CONTENT_TYPE, Exposition } from "./exposition.js";
import { addHealth } from "./health-metrics.js";
import { processMetrics } from "./process-metrics.js";
import { answerSupervisors, readerAtGateway, readerAtSupervisor } from "./readers.js";
import { electReporter } from "./reporter.js";
import { addUsage } from "./usage-metrics.js";

/** Answers /metrics for a server that may not serve the journal. */
export function sendStandbyMetrics(response: ServerResponse, health: NatsHealth): void {
  const scrape = new Exposition();
  scrape.add("stadion_server_standing_by", {}, true);
  addHealth(scrape, health.summary());
  processMetrics(undefined)(scrape);
  sendText(response, 200, scrape.toString(), CONTENT_TYPE);
}

/** Answers /metrics for a supervisor that has no gateway beside it. */
export function supervisorMetrics(
  supervisor: ObservedSupervisor,
  { nats, dev, log, health }: Pick<GatewayContext, "nats" | "dev" | "log"> & { health: NatsHealth },
): RequestListener {
  const addProcess = processMetrics(supervisor);
  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const scrape = new Exposition(dev ? {} : await readerAtSupervisor(nats, request));
    scrape.add("stadion_server_standing_by", {}, false);
    addHealth(scrape, health.summary());
    addProcess(scrape);
    sendText(response, 200, scrape.toString(), CONTENT_TYPE);
  };
  return (request, response) =>
    void serve(request, response).catch((error: unknown) => sendError(response, error, log));
}

/** Each process reports its own work, and one gateway the cluster's state: a sum over all of them counts each once. */
export function startMetrics(context: GatewayContext): GatewayModule {
  const { model, nats } = context;
  const addCluster = clusterMetrics(model);
  const addProcess = processMetrics(context.options.supervisor, model);
  const reporter = electReporter(nats);
  const stopAnswering = answerSupervisors(context);

  async function collect(request: IncomingMessage): Promise<string> {
    const scrape = new Exposition(await readerAtGateway(context, request));
    const isReady = model.isConnected() && model.isReady();
    // A gateway that is cut off from NATS would report stale values.
    if (!isReady) reporter.resign();
    const isReporter = isReady && (await reporter.isElected());
    if (isReporter) await addUsage(scrape, context);
    if (isReporter) addCluster(scrape);
    scrape.add("stadion_cluster_reporter", {}, isReporter);
    scrape.add("stadion_gateway_ready", {}, isReady);
    const { prompt = 0, waiting = 0, refusedBusy = 0 } = allocatorLoad(context) ?? {};
    scrape.addEach("stadion_gateway_allocations_in_flight", {}, "lane", { prompt, waiting });
    scrape.add("stadion_gateway_busy_total", {}, refusedBusy + context.entrance.refused);
    const { arrivingBytes: arriving, wholeBytes: whole, refused } = context.bodies.load;
    scrape.addEach("stadion_gateway_body_bytes", {}, "state", { arriving, whole });
    scrape.add("stadion_gateway_bodies_refused_total", {}, refused);
    scrape.add("stadion_server_standing_by", {}, false);
    addHealth(scrape, context.health());
    addProcess(scrape);
    return scrape.toString();
  }

  return {
    routes: [
      {
        listeners: ["http", "api"],
        path: "/metrics",
        handle: async (request, response) => sendText(response, 200, await collect(request), CONTENT_TYPE),
      },
    ],
    stop() {
      stopAnswering();
      reporter.resign();
    },
  };
}
