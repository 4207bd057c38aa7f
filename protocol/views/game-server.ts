/** A server's record holds only what is its own. These put it together with what it takes from its set. */
import { regionOf } from "../resources/latencies.js";
import { matchName } from "../match-names.js";
import { merged } from "../merged.js";
import type { GameServerData, GameServerSetData, RecordOf, WritableMeta } from "../records/index.js";
import {
  AGONES_API_VERSION,
  CLOSED_LABEL,
  defaultGameServerSpec,
  DERIVED_KEYS,
  DRAIN_DEADLINE_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  FLEET_LABEL,
  GAME_SERVER_SET_LABEL,
  getOwn,
  LAST_ALLOCATED_ANNOTATION,
  REVISION_LABEL,
  ROLE_LABEL,
  SDK_VERSION,
  SDK_VERSION_ANNOTATION,
  type AllocationStatus,
  type DefaultedGameServerSpec,
  type GameServer,
  type GameServerSetSpec,
  type GameServerState,
  type Labels,
  type StatusAddress,
} from "../resources/index.js";
import { metadataOf, timestampOf } from "./metadata.js";

interface Server {
  name: string;
  data: GameServerData;
}
type SetRecord = RecordOf<"GameServerSet"> | undefined;

const CLOSED: Labels = { [CLOSED_LABEL]: "true" };

const templateSpecs = new WeakMap<GameServerSetSpec, DefaultedGameServerSpec>();
const inheritedLabels = new WeakMap<GameServerSetData, Labels>();

export function templateSpecOf(set: GameServerSetSpec): DefaultedGameServerSpec {
  let spec = templateSpecs.get(set);
  if (!spec)
    templateSpecs.set(set, (spec = defaultGameServerSpec({ ...set.template.spec, scheduling: set.scheduling })));
  return spec;
}

export function specOf(server: Server, set: SetRecord): DefaultedGameServerSpec {
  if (server.data.spec) return server.data.spec;
  if (!set) throw new Error(`GameServer ${server.name} has neither a spec nor its set ${server.data.set}`);
  return templateSpecOf(set.data.spec);
}

function labelsLaidOverBy({ name, pool, data: { routing } }: RecordOf<"GameServerSet">): Labels {
  return {
    ...routing?.metadata?.labels,
    [FLEET_LABEL]: pool ?? "",
    [GAME_SERVER_SET_LABEL]: name,
    ...(routing && { [ROLE_LABEL]: routing.role, [REVISION_LABEL]: String(routing.revision) }),
    ...(routing?.allocated === "nobody" && CLOSED),
  };
}

/** The labels of every server of the set that has none of its own. */
export function labelsFromSet(set: RecordOf<"GameServerSet">): Labels {
  let labels = inheritedLabels.get(set.data);
  if (!labels) {
    labels = { ...set.data.spec.template.metadata?.labels, ...labelsLaidOverBy(set) };
    inheritedLabels.set(set.data, labels);
  }
  return labels;
}

/** Closed for a reason of this server's that no label of its own shows. */
function isClosedForIt({ closedByDrain, isPreviewMatch }: GameServerData, set: SetRecord): boolean {
  return closedByDrain === true || (isPreviewMatch === true && set?.data.routing?.allocated !== "preview");
}

export function labelsOf({ data }: Server, set: SetRecord): Labels {
  const { meta } = data;
  const labels = !set
    ? (meta.labels ?? {})
    : meta.labels
      ? merged(meta.labels, labelsLaidOverBy(set))
      : labelsFromSet(set);
  return isClosedForIt(data, set) ? merged(labels, CLOSED) : labels;
}

/** What `labelsOf` would say, at less cost: this is asked at each change of a match. */
export function isClosed({ data }: Server, set: SetRecord): boolean {
  const routing = set?.data.routing;
  if (isClosedForIt(data, set) || routing?.allocated === "nobody") return true;
  const own = data.meta.labels ?? set?.data.spec.template.metadata?.labels;
  return (routing?.metadata?.labels?.[CLOSED_LABEL] ?? own?.[CLOSED_LABEL]) === "true";
}

const NANOSECONDS = 1_000_000;
let lastMinute = { at: NaN, text: "" };

/** Formatting a date is slow, and a burst of allocations shares its minute. */
function toTheMillisecond(time: number): string {
  const milliseconds = Math.floor(time) % 60_000;
  const at = Math.floor(time) - milliseconds;
  if (at !== lastMinute.at) lastMinute = { at, text: new Date(at).toISOString().slice(0, -"00.000Z".length) };
  const digits = String(100_000 + milliseconds);
  return `${lastMinute.text}${digits.slice(1, 3)}.${digits.slice(3)}`;
}

export function annotationsOf({ data }: Server, set: SetRecord): Labels {
  const own = data.meta.annotations ?? set?.data.spec.template.metadata?.annotations;
  const annotations = merged(own, set?.data.routing?.metadata?.annotations);
  if (data.lastAllocatedAt !== undefined) {
    // Games tell one allocation from the next by this text, so two in one millisecond must differ.
    const nanoseconds = String(data.allocations % NANOSECONDS).padStart(6, "0");
    annotations[LAST_ALLOCATED_ANNOTATION] = `${toTheMillisecond(data.lastAllocatedAt)}${nanoseconds}Z`;
  }
  if (data.drainDeadline !== undefined) annotations[DRAIN_DEADLINE_ANNOTATION] = data.drainDeadline;
  return annotations;
}

/** The server's count of `allocations` at a grant, which `annotationsOf` put in it. `first` is that of its match's first. */
export function allocationOfGrant({ metadata }: AllocationStatus, first: number): number {
  const [, digits] = /(\d{6})Z$/.exec(metadata?.annotations?.[LAST_ALLOCATED_ANNOTATION] ?? "") ?? [];
  return digits ? first + ((Number(digits) + NANOSECONDS - (first % NANOSECONDS)) % NANOSECONDS) : first;
}

/** What to store of a client's write: not what is derived, which would outlive the role that it came from. */
export function ownMeta(written: WritableMeta, server: Server, set: SetRecord): WritableMeta {
  const template = set?.data.spec.template.metadata;
  const own = (values: Labels | undefined, derived: string[], before: Labels | undefined): Labels => {
    const kept = Object.entries(values ?? {}).filter(([key]) => !derived.includes(key));
    const covered = derived.flatMap((key) => {
      const value = getOwn(before, key);
      return value === undefined ? [] : [[key, value] as const];
    });
    return Object.fromEntries([...kept, ...covered]);
  };
  const derivedLabels = [...DERIVED_KEYS, ...Object.keys(set ? labelsLaidOverBy(set) : {})];
  if (isClosedForIt(server.data, set)) derivedLabels.push(CLOSED_LABEL);
  const derivedAnnotations = [
    LAST_ALLOCATED_ANNOTATION,
    DRAIN_DEADLINE_ANNOTATION,
    ERRORED_AT_ANNOTATION,
    SDK_VERSION_ANNOTATION,
    ...Object.keys(set?.data.routing?.metadata?.annotations ?? {}),
  ];
  return {
    ...written,
    ownerReferences: set ? undefined : written.ownerReferences,
    labels: own(written.labels, derivedLabels, server.data.meta.labels ?? template?.labels),
    annotations: own(written.annotations, derivedAnnotations, server.data.meta.annotations ?? template?.annotations),
  };
}

export function addressesOf({ address, host }: Pick<GameServerData, "address" | "host">): StatusAddress[] {
  if (address === undefined) return [];
  if (host === undefined) return [{ type: "InternalIP", address }];
  const isName = /[a-z]/i.test(address) && !address.includes(":");
  return [
    { type: isName ? "ExternalDNS" : "ExternalIP", address },
    { type: "Hostname", address: host },
    { type: "PodIP", address },
  ];
}

export function allocationStatusOf(server: Server, set: SetRecord): AllocationStatus {
  const { data } = server;
  const status: AllocationStatus = {
    state: "Allocated",
    gameServerName: server.name,
    matchName: data.match && matchName(server.name, data.match.id),
    ports: data.ports ?? [],
    address: data.address ?? "",
    addresses: addressesOf(data),
    nodeName: data.host ?? data.address ?? "",
    source: "local",
    metadata: { labels: labelsOf(server, set), annotations: annotationsOf(server, set) },
  };
  const region = regionOf(specOf(server, set).template.spec);
  if (region !== undefined) status.region = region;
  if (data.counters) status.counters = data.counters;
  if (data.lists) status.lists = data.lists;
  return status;
}

/** The spec as Agones shows it, with the ports that the host chose. */
function specWithPorts(spec: DefaultedGameServerSpec, { ports }: GameServerData): DefaultedGameServerSpec {
  if (!ports) return spec;
  const chosen = spec.ports.map((port, index) => {
    const hostPort = ports[index]?.port;
    if (port.portPolicy === "Dynamic") return merged(port, { hostPort });
    return port.portPolicy === "Passthrough" ? merged(port, { hostPort, containerPort: hostPort }) : port;
  });
  return { ...spec, ports: chosen };
}

export function gameServerOf(server: RecordOf<"GameServer">, set: SetRecord): GameServer {
  const { data } = server;
  const spec = specOf(server, set);
  const labels = labelsOf(server, set);
  const annotations: Labels = { [SDK_VERSION_ANNOTATION]: SDK_VERSION, ...annotationsOf(server, set) };
  if (server.state === "Error") annotations[ERRORED_AT_ANNOTATION] = timestampOf(data.since);
  // Kubernetes leaves an empty map out, and Go clients tell that from `{}`.
  const metadata = merged(metadataOf(server), {
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    annotations,
  });
  if (set) {
    const { name, kind } = set;
    const { uid } = set.data.meta;
    metadata.generateName = `${name}-`;
    metadata.ownerReferences = [
      { apiVersion: AGONES_API_VERSION, kind, name, uid, controller: true, blockOwnerDeletion: true },
    ];
  }
  const reason = data.reason ?? (server.state === "PortAllocation" ? set?.data.waiting : undefined);
  return {
    apiVersion: AGONES_API_VERSION,
    kind: "GameServer",
    metadata,
    spec: { ...specWithPorts(spec, data), scheduling: data.scheduling ?? spec.scheduling },
    status: {
      state: server.state as GameServerState,
      ports: data.ports ?? [],
      address: data.address ?? "",
      addresses: addressesOf(data),
      nodeName: data.host ?? data.address ?? "",
      reservedUntil: data.reservedUntil === undefined ? null : timestampOf(data.reservedUntil),
      players: data.players ?? { count: 0, capacity: 0, ids: [] },
      counters: data.counters,
      lists: data.lists,
      eviction: spec.eviction,
      reason: reason?.code,
      message: [reason?.message, data.hostNote].filter(Boolean).join("; ") || undefined,
    },
  };
}
