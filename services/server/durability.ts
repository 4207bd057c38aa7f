import { StorageType, type StreamConfig } from "nats";
import { isSupportedVersion, NATS_VERSION_MIN } from "../lib/nats-server/index.js";

/** The part of a node's VARZ report that bears on safety. */
export interface NodeReport {
  server: { name: string; ver: string };
  data: { max_payload?: number; jetstream?: { config?: { sync_always?: boolean } } };
}

const PAYLOAD_BYTES_NEEDED = 1024 * 1024;

/** What in NATS' settings can lose an acknowledged write. With no reports, the nodes could not be asked. */
export function durabilityWarnings(stream: StreamConfig, nodes: NodeReport[]): string[] {
  const warnings: string[] = [];
  const journal = `the stream ${stream.name}`;
  if (stream.num_replicas < 3) {
    warnings.push(`${journal} has ${stream.num_replicas} of the 3 replicas needed to survive the loss of a NATS node`);
  }
  if (stream.storage !== StorageType.File) {
    warnings.push(`${journal} is kept in memory, and is lost when NATS restarts: make it again with file storage`);
  }
  for (const limit of ["max_age", "max_msgs", "max_bytes", "max_msgs_per_subject"] as const) {
    if (stream[limit] > 0) warnings.push(`${journal} has ${limit} set, which discards or refuses records: remove it`);
  }
  if (nodes.length === 0) {
    warnings.push(
      "cannot read the NATS nodes' settings without their system account: check that each has " +
        `\`sync_interval: always\` and is version ${NATS_VERSION_MIN} or newer`,
    );
  }
  for (const { server, data } of nodes) {
    const node = `the NATS node ${server.name}`;
    if (!isSupportedVersion(server.ver)) {
      warnings.push(`${node} is version ${server.ver}, which can break the fence: upgrade it to ${NATS_VERSION_MIN}`);
    }
    if (data.jetstream?.config && !data.jetstream.config.sync_always) {
      warnings.push(`${node} acknowledges writes that a power cut would lose: set \`sync_interval: always\``);
    }
    if ((data.max_payload ?? Infinity) < PAYLOAD_BYTES_NEEDED) {
      warnings.push(`${node} has max_payload ${data.max_payload}, too small for a full batch: raise it to 1MB`);
    }
  }
  return warnings;
}
