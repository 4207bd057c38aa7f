import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { versionAt, type Batch } from "../../../protocol/records/index.js";
import { Table, type Row } from "./table.js";

const HISTORY_LENGTH = 1024;

export type ShardState = "Serving" | "Loading" | "Unowned";

export interface ShardRow extends Row {
  state: ShardState;
  createdAt: number;
  owner?: string;
  since?: number;
  /** Updated in place with each batch, so that watches see changes of owner and not every write. */
  sequence: number;
}

interface Chain {
  first: number;
  last: number;
  oldest: number;
}

/** What has been read of each shard's batches, and who writes them. */
export class Shards {
  readonly table = new Table<ShardRow>(HISTORY_LENGTH);
  private readonly chains = new Map<number, Chain>();

  constructor(shardCount: number, era: number) {
    const unowned = { namespace: "", version: 1, state: "Unowned", createdAt: era, sequence: 0 } as const;
    for (let shard = 0; shard < shardCount; shard++) {
      this.table.change({ version: 1, after: { ...unowned, name: String(shard) } });
    }
  }

  /** While loading, a shard's first batch may name one that was purged. After that, none may be missing. */
  follows({ shard, previous }: Batch, isLoading: boolean): boolean {
    const chain = this.chains.get(shard);
    return chain ? chain.last === previous : isLoading || previous === 0;
  }

  /** Shards whose latest batch needs records from before the first one read. A later batch will have rewritten them. */
  incomplete(): number[] {
    return [...this.chains].filter(([, { first, oldest }]) => oldest < first).map(([shard]) => shard);
  }

  /** Whether some shard has been read less far than this. */
  endBefore(sequences: number[]): boolean {
    return sequences.some((sequence, shard) => (this.chains.get(shard)?.last ?? 0) < sequence);
  }

  apply({ shard, sequence, previous, oldest, owner, ownedSince }: Batch): void {
    const first = this.chains.get(shard)?.first ?? (previous === 0 ? 0 : sequence);
    this.chains.set(shard, { first, last: sequence, oldest });
    const before = this.table.get("", String(shard));
    if (!before) return;
    before.sequence = sequence;
    if (before.owner === owner && before.since === ownedSince) return;
    const version = versionAt(sequence, 0);
    this.table.change({ version, before, after: { ...before, version, owner, since: ownedSince } });
  }

  applyMembers(members: MemberHeartbeat[], version: number): void {
    const states = new Map<string, ShardState>();
    for (const { claimed } of members) for (const shard of claimed) states.set(String(shard), "Loading");
    for (const { serving } of members) for (const shard of serving) states.set(String(shard), "Serving");
    for (const before of this.table.rows.valuesArray()) {
      const state = states.get(before.name) ?? "Unowned";
      if (state !== before.state) this.table.change({ version, before, after: { ...before, version, state } });
    }
  }
}
