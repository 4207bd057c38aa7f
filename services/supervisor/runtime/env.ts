import type { Env, HostsView } from "../../../actors/env.js";
import type { PoolInventory } from "../../../actors/pool/inventory/pool-inventory.js";
import type { Address, RecordKind } from "../../../protocol/addresses.js";
import type { ReplyRoute } from "../../../protocol/codec.js";
import { versionAt, type RecordOf, type RememberedAnswer } from "../../../protocol/records/index.js";
import type { Ledger } from "../commit/ledger.js";
import type { SupervisorPorts, SupervisorSettings } from "../ports.js";
import type { Store } from "./store.js";

/** What a turn reads of its shard. */
export interface ShardState {
  shard: number;
  store: Store;
  ledger: Ledger;
  hosts: HostsView;
  ports: SupervisorPorts;
  settings: SupervisorSettings;
  /** `sequence` is that of the shard's last batch. */
  journal: { readonly sequence: number };
}

// Kubernetes' alphabet for generated names: no vowels, so no words.
const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";

/** The pool that an actor is, or lives in. */
export function poolNameOf({ kind, name, pool = "" }: Address): string | undefined {
  if (kind === "Pool") return name;
  return kind === "GameServer" || kind === "GameServerSet" ? pool : undefined;
}

export class ShardEnv implements Env {
  constructor(
    private readonly of: ShardState,
    readonly self: Address,
    readonly state: string,
    readonly sender: Address | string,
    readonly replyTo: ReplyRoute | undefined,
    readonly now: number,
  ) {}

  get shardCount(): number {
    return this.of.ports.journal.shardCount;
  }

  get hosts(): HostsView {
    return this.of.hosts;
  }

  get rememberMs(): number {
    return this.of.settings.rememberMs;
  }

  get inventory(): PoolInventory {
    return this.of.store.poolOf(this.self.namespace, poolNameOf(this.self)).inventory;
  }

  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined {
    return this.of.store.read(address);
  }

  recall(name: string): RememberedAnswer[1][] {
    return this.of.store.answers.recall(`${this.self.namespace}/${name}`);
  }

  canRemember(): boolean {
    return this.of.store.answers.quotas.shareUsedBy(this.self, this.of.settings) < 1;
  }

  canHold(kind: "Waiter" | "Ticket"): boolean {
    const { ledger, settings } = this.of;
    const tickets = ledger.usageOf("Ticket");
    const bytes = tickets.bytes + ledger.usageOf("Route").bytes + ledger.usageOf("Waiter").bytes;
    return bytes < settings.unansweredBytesMax && (kind === "Waiter" || tickets.records < settings.ticketsMax);
  }

  nextNumber(previous: number): number {
    return Math.max(previous + 1, versionAt(this.of.journal.sequence + 1, 0));
  }

  newUid(): string {
    return this.of.ports.newUid();
  }

  newSuffix(): string {
    let suffix = "";
    while (suffix.length < 5) suffix += SUFFIX_LETTERS[Math.floor(this.of.ports.random() * SUFFIX_LETTERS.length)];
    return suffix;
  }
}
