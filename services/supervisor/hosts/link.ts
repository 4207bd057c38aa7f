import type { Need } from "../../../actors/pool/placement.js";
import { backOffMs, type BackOffPolicy } from "../../../protocol/back-off.js";
import type { HostCommand, HostHeartbeat, Liveness } from "../../../protocol/messages/index.js";
import { Unacknowledged } from "../../lib/bus/index.js";

export interface Sync {
  id: number;
  /** The uids of the servers that the host had accepted when it was asked. Only those can be missing. */
  unseen: Set<string>;
  pages: Set<number>;
  /** When to ask again, unless more pages come. */
  dueAt: number;
}

const RESEND: BackOffPolicy = { firstMs: 1500, maxMs: 1500 };
const SYNC_TIMEOUT: BackOffPolicy = { firstMs: 1000, maxMs: 16_000 };

/** What one shard keeps in memory about one host. A load, or a new session of the agent, is followed by a sync. */
export class HostLink {
  /** The keys of the records on this host, by uid. */
  readonly servers = new Map<string, string>();
  /** How the host is named in an actor's history. */
  readonly sender: string;
  /** The agent's session that commands go to. */
  session: number | undefined;
  liveness: Liveness = "Ready";
  /** Undefined until its heartbeat has been heard. */
  isDraining: boolean | undefined;
  isEmptying: boolean | undefined;
  drainDeadline: string | undefined;
  /** The uids of servers whose records may not show whether the host is being drained, and until when. */
  readonly drainUntold = new Set<string>();
  /** False until the host has said what it runs, if that may differ from the records. */
  isSynced = true;
  /** True once its servers have been told that it is absent or lost, until one of them changes. */
  isJudged = false;

  /** Owed: the uids of servers to send, uids to forget, and other commands, which are not sent twice. */
  readonly changed = new Set<string>();
  readonly toForget = new Set<string>();
  readonly others = new Map<string, HostCommand>();
  /** The uids of servers whose processes the host has found without their files, until it reports them again. */
  readonly unclaimed = new Set<string>();
  wantsSync = false;
  /** A brief inventory has shown a difference that only a report can settle. */
  wantsWholeReports = false;
  /** The uids of the servers in each batch of commands, by its id. */
  readonly unacknowledged = new Unacknowledged<number, string[]>(RESEND);

  sync: Sync | undefined;
  syncedAt: number;
  private syncRetries = 0;
  /** By uid: when the other host was last heard, as this one first reported a server that is recorded there. */
  readonly disputed = new Map<string, number>();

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

  noteDrain({ draining, emptying, drainDeadline }: HostHeartbeat): void {
    if (draining !== (this.isDraining ?? false) || drainDeadline !== this.drainDeadline)
      for (const uid of this.servers.keys()) this.drainUntold.add(uid);
    this.isDraining = draining;
    this.isEmptying = emptying;
    this.drainDeadline = drainDeadline;
  }

  /** A resend is built from the records as they are then, and so is a new batch with a new id. */
  resendDue(now: number): void {
    for (const [id, uids] of this.unacknowledged.due(now)) {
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
    this.disputed.clear();
    return (this.sync = { id, unseen, pages: new Set(), dueAt: Infinity });
  }

  awaitPages(sync: Sync, now: number): void {
    sync.dueAt = now + backOffMs(SYNC_TIMEOUT, this.syncRetries);
  }

  /** A host with many servers may need longer than was allowed. */
  retrySyncIfDue(now: number): void {
    if (!this.sync || now < this.sync.dueAt) return;
    this.syncRetries++;
    this.restartSync();
  }

  finishSync(now: number): void {
    Object.assign(this, { sync: undefined, isSynced: true, wantsWholeReports: false, syncedAt: now, syncRetries: 0 });
  }
}
