import type { ServerResponse } from "node:http";
import type { ObservedSupervisor } from "../../../protocol/supervisor-metrics.js";
import { allocatorLoad } from "../allocator/index.js";
import type { GatewayContext, GatewayModule } from "../context.js";
import { sendText } from "../http/messages.js";
import { clusterMetrics } from "./cluster-metrics.js";
import { CONTENT_TYPE, Exposition } from "./exposition.js";
import { processMetrics } from "./process-metrics.js";
import { electReporter } from "./reporter.js";

/** Answers /metrics for a supervisor that has no gateway beside it. */
export function supervisorMetrics(supervisor: ObservedSupervisor): (response: ServerResponse) => void {
  const addProcess = processMetrics(supervisor);
  return (response) => {
    const scrape = new Exposition();
    addProcess(scrape);
    sendText(response, 200, scrape.toString(), CONTENT_TYPE);
  };
}

/** Each process reports its own work, and one gateway the cluster's state: a sum over all of them counts each once. */
export function startMetrics(context: GatewayContext): GatewayModule {
  const { model, nats } = context;
  const addCluster = clusterMetrics(model);
  const addProcess = processMetrics(context.options.supervisor);
  const reporter = electReporter(nats);

  async function collect(): Promise<string> {
    const scrape = new Exposition();
    const isReady = model.isConnected() && model.isReady();
    // A gateway that is cut off from NATS would report stale values.
    if (!isReady) reporter.resign();
    const isReporter = isReady && (await reporter.isElected());
    if (isReporter) addCluster(scrape);
    scrape.add("stadion_cluster_reporter", {}, isReporter);
    scrape.add("stadion_gateway_ready", {}, isReady);
    const { prompt = 0, waiting = 0, refusedBusy = 0 } = allocatorLoad(context) ?? {};
    scrape.addEach("stadion_gateway_allocations_in_flight", {}, "lane", { prompt, waiting });
    scrape.add("stadion_gateway_busy_total", {}, refusedBusy);
    addProcess(scrape);
    return scrape.toString();
  }

  return {
    routes: [
      {
        listeners: ["http"],
        path: "/metrics",
        handle: async (_request, response) => sendText(response, 200, await collect(), CONTENT_TYPE),
      },
    ],
    stop: reporter.resign,
  };
}
