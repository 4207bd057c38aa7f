/** What runs where, and what waits, from the records of every shard at one moment. */
import type { RecordOf } from "../../protocol/records/index.js";
import type { DefaultedGameServerSpec } from "../../protocol/resources/index.js";
import { specOf } from "../../protocol/views/game-server.js";
import type { HostOffer } from "../env.js";
import { groupOf, isHeld, isOver, type ServerRecord } from "../game-server/states.js";
import { isEmptying } from "../host/pooled.js";
import type { Records } from "../owners.js";
import { needOf, takeRoom } from "../pool/placement.js";

/** The servers of one set, or one server that has none. */
export interface Workload {
  namespace: string;
  spec: DefaultedGameServerSpec;
  /** Its servers that are neither ending nor already replaced, by host. */
  onHost: Map<string, number>;
  /** Those for which no host has room. */
  waiting: number;
}

export interface HostLoad {
  record: RecordOf<"Host">;
  /** Its room is net of the servers in these same records, so that none is counted twice or missed. */
  offer: HostOffer;
  servers: number;
  staying: number;
  moving: number;
}

export interface Census {
  /** The largest servers first, which packs best. */
  workloads: Workload[];
  hosts: Map<string, HostLoad>;
}

function emptyLoadOf(record: RecordOf<"Host">): HostLoad {
  const { meta, status, offer } = record.data;
  const free = structuredClone(offer?.capacity ?? { ports: {} });
  const closed = status.problem?.code === "NotEnoughDisk" ? "shortOfDisk" : undefined;
  const labels = { ...status.labels, ...meta.labels };
  return {
    record,
    offer: { name: record.name, labels, abilities: offer?.abilities, free, servers: 0, closed },
    servers: 0,
    staying: 0,
    moving: 0,
  };
}

function workloadOf(server: ServerRecord, records: Records): Workload | undefined {
  const { namespace, data } = server;
  const set = data.set === undefined ? undefined : records.get("GameServerSet", namespace, data.set);
  if (!set && !data.spec) return undefined;
  // A set makes only so many servers that have no host, so its own counts say how many wait.
  const { spec, status } = set?.data ?? {};
  const ofSet = spec && status && set?.data.waiting && status.unplaced + Math.max(0, spec.replicas - status.replicas);
  const waiting = set ? ofSet || 0 : Number(groupOf(server) === "unplaced" && data.reason !== undefined);
  return { namespace, spec: specOf(server, set), onHost: new Map(), waiting };
}

/**
 * Free servers leave a host only once their replacements are Ready. Until then their set has more than its size, and
 * counting both would open that host again, or buy a machine.
 */
function replacedServers(records: Records): Set<ServerRecord> {
  const left = [...records.list("Host")].filter(({ data }) => data.spec.drain || isEmptying(data));
  if (left.length === 0) return new Set();
  const isLeft = new Set(left.map(({ name }) => name));
  const excess = new Map<string, number>();
  const replaced = new Set<ServerRecord>();
  for (const server of records.list("GameServer")) {
    const { namespace, data } = server;
    if (!isLeft.has(data.host ?? "") || !["starting", "ready"].includes(groupOf(server))) continue;
    const set = records.get("GameServerSet", namespace, data.set ?? "")?.data;
    if (!set) continue;
    const more = excess.get(set.meta.uid) ?? set.status.replicas - set.spec.replicas;
    excess.set(set.meta.uid, more - 1);
    if (more > 0) replaced.add(server);
  }
  return replaced;
}

export function takeCensus(records: Records): Census {
  const replaced = replacedServers(records);
  const hosts = new Map([...records.list("Host")].map((record) => [record.name, emptyLoadOf(record)]));
  const byOwner = new Map<string, Workload | undefined>();
  for (const server of records.list("GameServer")) {
    const { namespace, name, state, data } = server;
    const owner = data.set === undefined ? `server ${namespace} ${name}` : `set ${namespace} ${data.set}`;
    if (!byOwner.has(owner)) byOwner.set(owner, workloadOf(server, records));
    const [workload, load] = [byOwner.get(owner), hosts.get(data.host ?? "")];
    if (!load || data.ended) continue;
    load.servers++;
    if (isOver(state)) continue;
    if (isHeld(state) || data.set === undefined) load.staying++;
    else load.moving++;
    if (!workload || replaced.has(server)) continue;
    workload.onHost.set(load.offer.name, (workload.onHost.get(load.offer.name) ?? 0) + 1);
    takeRoom(load.offer.free, needOf(workload.spec));
  }
  const workloads = [...byOwner.values()].flatMap((workload) => workload ?? []);
  workloads.sort((left, right) => {
    const [one, other] = [needOf(left.spec), needOf(right.spec)];
    return other.cpuMillis - one.cpuMillis || other.memoryBytes - one.memoryBytes;
  });
  return { workloads, hosts };
}
