/**
 * A host has one set of labels, in its metadata. Its agent gives some, which the record keeps apart in `status.labels`
 * to tell them from a user's. A user's go to the agent, whose heartbeats then show them to every pool.
 */
import { failure, type Failure } from "../../protocol/errors.js";
import { HEARTBEAT_BYTES_MAX, type HostHeartbeat } from "../../protocol/messages/host-reports.js";
import type { HostData, StoredMeta } from "../../protocol/records/index.js";
import { getOwn, type Labels } from "../../protocol/resources/index.js";
import { keepIfSame } from "../metadata.js";

/** Every heartbeat carries them, and one that is too large is not heard. */
export const HOST_LABELS_BYTES_MAX = HEARTBEAT_BYTES_MAX / 2;

const bytesOf = (...labels: Labels[]): number => Buffer.byteLength(JSON.stringify(labels));

function differing(labels: Labels = {}, ofAgent: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key, value]) => getOwn(ofAgent, key) !== value));
}

/** What the agent is to add to its own. Undefined for a record of an earlier release that has more than fit. */
export function labelsToAdd({ meta, status }: HostData): Labels | undefined {
  const added = differing(meta.labels, status.labels);
  return Object.keys(added).length === 0 || bytesOf(status.labels, added) <= HOST_LABELS_BYTES_MAX ? added : undefined;
}

/** A label that a user set wins, and the others follow the agent. */
export function metaAfterHeartbeat({ meta, status }: HostData, { labels }: HostHeartbeat): StoredMeta {
  return keepIfSame(meta, { ...meta, labels: { ...labels, ...differing(meta.labels, status.labels) } });
}

/** A write without the agent's labels leaves them, and one that removes a user's value brings the agent's back. */
export function withAgentLabels<Meta extends { labels?: Labels }>({ status }: HostData, meta: Meta): Meta {
  return { ...meta, labels: { ...status.labels, ...meta.labels } };
}

/** Why these labels cannot be written. */
export function labelsProblem({ meta, status }: HostData, written: Labels = {}): Failure | undefined {
  const invalid = (message: string): Failure => failure("Invalid", message, "metadata.labels");
  const ofAgent = Object.keys(status.labels).filter((key) => getOwn(meta.labels, key) === status.labels[key]);
  const removed = ofAgent.filter((key) => !Object.hasOwn(written, key));
  if (removed.length > 0 && removed.length < ofAgent.length) {
    const remedy = "give it another value here, or start the agent without that --label";
    return invalid(`the label ${removed[0]} comes from the host's agent, and cannot be removed: ${remedy}`);
  }
  const sizeOf = (labels?: Labels): number => bytesOf(status.labels, differing(labels, status.labels));
  if (sizeOf(written) <= Math.max(HOST_LABELS_BYTES_MAX, sizeOf(meta.labels))) return undefined;
  return invalid(`a host's labels may take ${HOST_LABELS_BYTES_MAX} bytes in all: use annotations for the rest`);
}
