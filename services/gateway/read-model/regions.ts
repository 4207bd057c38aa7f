import { isSame } from "../../../actors/metadata.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import {
  getOwn,
  REGION_LABEL,
  REGION_PINGS_MAX,
  type HostResources,
  type RegionStatus,
} from "../../../protocol/resources/index.js";
import { hostAndPort } from "../../lib/system/index.js";
import { Table, type Row } from "./table.js";

const HISTORY_LENGTH = 1024;

type Host = RecordOf<"Host">;

export interface RegionRow extends Row {
  createdAt: number;
  status: RegionStatus;
}

interface Pinger {
  host: string;
  udp: string;
  isOpen: boolean;
}

function regionOf(host: Host | undefined): string | undefined {
  return host && getOwn({ ...host.data.status.labels, ...host.data.meta.labels }, REGION_LABEL);
}

function isOpen({ state, data: { spec, status } }: Host): boolean {
  return state === "Ready" && !spec.unschedulable && !spec.drain && !status.problem;
}

function pingerOf(host: Host | undefined): Pinger | undefined {
  if (host?.state !== "Ready") return undefined;
  const { address, ping } = host.data.status;
  if (!address || !ping || ping.problem) return undefined;
  return { host: host.name, udp: hostAndPort(address, ping.port), isOpen: isOpen(host) };
}

class RoomSum {
  private readonly sums = { ports: 0, cpuMillis: 0, memoryBytes: 0 };
  private readonly unlimited = { ports: 0, cpuMillis: 0, memoryBytes: 0 };

  add(room: HostResources, sign: 1 | -1): void {
    for (const resource of ["ports", "cpuMillis", "memoryBytes"] as const) {
      const amount = room[resource];
      if (amount === undefined) this.unlimited[resource] += sign;
      else this.sums[resource] += sign * Math.floor(amount);
    }
  }

  total(): HostResources {
    const { sums, unlimited } = this;
    return {
      ports: sums.ports,
      cpuMillis: unlimited.cpuMillis > 0 ? undefined : sums.cpuMillis,
      memoryBytes: unlimited.memoryBytes > 0 ? undefined : sums.memoryBytes,
    };
  }
}

/** Running sums, since every busy host changes once a second, and a region may have thousands. */
class Tally {
  private readonly counts = { hosts: 0, readyHosts: 0, openHosts: 0, servers: 0, heldServers: 0 };
  private readonly capacity = new RoomSum();
  private readonly free = new RoomSum();
  private readonly pingers = new Map<string, Pinger>();
  private pings: RegionStatus["pings"] = [];

  replace(name: string, before: Host | undefined, after: Host | undefined): RegionStatus {
    if (before) this.count(before, -1);
    if (after) this.count(after, 1);
    this.setPinger(name, pingerOf(after));
    return { ...this.counts, capacity: this.capacity.total(), free: this.free.total(), pings: this.pings };
  }

  private count(host: Host, sign: 1 | -1): void {
    const { counts } = this;
    const { status } = host.data;
    counts.hosts += sign;
    if (host.state !== "Ready") return;
    counts.readyHosts += sign;
    counts.servers += sign * status.servers;
    counts.heldServers += sign * status.heldServers;
    if (!isOpen(host)) return;
    counts.openHosts += sign;
    this.capacity.add(status.capacity, sign);
    this.free.add(status.free, sign);
  }

  private setPinger(name: string, pinger: Pinger | undefined): void {
    if (isSame(this.pingers.get(name), pinger)) return;
    if (pinger) this.pingers.set(name, pinger);
    else this.pingers.delete(name);
    this.pings = [...this.pingers.values()]
      .sort((left, right) => Number(right.isOpen) - Number(left.isOpen) || (left.host < right.host ? -1 : 1))
      .slice(0, REGION_PINGS_MAX)
      .map(({ host, udp }) => ({ host, udp, http: `http://${udp}/` }));
  }
}

/** A region exists while a host has its label. Nothing of it is stored. */
export class Regions {
  readonly table = new Table<RegionRow>(HISTORY_LENGTH);
  private readonly tallies = new Map<string, Tally>();

  hostChanged(before: Host | undefined, after: Host | undefined, version: number): void {
    const [left, joined] = [regionOf(before), regionOf(after)];
    if (left && left !== joined) this.replace(left, before, undefined, version);
    if (joined) this.replace(joined, left === joined ? before : undefined, after, version);
  }

  private replace(name: string, leaving: Host | undefined, joining: Host | undefined, version: number): void {
    const host = (joining ?? leaving) as Host;
    const tally = this.tallies.get(name) ?? new Tally();
    const status = tally.replace(host.name, leaving, joining);
    if (status.hosts > 0) this.tallies.set(name, tally);
    else this.tallies.delete(name);
    const before = this.table.get("", name);
    if (isSame(before?.status, status)) return;
    const createdAt = Math.min(before?.createdAt ?? Infinity, host.data.meta.createdAt);
    // While loading, a record that compaction has rewritten comes late with its old version.
    const row = { namespace: "", name, version: Math.max(version, before?.version ?? 0), createdAt, status };
    this.table.change({ version, before, after: status.hosts > 0 ? row : undefined });
  }
}
