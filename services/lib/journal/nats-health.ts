import type { PeerInfo } from "nats";
import {
  SHORTAGE_LEVELS,
  type CertificateExpiry,
  type ClusterHealth,
  type Disk,
  type NatsNode,
  type Shortage,
} from "../../../protocol/cluster-health.js";
import { mebibytes } from "../../../protocol/words.js";
import { diskSpace } from "../system/index.js";
import { OddReplica } from "./odd-replica.js";
import type { JournalInfo } from "./stream.js";

/** What a node says of its JetStream. */
export interface NodeReport extends Pick<NatsNode, "name" | "store" | "isDisabled"> {
  storeDir?: string;
}

const MIB = 2 ** 20;
/**
 * A level begins when less than `freeShare` of the disk is free, though on a large disk only below `freeBytes`, or
 * when JetStream has used `usedShare` of its limit. Unless it is set, that limit is three quarters of what was free when
 * the node started. So a journal much above half of it is over the limit that its node has after a restart.
 */
const THRESHOLDS = {
  short: { freeShare: 0.2, freeBytes: 512 * MIB, usedShare: 0.5 },
  critical: { freeShare: 0.1, freeBytes: 128 * MIB, usedShare: 0.9 },
  full: { freeShare: 0.02, freeBytes: 16 * MIB, usedShare: 1 },
};
const WORST_FIRST = SHORTAGE_LEVELS.toReversed();
const MEASURE_EVERY_MS = 10;
const BELIEVED_MS = 10_000;
const PEER_SILENCE_NS_MAX = 5e9;
const PEER_LAG_MAX = 10_000;

function shortageOf({ name, disk, store }: NatsNode, addedBytes: number): Shortage | undefined {
  for (const level of WORST_FIRST) {
    const { freeShare, freeBytes, usedShare } = THRESHOLDS[level];
    // A clustered node writes each batch twice: to its Raft log, and to the stream.
    if (disk && disk.freeBytes - 2 * addedBytes < Math.min(disk.totalBytes * freeShare, freeBytes)) {
      const room = `${mebibytes(disk.freeBytes)} of ${mebibytes(disk.totalBytes)}`;
      return { level, message: `the disk of the NATS node ${name} has only ${room} free` };
    }
    if (store && store.usedBytes + addedBytes >= store.limitBytes * usedShare) {
      const room = `${mebibytes(store.usedBytes)} of the ${mebibytes(store.limitBytes)}`;
      return { level, message: `the NATS node ${name} has used ${room} that it may store`, needsRestart: true };
    }
  }
  return undefined;
}

function keepsUp({ offline, current, active, lag = 0 }: PeerInfo): boolean {
  return !offline && (current || active > 0) && active < PEER_SILENCE_NS_MAX && lag < PEER_LAG_MAX;
}

/** Values that are forgotten unless they are set again. */
class Recent<Value> {
  private readonly entries = new Map<string, { value: Value; at: number }>();

  set(key: string, value: Value): void {
    this.entries.set(key, { value, at: performance.now() });
  }

  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    return entry && performance.now() - entry.at < BELIEVED_MS ? entry.value : undefined;
  }

  keys(): string[] {
    return [...this.entries.keys()].filter((key) => this.get(key) !== undefined);
  }
}

/** What one server knows of the NATS nodes under the journal. */
export class NatsHealth {
  journal: JournalInfo | undefined;
  certificates: CertificateExpiry[] = [];
  readonly oddReplica = new OddReplica();
  private readonly reports = new Recent<NodeReport>();
  private readonly disks = new Recent<Disk>();
  /** The stores that are on this machine, by node. */
  private readonly localStores = new Map<string, string>();
  private journalSeenAt = -Infinity;
  private measured: { at: number; nodes: NatsNode[] } | undefined;

  noteJournal(journal: JournalInfo): void {
    // During an election a node answers without naming the others.
    if (journal.stream.cluster && !journal.stream.cluster.leader && this.journal) return;
    [this.journal, this.journalSeenAt] = [journal, performance.now()];
  }

  noteReport(report: NodeReport): void {
    this.reports.set(report.name, report);
    // The path has the node's name in it, so it exists only on the node's machine.
    if (report.storeDir && diskSpace(report.storeDir)) this.localStores.set(report.name, report.storeDir);
  }

  /** From another server's `localDisks`. */
  noteDisks(disks: Record<string, Disk>): void {
    for (const [name, disk] of Object.entries(disks)) this.disks.set(name, disk);
  }

  localDisks(): Record<string, Disk> {
    const disks: Record<string, Disk> = {};
    for (const [name, folder] of this.localStores) {
      const space = diskSpace(folder);
      if (space) disks[name] = { freeBytes: space.freeBytes, totalBytes: space.totalBytes };
    }
    return disks;
  }

  nodes(): NatsNode[] {
    const now = performance.now();
    if (this.measured && now - this.measured.at < MEASURE_EVERY_MS) return this.measured.nodes;
    this.noteDisks(this.localDisks());
    const { leader, replicas = [] } = this.journal?.stream.cluster ?? {};
    const hasLeader = now - this.journalSeenAt < BELIEVED_MS;
    const names = leader ? [leader, ...replicas.map(({ name }) => name)] : this.reports.keys();
    const nodes = names.sort().map((name): NatsNode => {
      const [report, peer] = [this.reports.get(name), replicas.find((replica) => replica.name === name)];
      const { store, isDisabled } = report ?? {};
      const isDamaged = name === this.oddReplica.name && !peer?.lag;
      const isUp = !isDisabled && !isDamaged && (hasLeader ? !peer || keepsUp(peer) : report !== undefined);
      const node = { name, isUp, isDisabled, isDamaged, store, disk: this.disks.get(name) };
      return { ...node, shortage: shortageOf(node, 0) };
    });
    this.measured = { at: now, nodes };
    return nodes;
  }

  summary(): ClusterHealth {
    const { journal, certificates } = this;
    const [replicas, backedUpAt] = [journal?.stream.config.num_replicas, journal?.backedUpAt ?? journal?.era];
    return { nodes: this.nodes(), replicas, backedUpAt, shortage: this.shortage(), certificates };
  }

  /** The worst level that leaves the journal no majority of nodes with more room, once `addedBytes` are written. */
  shortage(addedBytes = 0): Shortage | undefined {
    const nodes = this.nodes();
    const shortages = nodes.map((node) => shortageOf(node, addedBytes));
    if (!shortages.some(Boolean)) return undefined;
    for (const level of WORST_FIRST) {
      const reaches = (shortage: Shortage | undefined): boolean =>
        shortage !== undefined && SHORTAGE_LEVELS.indexOf(shortage.level) >= SHORTAGE_LEVELS.indexOf(level);
      const cause = shortages.find(reaches);
      const roomy = nodes.filter(({ isUp }, index) => isUp && !reaches(shortages[index]));
      if (cause && roomy.length <= nodes.length / 2) return { ...cause, level };
    }
    return undefined;
  }
}
