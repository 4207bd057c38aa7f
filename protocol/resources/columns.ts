import { REGION_LABEL, REVISION_ANNOTATION, REVISION_LABEL, ROLE_LABEL } from "./labels.js";
import type { ObjectMeta } from "./metadata.js";
import type { KindName, ResourceOfKind } from "./resource.js";

export type Cell = string | number | boolean | null;

export interface PrinterColumn {
  name: string;
  /** A date's cell is an RFC 3339 time, to be shown through `formatAge`. */
  type: "string" | "integer" | "boolean" | "date";
  /** 0 is always shown, 1 only with `-o wide`. */
  priority: 0 | 1;
  description: string;
  /** Null where the object has no such value. */
  cell(object: object): Cell;
}

type Column<Resource> = [
  name: string,
  type: PrinterColumn["type"],
  description: string,
  cell: (resource: Resource) => Cell | undefined,
];
type Columns<Resource> = { always: Column<Resource>[]; wide?: Column<Resource>[] };
type AnyResource = { metadata: ObjectMeta };

function playersOf({ status }: ResourceOfKind["GameServer"]): string | undefined {
  const { count = 0, capacity = 0 } = status?.players ?? {};
  return capacity > 0 ? `${count}/${capacity}` : count > 0 ? String(count) : undefined;
}

const name: Column<AnyResource> = ["Name", "string", "The object's name.", ({ metadata }) => metadata.name];
const age: Column<AnyResource> = [
  "Age",
  "date",
  "Time since it was created.",
  ({ metadata }) => metadata.creationTimestamp,
];

const replicaColumns: Column<ResourceOfKind["Fleet" | "GameServerSet"]>[] = [
  name,
  ["Scheduling", "string", "How servers are placed on hosts.", ({ spec }) => spec.scheduling],
  ["Desired", "integer", "Servers wanted.", ({ spec }) => spec.replicas],
  ["Current", "integer", "Servers that exist.", ({ status }) => status?.replicas],
  ["Allocated", "integer", "Servers in a match.", ({ status }) => status?.allocatedReplicas],
  ["Ready", "integer", "Servers waiting for one.", ({ status }) => status?.readyReplicas],
  age,
];

const keyCount = (...maps: (object | undefined)[]): number => maps.flatMap((map) => Object.keys(map ?? {})).length;

function amount(value: number | undefined, unit: number, suffix = ""): string {
  return value === undefined ? "unlimited" : `${Math.floor((value / unit) * 10) / 10}${suffix}`;
}

function hostState({ spec, status }: ResourceOfKind["Host"]): string {
  const closure = spec.drain ? "Draining" : spec.unschedulable && "SchedulingDisabled";
  return [status?.state, spec.retire ? "Retiring" : closure].filter(Boolean).join(",");
}

// For Agones' kinds, the columns that are always shown are Agones' own: scripts cut them by position.
const COLUMNS: { [Kind in KindName]: Columns<ResourceOfKind[Kind]> } = {
  Fleet: {
    always: replicaColumns,
    wide: [
      ["Strategy", "string", "How a new template is released.", ({ spec }) => spec.strategy.type],
      ["Revision", "integer", "The revision of the template.", ({ status }) => status?.currentRevision],
      ["Updated", "integer", "Servers of that revision.", ({ status }) => status?.updatedReplicas],
      ["Phase", "string", "The release in one word.", ({ status }) => status?.phase],
      ["Message", "string", "What the fleet is waiting for.", ({ status }) => status?.message],
    ],
  },
  GameServerSet: {
    always: replicaColumns,
    wide: [
      ["Reserved", "integer", "Servers that are Reserved.", ({ status }) => status?.reservedReplicas],
      ["Revision", "string", "The fleet's revision.", ({ metadata }) => metadata.annotations?.[REVISION_ANNOTATION]],
      ["Message", "string", "Why the set is at this size.", ({ status }) => status?.message],
    ],
  },
  GameServer: {
    always: [
      name,
      ["State", "string", "Where the server is in its life.", ({ status }) => status?.state],
      ["Address", "string", "Where players connect.", ({ status }) => status?.address],
      ["Port", "string", "The first port.", ({ status }) => status?.ports?.[0]?.port.toString()],
      ["Node", "string", "The host that runs it.", ({ status }) => status?.nodeName],
      age,
    ],
    wide: [
      ["Role", "string", "The role of its set.", ({ metadata }) => metadata.labels?.[ROLE_LABEL]],
      ["Revision", "string", "The fleet's revision.", ({ metadata }) => metadata.labels?.[REVISION_LABEL]],
      ["Players", "string", "Its players, and how many it has room for.", playersOf],
      ["Reason", "string", "Why it is in this state.", ({ status }) => status?.reason],
    ],
  },
  GameServerAllocation: {
    always: [
      name,
      ["State", "string", "Whether a server was given.", ({ status }) => status?.state],
      ["Address", "string", "Where players connect.", ({ status }) => status?.address],
      ["Port", "string", "The first port.", ({ status }) => status?.ports?.[0]?.port.toString()],
    ],
  },
  GameServerAllocationPolicy: {
    always: [
      name,
      ["Cluster", "string", "The cluster's name.", ({ spec }) => spec.connectionInfo.clusterName],
      ["Priority", "integer", "Lower is asked first.", ({ spec }) => spec.priority],
      ["Weight", "integer", "Its share within that priority.", ({ spec }) => spec.weight],
      ["Region", "string", "Its region label.", ({ metadata }) => metadata.labels?.[REGION_LABEL]],
      [
        "Endpoints",
        "string",
        "Where its allocator listens.",
        ({ spec }) => spec.connectionInfo.allocationEndpoints?.join(",") ?? "local",
      ],
      age,
    ],
  },
  FleetAutoscaler: {
    always: [name, age],
    wide: [
      ["Fleet", "string", "The fleet that it scales.", ({ spec }) => spec.fleetName],
      ["Policy", "string", "The type of policy.", ({ spec }) => spec.policy.type],
      ["Current", "integer", "The fleet's size.", ({ status }) => status?.currentReplicas],
      ["Desired", "integer", "The size that the policy asks for.", ({ status }) => status?.desiredReplicas],
      ["Limited", "boolean", "Whether a bound changed it.", ({ status }) => status?.scalingLimited],
      ["Message", "string", "Why this size.", ({ status }) => status?.message],
    ],
  },
  AnalysisTemplate: {
    always: [
      name,
      ["Metrics", "string", "What it measures.", ({ spec }) => spec.metrics.map((metric) => metric.name).join(",")],
      age,
    ],
  },
  AnalysisRun: {
    always: [name, ["Status", "string", "The verdict so far.", ({ status }) => status?.phase], age],
    wide: [["Message", "string", "The reason for the verdict.", ({ status }) => status?.message]],
  },
  Match: {
    always: [
      name,
      ["Outcome", "string", "Running, or how it ended.", ({ status }) => status.outcome],
      ["Fleet", "string", "The fleet of its server.", ({ status }) => status.fleet],
      ["Server", "string", "The server that held it.", ({ status }) => status.gameServerName],
      ["Node", "string", "The host that ran it.", ({ status }) => status.nodeName],
      ["Ended", "date", "Time since it ended.", ({ status }) => status.endedAt],
      age,
    ],
    wide: [
      ["Revision", "integer", "The fleet's revision.", ({ status }) => status.revision],
      ["Request", "string", "The id of its first allocation.", ({ status }) => status.requestIds[0]],
      ["Message", "string", "How it ended.", ({ status }) => status.message],
    ],
  },
  Host: {
    always: [
      name,
      ["State", "string", "Whether it is heard from, and takes servers.", hostState],
      ["Address", "string", "Where players connect.", ({ status }) => status?.address],
      ["Servers", "integer", "Servers that it runs.", ({ status }) => status?.servers],
      ["Held", "integer", "Those that are Allocated or Reserved.", ({ status }) => status?.heldServers],
      ["Free Ports", "integer", "Game ports not in use.", ({ status }) => status?.free.ports],
      age,
    ],
    wide: [
      ["Runtime", "string", "How it runs games.", ({ status }) => status?.runtime],
      ["Version", "string", "The agent's version.", ({ status }) => status?.version],
      ["Message", "string", "Why it is in this state.", ({ status }) => status?.message],
    ],
  },
  Region: {
    always: [
      name,
      [
        "Hosts",
        "string",
        "Hosts that report, of all.",
        ({ status }) => status && `${status.readyHosts}/${status.hosts}`,
      ],
      ["Servers", "integer", "Servers that they run.", ({ status }) => status?.servers],
      ["Held", "integer", "Those that are Allocated or Reserved.", ({ status }) => status?.heldServers],
      ["Free Ports", "integer", "Game ports not in use, on open hosts.", ({ status }) => status?.free.ports],
      ["Free CPU", "string", "Cores not requested.", ({ status }) => amount(status?.free.cpuMillis, 1000)],
      [
        "Free Memory",
        "string",
        "Memory not requested.",
        ({ status }) => amount(status?.free.memoryBytes, 2 ** 30, "Gi"),
      ],
      [
        "Ping",
        "string",
        "Where players ping, by UDP or HTTP.",
        ({ status }) => status?.pings.map(({ udp }) => udp).join(",") || "<none>",
      ],
    ],
  },
  HostPool: {
    always: [
      name,
      ["State", "string", "What it is doing.", ({ status }) => status?.state],
      ["Desired", "integer", "Hosts that it aims for.", ({ status }) => status?.desiredHosts],
      ["Ready", "integer", "Hosts that take servers.", ({ status }) => status?.readyHosts],
      ["Machines", "integer", "Machines at any stage.", ({ status }) => status?.machines.length],
      ["Min", "integer", "The fewest hosts.", ({ spec }) => spec.minHosts],
      ["Max", "integer", "The most machines.", ({ spec }) => spec.maxHosts],
      age,
    ],
    wide: [
      ["Provider", "string", "Where machines come from.", ({ spec }) => Object.keys(spec.provider)[0]],
      ["Message", "string", "Why this size.", ({ status }) => status?.message],
    ],
  },
  Shard: {
    always: [
      name,
      ["Owner", "string", "The supervisor that runs it.", ({ status }) => status?.owner],
      ["State", "string", "Whether a supervisor serves it.", ({ status }) => status?.state],
      ["Since", "date", "Time since it took over.", ({ status }) => status?.since],
      ["Sequence", "integer", "The journal sequence of its last batch.", ({ status }) => status?.sequence],
    ],
  },
  Credential: {
    always: [
      name,
      ["Role", "string", "What the holder may do.", ({ spec }) => spec.role],
      ["Namespaces", "string", "Where.", ({ spec }) => spec.namespaces?.join(",") ?? "*"],
      [
        "Expires",
        "string",
        "When it stops working.",
        ({ spec }) => (spec.unconfirmed ? "unconfirmed" : (spec.expiresAt ?? "never")),
      ],
      age,
    ],
  },
  Namespace: {
    always: [name, ["Status", "string", "Active or Terminating.", ({ status }) => status?.phase ?? "Active"], age],
  },
  Secret: {
    always: [
      name,
      ["Type", "string", "What it is for.", ({ type }) => type],
      ["Data", "integer", "Number of keys.", ({ data }) => keyCount(data)],
      age,
    ],
  },
  ConfigMap: {
    always: [name, ["Data", "integer", "Number of keys.", ({ data, binaryData }) => keyCount(data, binaryData)], age],
  },
  Event: {
    always: [
      [
        "Last Seen",
        "date",
        "Time since it last happened.",
        (event) => event.lastTimestamp ?? event.metadata.creationTimestamp,
      ],
      ["Type", "string", "Normal or Warning.", ({ type }) => type],
      ["Reason", "string", "What happened, as one word.", ({ reason }) => reason],
      [
        "Object",
        "string",
        "What it is about.",
        ({ involvedObject: about }) => `${about.kind.toLowerCase()}/${about.name}`,
      ],
      ["Message", "string", "What happened.", ({ message }) => message],
    ],
    wide: [["Count", "integer", "How often it has happened.", ({ count }) => count ?? 1], name],
  },
};

/** Every column of a kind's table, Name and Age included. */
export function columnsOf<Kind extends KindName>(kind: Kind): PrinterColumn[] {
  const { always, wide = [] } = COLUMNS[kind];
  return [...always, ...wide].map(([name, type, description, cell], index) => ({
    name,
    type,
    priority: index < always.length ? 0 : 1,
    description,
    cell: (object) => cell(object as ResourceOfKind[Kind]) ?? null,
  }));
}
