import { StadionError } from "../../../protocol/errors.js";
import type { AllocationStatus, GameServerAllocation } from "../../../protocol/resources/index.js";
import { FLEET_LABEL, ROLE_LABEL } from "../../../protocol/resources/labels.js";
import { connect } from "../../lib/api-client/api.js";
import type { ClientOptions } from "./options.js";
import { isData, printObject } from "./output.js";
import { withProgress } from "./progress.js";
import { formatTable } from "../../lib/terminal/table.js";
import { kindOf, parseNameOf, pathOf } from "./targets.js";
import { print } from "../../lib/terminal/terminal.js";

export interface AllocateOptions extends ClientOptions {
  requestId?: string;
  wait?: number;
  waitLoaded?: number;
  preview?: boolean;
  selector?: Record<string, string>;
  label?: Record<string, string>;
  annotation?: Record<string, string>;
  latencies?: string;
  maxLatencyMs?: number;
  multiCluster?: boolean;
  policySelector?: Record<string, string>;
}

/** A header carries only ASCII, and no line break. The cluster checks the rest. */
function latenciesHeader(written: string): string {
  try {
    const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return JSON.stringify(JSON.parse(written)).replace(/[^ -~]/g, escape);
  } catch {
    const example = `'{"ann": {"eu": 25, "us": 110}}'`;
    throw new StadionError(
      "Invalid",
      `--latencies is ${JSON.stringify(written.slice(0, 100))}: write JSON such as ${example}`,
    );
  }
}

export async function allocate(words: string[], options: AllocateOptions): Promise<void> {
  const { requestId, wait = 0, waitLoaded, latencies, maxLatencyMs, policySelector, output } = options;
  const isAcrossClusters = options.multiCluster === true || policySelector !== undefined;
  if (words.length === 0 && !options.selector && latencies === undefined && !isAcrossClusters)
    throw new StadionError("Invalid", "name a fleet, or search all of them with --selector or --latencies");
  const fleet = words.length > 0 ? parseNameOf("fleets", words).name : undefined;
  // What a header cannot carry. The cluster checks the rest.
  if (requestId !== undefined && /^$|^ | $|\p{Cc}/u.test(requestId)) {
    throw new StadionError("Invalid", "--request-id must be 1 to 128 printable characters, with no outer space");
  }
  const api = await connect(options);
  const kind = kindOf("gameserverallocations");
  const matchLabels = {
    ...options.selector,
    ...(fleet !== undefined && { [FLEET_LABEL]: fleet }),
    ...(options.preview && { [ROLE_LABEL]: "preview" }),
  };
  const spec = {
    selectors: [{ matchLabels }],
    metadata: { labels: options.label, annotations: options.annotation },
    ...(isAcrossClusters && {
      multiClusterSetting: { enabled: true, policySelector: { matchLabels: policySelector } },
    }),
  };
  const headers = {
    ...(requestId && { "idempotency-key": Buffer.from(requestId).toString("latin1") }),
    ...(wait > 0 && { "stadion-wait-seconds": String(Math.ceil(wait / 1000)) }),
    ...(waitLoaded !== undefined && { "stadion-wait-loaded-seconds": String(waitLoaded / 1000) }),
    ...(latencies !== undefined && { "stadion-latencies": latenciesHeader(latencies) }),
    ...(maxLatencyMs !== undefined && { "stadion-max-latency-ms": String(maxLatencyMs) }),
  };
  const allocation = await withProgress((progress) => {
    if (wait > 0) progress.update(`Waiting up to ${wait / 1000} s for a server${fleet ? ` of fleet ${fleet}` : ""}`);
    const body = { apiVersion: kind.apiVersion, kind: kind.kind, spec };
    return api.request<GameServerAllocation>("POST", pathOf(kind, api.namespace), {
      body,
      headers,
      waitMs: wait + (waitLoaded ?? 0),
    });
  });

  const { status } = allocation;
  if (isData(output)) printObject(allocation, output);
  if (status?.state !== "Allocated") {
    const reason = status?.reason ?? "none matches";
    const remedy =
      reason.includes("there is no fleet") && !isAcrossClusters
        ? '"stadion get fleets" lists them'
        : `"stadion why ${isAcrossClusters ? "gsap POLICY" : `fleet ${fleet ?? "NAME"}`}" says more${wait > 0 ? "" : ", and --wait SECONDS waits for one"}`;
    throw new StadionError("NotFound", `no server was allocated: ${reason}. ${remedy}`);
  }
  if (output === "name") print(`gameserver.agones.dev/${status.gameServerName}`);
  else if (!isData(output)) print(tableOf(status, output === "wide"));
}

function tableOf(status: AllocationStatus, isWide: boolean): string {
  const { gameServerName = "", matchName = "", state, address = "", ports = [], nodeName = "", loaded } = status;
  const columns: Record<string, string> = {
    NAME: gameServerName,
    STATE: state,
    ADDRESS: address,
    PORT: String(ports[0]?.port ?? ""),
    NODE: nodeName,
    ...(status.region !== undefined && { REGION: status.region }),
    ...(status.source && status.source !== "local" && { SOURCE: status.source }),
    ...((isWide || ports.length > 1) && { PORTS: ports.map(({ name, port }) => `${name}=${port}`).join(",") }),
    ...(isWide && { MATCH: matchName }),
    ...(loaded !== undefined && { LOADED: String(loaded) }),
  };
  return formatTable([Object.keys(columns), Object.values(columns)]);
}
