import type { ConnectionOptions } from "nats";
import { StadionError } from "../../protocol/errors.js";
import { connectNats } from "../lib/bus/index.js";
import { askEveryNode } from "../lib/pki/index.js";
import { comesTrue } from "../lib/system/index.js";

interface JetStreamReport {
  /** Only the leader lists the others. */
  meta_cluster?: { replicas?: unknown[] };
}

const CONNECT_MS = 20_000;
const RESTARTS_MAX = 2;

async function allJoin(system: ConnectionOptions, nodeCount: number, timeoutMs: number): Promise<boolean> {
  const nats = await connectNats({ ...system, timeout: CONNECT_MS });
  return comesTrue(async () => {
    const reports = await askEveryNode<JetStreamReport>(nats, "JSZ", {}, nodeCount).catch(() => []);
    return reports.some(({ data }) => data.meta_cluster?.replicas?.length === nodeCount - 1);
  }, timeoutMs).finally(() => nats.close());
}

/**
 * Waits until JetStream's leader counts every node, signed in to the system account.
 *
 * When new 2.10 nodes start at the same moment on a busy machine, one may follow the leader and never be counted.
 * A journal with three replicas can then not be made, however long one waits.
 */
export async function waitForNatsCluster(
  system: ConnectionOptions,
  nodeCount: number,
  restartNodes: () => Promise<unknown>,
  timeoutMs = 20_000,
): Promise<void> {
  for (let restarts = 0; !(await allJoin(system, nodeCount, timeoutMs)); restarts++) {
    if (restarts === RESTARTS_MAX) {
      throw new StadionError("Unavailable", `the ${nodeCount} NATS nodes did not form a cluster: see their logs`);
    }
    await restartNodes();
  }
}
