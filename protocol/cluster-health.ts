/** What servers see of NATS and of the cluster's certificates, for metrics, `/readyz` and `why`. */
import type { HistoryLog } from "./records/index.js";

/** In rising order. `short` refuses growth, `critical` new allocations too, and `full` every write. */
export const SHORTAGE_LEVELS = ["short", "critical", "full"] as const;

export interface Shortage {
  level: (typeof SHORTAGE_LEVELS)[number];
  /** A clause that names the node, and how much room it has. */
  message: string;
  /** It is JetStream's own limit that is near, which a node sets when it starts. */
  needsRestart?: boolean;
}

export interface Disk {
  freeBytes: number;
  totalBytes: number;
}

/** A NATS node that holds a replica of the journal. */
export interface NatsNode {
  name: string;
  /** It runs, and keeps up with the journal's leader. */
  isUp: boolean;
  /** It runs with JetStream off, as after a write to a full disk. */
  isDisabled?: boolean;
  /** Its copy of the journal lacks writes, which NATS neither notices nor mends. */
  isDamaged?: boolean;
  /** What JetStream stores there, and the most that it will. */
  store?: { usedBytes: number; limitBytes: number };
  /** Known if a server runs on the node's machine. */
  disk?: Disk;
  shortage?: Shortage;
}

export interface CertificateExpiry {
  certificate: "api" | "authority" | "nats";
  /** Of a NATS node. */
  address?: string;
  expiresAt: number;
}

/** What waits in the journal for one log of the history. */
export interface HistoryBacklog {
  log: HistoryLog;
  waiting: number;
  /** Entries that were dropped since the log last took any. */
  dropped: number;
  oldestAt?: number;
}

export interface ClusterHealth {
  history?: HistoryBacklog[];
  nodes: NatsNode[];
  /** How many the journal should have. */
  replicas?: number;
  /** When the last saved backup was taken, or else when the journal was made. */
  backedUpAt?: number;
  /** Set once so many nodes are short of room that the journal's majority is in danger. */
  shortage?: Shortage;
  certificates: CertificateExpiry[];
}

export const RENEW_WITHIN_MS = 30 * 86_400_000;

const REFUSED: Record<Shortage["level"], string> = {
  short: "writes that add to the journal are refused",
  critical: "new allocations, and writes that add to the journal, are refused",
  full: "nothing is written",
};

/** Two clauses: what is refused and why, and what to do. */
export function describeShortage({ level, message, needsRestart }: Shortage): [string, string] {
  const room = needsRestart
    ? "make room on its disk and restart it, or raise its max_file_store"
    : "make room on that disk";
  return [
    `${message}, so ${REFUSED[level]}`,
    level === "full" ? room : `${room}, or delete what the cluster no longer needs`,
  ];
}

/** Two clauses, unless the node is well: what is wrong with it, and what to do. */
export function describeNode({ name, isUp, isDisabled, isDamaged, shortage }: NatsNode): [string, string] | undefined {
  const node = `the NATS node ${name}`;
  if (isDisabled)
    return [`${node} has turned JetStream off, as on a full disk`, "make room, and restart it while the others run"];
  if (isDamaged) {
    const remedy = "stop that node, empty its store, and start it while the others run, so that it copies theirs";
    return [`${node} has a damaged copy of the journal, though the others agree`, remedy];
  }
  if (!isUp) return [`${node} is down or behind, so the journal lacks a replica`, "start it, or read its log"];
  return shortage && [shortage.message, "make room on that disk"];
}

/** An election takes less. */
const HISTORY_WAIT_MS_MAX = 15_000;

/** Two clauses, unless the log keeps up: what is wrong, and what to do. */
export function describeBacklog(backlog: HistoryBacklog, now: number): [string, string] | undefined {
  const { log, waiting, dropped, oldestAt = now } = backlog;
  if (dropped === 0 && now - oldestAt < HISTORY_WAIT_MS_MAX) return undefined;
  const what = log === "audit" ? "the audit log" : "the history of matches";
  const lost = dropped > 0 ? `, and ${dropped} more were dropped` : "";
  return [
    `${what} has not stored entries for ${Math.round((now - oldestAt) / 1000)} s: ${waiting} wait in the journal${lost}`,
    "check NATS and its disks, and see the servers' logs; allocation goes on meanwhile",
  ];
}

/** Two clauses: how a certificate stands, and what to do. */
export function describeExpiry({ certificate, address, expiresAt }: CertificateExpiry, now: number): [string, string] {
  const whose = { api: "the API", authority: "the cluster's authority", nats: `the NATS node at ${address}` };
  const when = `${expiresAt <= now ? "expired" : "expires"} on ${new Date(expiresAt).toISOString().slice(0, 10)}`;
  const remedy = {
    api: "run `stadion init --renew`, and copy the folder `server` to each server again, or renew the file of --tls-cert",
    authority: "replace it with `stadion init --rotate`, since `stadion init --renew` keeps the authority",
    nats: "run `stadion init --renew`, copy each node its folder again, and send it a SIGHUP",
  };
  return [`the certificate of ${whose[certificate]} ${when}`, remedy[certificate]];
}

/** What has expired, if that locks clients out. Clients do without one NATS node of three, as when it is down. */
export function lockedOutBy(certificates: CertificateExpiry[], now: number): string | undefined {
  const ofNats = certificates.filter(({ certificate }) => certificate === "nats");
  const mostOfNats = ofNats.filter(({ expiresAt }) => expiresAt <= now).length > ofNats.length / 2;
  const expired = certificates.find((each) => each.expiresAt <= now && (each.certificate !== "nats" || mostOfNats));
  return expired && describeExpiry(expired, now).join(": ");
}
