import type { Need } from "../../../actors/pool/placement.js";
import type { HostCommand, Liveness } from "../../../protocol/messages/index.js";

export interface Sync {
  id: number;
  /** The uids of the servers that the host had accepted when it was asked. Only those can be missing. */
  unseen: Set<string>;
  pages: Set<number>;
  /** When to ask again, unless more pages come. */
  dueAt: number;
}

const SYNC_TIMEOUT_MS = 1000;
const SYNC_TIMEOUT_MS_MAX = 16_000;

/** What one shard keeps in memory about one host. A load, or a new session of the agent, is followed by a sync. */
export class HostLink {
  /** The keys of the records on this host, by uid. */
  readonly servers = new Map<string, string>();
  /** How the host is named in an actor's history. */
  readonly sender: string;
  /** The agent's session that commands go to. */
  session: number | undefined;
  liveness: Liveness = "Ready";
  isDraining = false;
  /** False until the host has said what it runs, if that may differ from the records. */
  isSynced = true;
  /** True once its servers have been told that it is absent or lost, until one of them changes. */
  isJudged = false;

  /** Owed: the uids of servers to send, uids to forget, and other commands, which are not sent twice. */
  readonly changed = new Set<string>();
  readonly toForget = new Set<string>();
  readonly others = new Map<string, HostCommand>();
  wantsSync = false;
  readonly unacknowledged = new Map<number, { uids: string[]; sentAt: number }>();

  sync: Sync | undefined;
  syncedAt: number;
  private syncTimeoutMs = SYNC_TIMEOUT_MS;

  /** Room that the last heartbeat cannot show: starts that are unanswered, and those accepted since. */
  readonly starting = new Map<string, Need>();
  accepted: Need[] = [];

  constructor(
    readonly host: string,
    now: number,
  ) {
    this.sender = `host/${host}`;
    this.syncedAt = now;
  }

  get isReachable(): boolean {
    return this.session !== undefined && this.liveness === "Ready";
  }

  get owesCommands(): boolean {
    return this.changed.size > 0 || this.toForget.size > 0 || this.others.size > 0;
  }

  get isUnused(): boolean {
    return (
      this.servers.size === 0 && !this.owesCommands && !this.wantsSync && !this.sync && this.unacknowledged.size === 0
    );
  }

  /** Owes again whatever was sent before `time` and has not been acknowledged. */
  resendOlderThan(time: number): void {
    for (const [id, { uids, sentAt }] of this.unacknowledged) {
      if (sentAt > time) continue;
      this.unacknowledged.delete(id);
      for (const uid of uids) if (this.servers.has(uid)) this.changed.add(uid);
    }
  }

  restartSync(): void {
    this.sync = undefined;
    this.wantsSync = true;
  }

  beginSync(id: number, unseen: Set<string>): Sync {
    this.wantsSync = false;
    return (this.sync = { id, unseen, pages: new Set(), dueAt: Infinity });
  }

  awaitPages(sync: Sync, now: number): void {
    sync.dueAt = now + this.syncTimeoutMs;
  }

  /** A host with many servers may need longer than was allowed. */
  retrySyncIfDue(now: number): void {
    if (!this.sync || now < this.sync.dueAt) return;
    this.syncTimeoutMs = Math.min(2 * this.syncTimeoutMs, SYNC_TIMEOUT_MS_MAX);
    this.restartSync();
  }

  finishSync(now: number): void {
    Object.assign(this, { sync: undefined, isSynced: true, syncedAt: now, syncTimeoutMs: SYNC_TIMEOUT_MS });
  }
}
