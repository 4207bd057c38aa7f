import type { RecordOf } from "../../../../protocol/records/index.js";
import { findKind, type GameServer, type Host, type KindName } from "../../../../protocol/resources/index.js";
import { nodeOf, type Node } from "../../../../protocol/views/node.js";
import { hasPod, podOf, type Pod } from "../../../../protocol/views/pod.js";
import { definitionOf, DEFINITIONS } from "./definitions.js";
import { columnsFor, createdAt, type ServedKind, type View } from "./view.js";

function viewOf(source: KindName, apiVersion: string, view: View, rest: Partial<ServedKind>): ServedKind {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const singular = view.kind.toLowerCase();
  const names = { apiVersion, group, version, singular, plural: `${singular}s` };
  return { ...findKind(source), ...names, otherApiVersions: [], subresources: [], view, ...rest };
}

function podStatus({ metadata, status }: Pod): string {
  return metadata.deletionTimestamp ? "Terminating" : (status.reason ?? status.phase);
}

function readyContainers({ status: { containerStatuses } }: Pod): string {
  return `${containerStatuses.filter(({ ready }) => ready).length}/${containerStatuses.length}`;
}

const PODS = viewOf(
  "GameServer",
  "v1",
  {
    kind: "Pod",
    fields: ["spec.nodeName", "spec.restartPolicy", "status.phase", "status.podIP"],
    has: (row) => hasPod(row as RecordOf<"GameServer">),
    of: (row, source) => podOf(row as RecordOf<"GameServer">, source() as GameServer),
  },
  {
    shortNames: ["po"],
    verbs: ["delete", "get", "list", "watch"],
    columns: columnsFor<Pod>(
      { Ready: readyContainers, Status: podStatus, Restarts: () => "0", Age: createdAt },
      { IP: ({ status }) => status.podIP, Node: ({ spec }) => spec.nodeName },
    ),
  },
);

function nodeStatus({ spec, status }: Node): string {
  const isReady = status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
  return `${isReady ? "Ready" : "NotReady"}${spec.unschedulable ? ",SchedulingDisabled" : ""}`;
}

const NODES = viewOf(
  "Host",
  "v1",
  { kind: "Node", fields: ["spec.unschedulable"], of: (_row, source) => nodeOf(source() as Host) },
  {
    shortNames: ["no"],
    verbs: ["get", "list", "patch", "update", "watch"],
    columns: columnsFor<Node>(
      {
        Status: nodeStatus,
        Roles: () => undefined,
        Age: createdAt,
        Version: ({ status }) => status.nodeInfo.kubeletVersion,
      },
      {
        "External-IP": ({ status }) => status.addresses[0]?.address,
        "Container-Runtime": ({ status }) => status.nodeInfo.containerRuntimeVersion,
      },
    ),
  },
);

/** Whoever may read Shards may read these: both describe the cluster, and belong to no namespace. */
const CUSTOM_RESOURCE_DEFINITIONS = viewOf(
  "Shard",
  "apiextensions.k8s.io/v1",
  { kind: "CustomResourceDefinition", fields: [], table: DEFINITIONS, of: definitionOf },
  {
    shortNames: ["crd", "crds"],
    columns: columnsFor<ReturnType<typeof definitionOf>>({
      Kind: ({ spec }) => spec.names.kind,
      Scope: ({ spec }) => spec.scope,
    }),
  },
);

export const VIEW_KINDS: ServedKind[] = [PODS, NODES, CUSTOM_RESOURCE_DEFINITIONS];
