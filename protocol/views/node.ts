/** A Host in the shape of Kubernetes' Node. Nothing of it is stored. */
import type { Host, ObjectMeta } from "../resources/index.js";
import { addressesOf } from "./game-server.js";

/** A Node's uid is its host's behind this. */
export const NODE_UID_PREFIX = "node-";

type Quantities = Partial<Record<"cpu" | "memory" | "pods", string>>;

export interface Node {
  apiVersion: "v1";
  kind: "Node";
  metadata: ObjectMeta;
  spec: { unschedulable?: true };
  status: {
    conditions: { type: string; status: string; reason?: string; message?: string }[];
    addresses: { type: string; address: string }[];
    capacity: Quantities;
    allocatable: Quantities;
    nodeInfo: Record<"kubeletVersion" | "containerRuntimeVersion" | "operatingSystem" | "architecture", string>;
  };
}

/**
 * Nearly every server takes a port, so those are the most that a host can run. kubectl divides by the other two, so a
 * host without limits shows its machine's.
 */
function quantitiesOf({ capacity, machine }: Partial<NonNullable<Host["status"]>> = {}): Quantities {
  const { cpuMillis = machine?.cpuMillis, memoryBytes = machine?.memoryBytes, ports = 0 } = capacity ?? {};
  return { cpu: cpuMillis?.toString().concat("m"), memory: memoryBytes?.toString(), pods: String(ports) };
}

function conditionsOf(status: Host["status"]): Node["status"]["conditions"] {
  const { state, message, problem } = status ?? {};
  if (state !== "Ready") return [{ type: "Ready", status: "Unknown", reason: `Host${state}`, message }];
  const isShort = problem?.code === "NotEnoughDisk";
  return [
    { type: "DiskPressure", status: isShort ? "True" : "False", message: isShort ? problem.message : undefined },
    { type: "Ready", status: "True", reason: "HostReady", message: "The host reports" },
  ];
}

export function nodeOf({ metadata, spec, status }: Host): Node {
  const { name, uid, labels = {} } = metadata;
  const capacity = quantitiesOf(status);
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { ...metadata, uid: `${NODE_UID_PREFIX}${uid}` },
    spec: { unschedulable: spec.unschedulable || spec.drain || undefined },
    status: {
      conditions: conditionsOf(status),
      addresses: addressesOf({ address: status?.address, host: name }).filter(({ type }) => type !== "PodIP"),
      capacity,
      allocatable: capacity,
      nodeInfo: {
        kubeletVersion: status?.version ?? "",
        containerRuntimeVersion: status?.runtime ?? "",
        operatingSystem: labels["kubernetes.io/os"] ?? "",
        architecture: labels["kubernetes.io/arch"] ?? "",
      },
    },
  };
}
