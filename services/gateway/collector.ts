import {
  DEPENDENT_KINDS,
  ownersOf,
  planCollection,
  recordUidOf,
  type Records,
  type Step,
} from "../../actors/owners.js";
import { keyOf, type Address } from "../../protocol/addresses.js";
import { isFailure, type Failure } from "../../protocol/errors.js";
import type { RecordReply } from "../../protocol/messages/index.js";
import type { StoredRecord } from "../../protocol/records/index.js";
import { hasPod } from "../../protocol/views/pod.js";
import type { ResourceRecord, StoredKind } from "../../protocol/views/resource.js";
import type { ActorClient, Cancel, Clock } from "../lib/bus/index.js";
import type { Logger } from "../lib/log/index.js";
import type { ReadModel } from "./read-model/read-model.js";

const GATHER_MS = 50;
const RETRY_MS = 2000;
/** After a restore or a salvage, hosts have this long to bring back the servers that the journal lacks. */
const AFTER_LOAD_MS = 30_000;
const AT_ONCE = 32;

export interface CollectorParts {
  model: Records & Pick<ReadModel, "sync" | "subscribe">;
  actors: ActorClient;
  clock: Clock;
  log: Logger;
  newUid(): string;
}

type Dependent = Address<StoredKind>;

/**
 * Deletes what has lost its owners. Only a read model sees all shards at one moment, so every gateway runs one. It
 * stores nothing and its writes are conditional, so several may do the same work, and any may stop at any time.
 */
export class Collector {
  /** By the uid of the owner's record, and then by key. */
  private readonly dependents = new Map<string, Map<string, Dependent>>();
  private due = new Map<string, Dependent>();
  private readonly timers = new Set<Cancel>();
  private readonly unsubscribe: Cancel;
  private isWorking = false;
  private isStopped = false;

  constructor(private readonly parts: CollectorParts) {
    this.unsubscribe = parts.model.subscribe({
      changed: (_kind, before, after) => this.noteChange(before, after),
      reset: () => this.reload(),
    });
  }

  stop(): void {
    this.isStopped = true;
    this.unsubscribe();
    for (const cancel of this.timers) cancel();
  }

  dependentsOf({ data }: ResourceRecord): ResourceRecord[] {
    return [...(this.dependents.get(data.meta.uid)?.values() ?? [])].flatMap((each) => this.read(each) ?? []);
  }

  take({ record: { kind, namespace, name }, message }: Step, by: string): Promise<RecordReply | Failure> {
    return this.parts.actors.ask<RecordReply>(
      { kind, namespace, name },
      { ...message, writeId: this.parts.newUid(), by },
    );
  }

  private read({ kind, namespace, name }: Dependent): ResourceRecord | undefined {
    return this.parts.model.get(kind, namespace, name) as ResourceRecord | undefined;
  }

  private index(record: StoredRecord | undefined, isPresent: boolean): Dependent[] {
    const owners = ownersOf(record);
    if (!record || owners.length === 0) return [];
    const address = { kind: record.kind as StoredKind, namespace: record.namespace, name: record.name };
    for (const uid of owners.map(recordUidOf)) {
      const known = this.dependents.get(uid) ?? new Map<string, Dependent>();
      if (isPresent) known.set(keyOf(address), address);
      else known.delete(keyOf(address));
      if (known.size > 0) this.dependents.set(uid, known);
      else this.dependents.delete(uid);
    }
    return [address];
  }

  private noteChange(before: StoredRecord | undefined, after: StoredRecord | undefined): void {
    const [was, is] = [ownersOf(before), ownersOf(after)];
    if (was.length + is.length > 0 && JSON.stringify(was) !== JSON.stringify(is)) {
      this.index(before, false);
      this.look(this.index(after, true));
    }
    if (this.dependents.size === 0 || !before || !("meta" in before.data)) return;
    const isGone = !after || (after.kind === "GameServer" && !hasPod(after));
    if (isGone) this.look(this.dependents.get(before.data.meta.uid)?.values() ?? []);
  }

  private reload(): void {
    this.dependents.clear();
    const all = DEPENDENT_KINDS.flatMap((kind) =>
      [...this.parts.model.list(kind)].flatMap((record) => this.index(record as StoredRecord, true)),
    );
    if (all.length > 0) this.after(AFTER_LOAD_MS, () => this.look(all));
  }

  private after(milliseconds: number, work: () => void): void {
    if (this.isStopped) return;
    const cancel = this.parts.clock.after(milliseconds, () => {
      this.timers.delete(cancel);
      work();
    });
    this.timers.add(cancel);
  }

  private look(dependents: Iterable<Dependent>): void {
    for (const each of dependents) this.due.set(keyOf(each), each);
    if (this.isWorking || this.due.size === 0) return;
    this.isWorking = true;
    this.after(GATHER_MS, () => void this.work());
  }

  private async work(): Promise<void> {
    const due = [...this.due.values()];
    this.due = new Map();
    const unfinished: Dependent[] = [];
    try {
      await this.parts.model.sync();
      while (due.length > 0 && !this.isStopped) {
        const some = due.slice(-AT_ONCE);
        const areDone = await Promise.all(some.map((each) => this.collect(each)));
        unfinished.push(...some.filter((_each, index) => !areDone[index]));
        due.length -= some.length;
      }
    } catch (error) {
      this.parts.log.warn({ err: error }, "cannot yet delete the objects whose owners have gone");
    }
    if (due.length + unfinished.length > 0) this.after(RETRY_MS, () => this.look([...due, ...unfinished]));
    this.isWorking = false;
    this.look([]);
  }

  /** True if nothing is left to do for it. */
  private async collect(dependent: Dependent): Promise<boolean> {
    const record = this.read(dependent);
    const steps = record && planCollection(record, this.parts.model);
    for (const step of steps ?? []) {
      const reply = await this.take(step, "garbage-collector");
      if (isFailure(reply) || step.message.type !== "api.delete") continue;
      const { kind, namespace, name } = step.record;
      this.parts.log.info({ kind, namespace, name }, "deleted an object whose owners have gone");
    }
    return steps === undefined;
  }
}
