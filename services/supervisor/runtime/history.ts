import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode } from "../../../protocol/codec.js";
import {
  dropOldestStep,
  TAP_MS,
  TAP_TRANSITIONS_MAX,
  type ActorTap,
  type Transition,
} from "../../../protocol/messages/index.js";
import type { StoredRecord } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { Bus } from "../../lib/bus/index.js";
import { weightOf } from "../../lib/system/index.js";

/** A transition as it is kept: without its actor, and with its sender not yet made into text. */
export interface Step extends Omit<Transition, "actor" | "sender"> {
  sender: Address | string;
}

/** There are many servers, and few of anything else. */
const STEPS_MAX = { GameServer: 24, other: 100 };
export const REASON_BYTES_MAX = 1024;
/** For each shard. */
export const GONE_MAX = { count: 500, bytes: 4 * 1024 * 1024 };
const STEP_BYTES = 96;
const TAPS_MAX = 64;

/** A reason may quote what a user or a game wrote. It is copied, because a slice would keep the whole text. */
function shortened(reason: string): string {
  const start = Buffer.alloc(REASON_BYTES_MAX - Buffer.byteLength("…"));
  return `${start.toString("utf8", 0, start.write(reason))}…`;
}

export function withStep(history: Step[] | undefined, step: Step, kind: string): Step[] {
  if (step.reason && Buffer.byteLength(step.reason) > REASON_BYTES_MAX) step.reason = shortened(step.reason);
  if (!history) return [step];
  const lengthMax = kind === "GameServer" ? STEPS_MAX.GameServer : STEPS_MAX.other;
  if (history.length >= lengthMax) dropOldestStep(history, lengthMax);
  history.push(step);
  return history;
}

export function transitionOf({ kind, namespace, name, pool }: Address, step: Step): Transition {
  const sender = typeof step.sender === "string" ? step.sender : keyOf(step.sender);
  return { actor: { kind, namespace, name, pool }, ...step, sender };
}

interface Gone {
  record: StoredRecord;
  history: Step[];
  bytes: number;
}

/** Actors that have just ended, oldest first. */
export class GoneActors {
  private readonly actors = new Map<string, Gone>();
  private bytes = 0;

  get(key: string): Gone | undefined {
    return this.actors.get(key);
  }

  keep(key: string, record: StoredRecord, history: Step[]): void {
    this.forget(key);
    const bytes = history.reduce((sum, { reason }) => sum + STEP_BYTES + weightOf(reason), weightOf(record));
    this.actors.set(key, { record, history, bytes });
    this.bytes += bytes;
    while (this.actors.size > GONE_MAX.count || this.bytes > GONE_MAX.bytes)
      this.forget(this.actors.keys().next().value as string);
  }

  private forget(key: string): void {
    this.bytes -= this.actors.get(key)?.bytes ?? 0;
    this.actors.delete(key);
  }
}

interface Tap {
  on: Address;
  members: boolean;
  until: number;
  seen: Transition[];
}

function covers({ on, members }: Tap, actor: Address): boolean {
  if (on.namespace !== actor.namespace) return false;
  if (on.kind === actor.kind) return on.name === actor.name;
  return (
    members &&
    on.kind === "Pool" &&
    (actor.kind === "GameServer" || actor.kind === "GameServerSet") &&
    (actor.pool ?? "") === on.name
  );
}

/** Those who watch actors live. */
export class Taps {
  private readonly taps = new Map<string, Tap>();

  get isWatched(): boolean {
    return this.taps.size > 0;
  }

  /** False if there are too many. */
  open(on: Address, { id, members = false }: ActorTap, now: number): boolean {
    const key = `${keyOf(on)} ${id}`;
    if (!this.taps.has(key) && this.taps.size >= TAPS_MAX) return false;
    this.taps.set(key, { on, members, until: now + TAP_MS, seen: this.taps.get(key)?.seen ?? [] });
    return true;
  }

  note(actor: Address, step: Step): void {
    for (const tap of this.taps.values()) {
      // The tapped actor's own steps are not crowded out by its members'.
      const limit = TAP_TRANSITIONS_MAX / (tap.on.kind === actor.kind ? 1 : 2);
      if (tap.seen.length < limit && covers(tap, actor)) tap.seen.push(transitionOf(actor, step));
    }
  }

  publish(bus: Bus, now: number): void {
    for (const [key, tap] of this.taps) {
      if (tap.seen.length > 0)
        bus.publish(subjects.trace(key.slice(keyOf(tap.on).length + 1)), encode(tap.seen.splice(0)));
      if (tap.until <= now) this.taps.delete(key);
    }
  }
}
