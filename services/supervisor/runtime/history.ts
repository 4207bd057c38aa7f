import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode } from "../../../protocol/codec.js";
import {
  dropOldestStep,
  TAP_MS,
  TAP_TRANSITIONS_MAX,
  type ActorTap,
  type Transition,
} from "../../../protocol/messages/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { Bus } from "../../lib/bus/index.js";

/** A transition as it is kept: without its actor, and with its sender not yet made into text. */
export interface Step extends Omit<Transition, "actor" | "sender"> {
  sender: Address | string;
}

/** There are many servers, and few of anything else. */
const STEPS_MAX = { GameServer: 24, other: 100 };
const TAPS_MAX = 64;

export function withStep(history: Step[] | undefined, step: Step, kind: string): Step[] {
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
