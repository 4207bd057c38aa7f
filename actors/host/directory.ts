import type { HostHeartbeat, Incumbent, Liveness, Silence, SilenceLimits } from "../../protocol/messages/index.js";
import { KEEPER_SILENT } from "../../protocol/messages/host-reports.js";
import type { StoredRecord } from "../../protocol/records/index.js";

const DEFAULT_SILENCE_LIMITS: SilenceLimits = { silentMs: 5000, absentMs: 30_000, lostMs: 300_000 };
/** Hosts whose last heartbeats lie this close fell silent together. */
const TOGETHER_MS = 10_000;

export const isAbsent = ({ silentMs, inDoubt, limits }: Silence): boolean => !inDoubt && silentMs >= limits.absentMs;
export const isLost = ({ silentMs, inDoubt, limits }: Silence): boolean => !inDoubt && silentMs >= limits.lostMs;

export interface KnownHost {
  readonly name: string;
  /** Absent for a host that is known only from records. */
  heartbeat?: HostHeartbeat;
  liveness: Liveness;
  inDoubt: boolean;
  heardAt: number;
  /** Silence that may have been the network's does not count, so it starts again when the doubt ends. */
  doubtEndedAt?: number;
  /** When its agent last said that its keeper does not answer. Such a heartbeat does not move `heardAt`. */
  keeperSilentAt?: number;
  /** Its silence began before this supervisor listened, so it says nothing of the network now. */
  wasGivenUp?: boolean;
  /** By session: when each agent that claims its name was first heard. */
  claimants?: Map<number, number>;
}

const CLAIMANTS_MAX = 1000;

/**
 * What one supervisor has heard from the hosts. Its time is the time for which the supervisor has been listening:
 * it stands still while the process is frozen or cut off, so the supervisor's own trouble never counts as silence.
 */
export class HostDirectory {
  private readonly hosts = new Map<string, KnownHost>();
  private listenedMs = 0;

  constructor(private readonly limits: SilenceLimits = DEFAULT_SILENCE_LIMITS) {}

  all(): Iterable<KnownHost> {
    return this.hosts.values();
  }

  /** A host that has not been heard yet has been silent since it was first asked for. */
  expect(name: string): KnownHost {
    let host = this.hosts.get(name);
    if (!host) this.hosts.set(name, (host = { name, liveness: "Ready", inDoubt: false, heardAt: this.listenedMs }));
    return host;
  }

  /** Takes what a loaded record says of a host. */
  recall(record: StoredRecord): void {
    if (record.kind === "Host" && record.state !== "Deleting") {
      this.expect(record.name);
      if (record.state === "Absent" || record.state === "Lost") this.noteGivenUp(record.name);
    } else if (record.kind === "GameServer") {
      // The Host's own record may be another supervisor's.
      const { host, lost, reason } = record.data;
      if (host !== undefined && (lost || reason?.code === "HostSilent")) this.noteGivenUp(host);
    }
  }

  find(name: string): KnownHost | undefined {
    return this.hosts.get(name);
  }

  /** It has missed a few heartbeats, though it may not be Silent yet. */
  isLate({ heardAt }: Pick<KnownHost, "heardAt">): boolean {
    return this.listenedMs - heardAt >= this.limits.silentMs / 2;
  }

  silenceOf(host: KnownHost): Silence {
    const { heardAt, doubtEndedAt = heardAt, inDoubt, heartbeat, keeperSilentAt = -Infinity } = host;
    const { listenedMs, limits } = this;
    const problem = listenedMs - keeperSilentAt < limits.silentMs ? heartbeat?.problem : undefined;
    return { silentMs: listenedMs - Math.max(heardAt, doubtEndedAt), inDoubt, limits, problem };
  }

  forget(name: string): void {
    this.hosts.delete(name);
  }

  /** True for a heartbeat that is only a claim to the name: its agent has not been admitted, or has been replaced. */
  isClaim(name: string, { claim }: HostHeartbeat): boolean {
    return claim !== undefined && (claim.term ?? -1) < (this.find(name)?.heartbeat?.claim?.term ?? 0);
  }

  /** Notes a claim, and says what has been heard of the admitted agent since it was first made. */
  hearClaim(name: string, { session }: HostHeartbeat): Incumbent {
    const host = this.expect(name);
    const claimants = (host.claimants ??= new Map<number, number>());
    if (claimants.size >= CLAIMANTS_MAX) claimants.clear();
    const since = claimants.get(session) ?? this.listenedMs;
    claimants.set(session, since);
    const heardAt = Math.max(host.heardAt, host.keeperSilentAt ?? -Infinity);
    // The last heartbeats of an agent that has ended may come late.
    if (host.heartbeat && heardAt - since >= this.limits.silentMs) return "running";
    return this.isLate({ heardAt }) ? "quiet" : "undecided";
  }

  /** Returns the host, unless the heartbeat is older than one already heard. */
  hear(name: string, heartbeat: HostHeartbeat): KnownHost | undefined {
    const host = this.expect(name);
    const last = host.heartbeat;
    if (last && heartbeat.session === last.session && heartbeat.beat <= last.beat) return undefined;
    // A host that was set up anew may count its sessions from lower down, but only once the old agent is silent.
    const order = last && ((heartbeat.claim?.term ?? 0) - (last.claim?.term ?? 0) || heartbeat.session - last.session);
    if (order !== undefined && order < 0 && host.liveness === "Ready") return undefined;
    host.heartbeat = { ...heartbeat, address: heartbeat.address || last?.address };
    host.keeperSilentAt = heartbeat.problem?.code === KEEPER_SILENT ? this.listenedMs : undefined;
    if (host.keeperSilentAt !== undefined) {
      // A supervisor that has just started must not give the keeper's servers out for another few seconds.
      if (!last) host.heardAt = Math.min(host.heardAt, this.listenedMs - this.limits.silentMs);
      return host;
    }
    return Object.assign(host, { liveness: "Ready", inDoubt: false, heardAt: this.listenedMs, wasGivenUp: false });
  }

  /** Moves the listening time on, and returns the hosts whose liveness has changed. */
  listen(milliseconds: number): KnownHost[] {
    this.listenedMs += milliseconds;
    const changed: KnownHost[] = [];
    // Hosts that fell silent together share a few times, and each answer costs a pass over all hosts.
    const doubts = new Map<number, boolean>();
    const isInDoubt = ({ heardAt, wasGivenUp }: KnownHost): boolean => {
      if (wasGivenUp) return false;
      if (!doubts.has(heardAt)) doubts.set(heardAt, this.mostFellSilentAt(heardAt));
      return doubts.get(heardAt) === true;
    };
    for (const host of this.hosts.values()) {
      if (this.listenedMs - host.heardAt < this.limits.silentMs || host.liveness === "Lost") continue;
      const inDoubt = host.liveness !== "Absent" && isInDoubt(host);
      if (host.inDoubt && !inDoubt) host.doubtEndedAt = this.listenedMs;
      const silence = { ...this.silenceOf(host), inDoubt };
      const liveness = isLost(silence) ? "Lost" : isAbsent(silence) ? "Absent" : "Silent";
      if (liveness !== host.liveness || inDoubt !== host.inDoubt)
        changed.push(Object.assign(host, { liveness, inDoubt }));
    }
    return changed;
  }

  private noteGivenUp(name: string): void {
    const host = this.expect(name);
    host.wasGivenUp = host.heartbeat === undefined;
  }

  private mostFellSilentAt(heardAt: number): boolean {
    let [aliveThen, silentSince] = [0, 0];
    for (const other of this.hosts.values()) {
      if (other.wasGivenUp || other.heardAt < heardAt - TOGETHER_MS) continue;
      aliveThen++;
      if (other.heardAt <= heardAt + TOGETHER_MS && this.isLate(other)) silentSince++;
    }
    return aliveThen > 1 && silentSince > aliveThen / 2;
  }
}
