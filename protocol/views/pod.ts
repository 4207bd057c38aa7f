/** The Pod that Kubernetes' tools look for behind a GameServer. Nothing of it is stored. */
import type { GameServerData, RecordOf } from "../records/index.js";
import type { Container, GameServer, ObjectMeta, PodSpec } from "../resources/index.js";
import { timestampOf } from "./metadata.js";

/** A Pod's uid is its server's behind this, since tools that draw owners tell objects apart by uid alone. */
export const POD_UID_PREFIX = "pod-";

type Server = RecordOf<"GameServer">;

interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: object;
}

export interface Pod {
  apiVersion: "v1";
  kind: "Pod";
  metadata: ObjectMeta;
  spec: Omit<PodSpec, "hostname" | "nodeName"> & { hostname?: string; nodeName?: string; restartPolicy: "Never" };
  status: {
    phase: "Pending" | "Running" | "Succeeded" | "Failed";
    reason?: string;
    message?: string;
    hostIP?: string;
    podIP?: string;
    startTime?: string;
    conditions: { type: string; status: string; reason?: string; message?: string }[];
    containerStatuses: ContainerStatus[];
  };
}

export function isPodRemoval(reason: string | undefined): boolean {
  return reason === "PodDeleted" || reason === "Evicted";
}

/** False once its Pod was deleted or evicted, and has no process left. */
export function hasPod({ data }: Server): boolean {
  return !(isPodRemoval(data.reason?.code) && (data.ended || data.host === undefined));
}

const RUNNING_STATES = ["Ready", "Reserved", "Allocated"];

function phaseOf({ state, data }: Server): Pod["status"]["phase"] {
  if (data.ended || state === "Error") return state === "Shutdown" && !data.exit?.code ? "Succeeded" : "Failed";
  return data.startedAt !== undefined || RUNNING_STATES.includes(state) ? "Running" : "Pending";
}

/** A host reports the server as a whole, so every container is shown in the game's state. */
function containerStateOf(phase: Pod["status"]["phase"], data: GameServerData, why: object): object {
  const startedAt = data.startedAt === undefined ? undefined : timestampOf(data.startedAt);
  if (phase === "Running") return { running: { startedAt } };
  if (phase === "Pending") return { waiting: { reason: data.host ? "ContainerCreating" : "Pending", ...why } };
  return { terminated: { exitCode: data.exit?.code ?? Number(phase === "Failed"), startedAt, ...why } };
}

function statusOf(server: Server, { spec, status }: GameServer): Pod["status"] {
  const { data, state } = server;
  const phase = phaseOf(server);
  const ready = RUNNING_STATES.includes(state) && !data.lost;
  const why = { ...(status?.reason && { reason: status.reason }), message: status?.message };
  const condition = (type: string, holds: boolean): Pod["status"]["conditions"][number] =>
    holds ? { type, status: "True" } : { type, status: "False", ...why };
  const containerStatusOf = ({ name, image = "" }: Container): ContainerStatus => ({
    ...{ name, image, imageID: "", ready, started: phase === "Running", restartCount: 0 },
    state: containerStateOf(phase, data, why),
  });
  return {
    phase,
    ...why,
    hostIP: data.address,
    podIP: data.address,
    startTime: data.startedAt === undefined ? undefined : timestampOf(data.startedAt),
    conditions: [
      condition("PodScheduled", (data.host ?? data.address) !== undefined),
      condition("ContainersReady", ready),
      condition("Ready", ready),
    ],
    containerStatuses: spec.template.spec.containers.map(containerStatusOf),
  };
}

/** All that may be secret is taken from `shown`, which is the GameServer as the same reader would get it. */
export function podOf(server: Server, shown: GameServer): Pod {
  const { name, namespace, uid = "", resourceVersion, creationTimestamp, deletionTimestamp, labels } = shown.metadata;
  const { metadata, spec } = shown.spec.template;
  const game = shown.spec.container ?? spec.containers[0]?.name ?? "";
  const { apiVersion, kind } = shown;
  const { hostname } = spec as { hostname?: string };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...{ name, namespace, uid: POD_UID_PREFIX + uid, resourceVersion, creationTimestamp },
      deletionTimestamp: isPodRemoval(server.data.reason?.code) ? timestampOf(server.data.since) : deletionTimestamp,
      labels: { ...labels, ...metadata?.labels, "agones.dev/role": "gameserver", "agones.dev/gameserver": name },
      annotations: {
        "kubectl.kubernetes.io/default-container": game,
        ...metadata?.annotations,
        "agones.dev/container": game,
      },
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }],
    },
    spec: {
      ...spec,
      hostname: hostname || name.replaceAll(".", "-"),
      nodeName: server.data.host,
      restartPolicy: "Never",
    },
    status: statusOf(server, shown),
  };
}
