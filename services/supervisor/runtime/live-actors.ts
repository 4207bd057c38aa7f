/** Turns records into running XState actors. */
import { createActor, fromCallback, type AnyActor, type AnyMachineSnapshot, type AnyStateMachine } from "xstate";
import type { Effect, EffectsEvent } from "../../../actors/effects.js";
import { snapshotOf } from "../../../actors/state-names.js";

// Without an observer XState would throw the error on a later tick, and end the process. `send` reports it instead.
const errorObserver = { error: (): void => {} };

/**
 * The actors of one shard. Their parent gathers their effects, and lets them share one actor system. It keeps no list
 * of them, as `spawnChild` would at a quadratic cost.
 */
export class LiveActors {
  private effects: Effect[] = [];
  private readonly parent: AnyActor = createActor(
    fromCallback<EffectsEvent | { type: `xstate.${string}` }>(({ receive }) =>
      receive((event) => {
        if (event.type === "effects")
          this.effects = this.effects.length === 0 ? event.effects : this.effects.concat(event.effects);
      }),
    ),
  ).start();

  /** A new actor starts this way too, so no entry action runs before the message that made it. */
  start(machine: AnyStateMachine, record: { state: string; data: object }): AnyActor {
    const actor = createActor(machine, { snapshot: snapshotOf(machine, record), parent: this.parent });
    // Its own options would keep its first snapshot for ever, which is a sixth of all that a server takes.
    actor.options = this.parent.options;
    actor.subscribe(errorObserver);
    return actor.start();
  }

  /** Throws what a guard or an action threw. The actor is then of no more use. */
  send(actor: AnyActor, event: { type: string }): { snapshot: AnyMachineSnapshot; effects: Effect[] } {
    this.effects = [];
    actor.send(event);
    const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
    if (snapshot.status === "error") throw snapshot.error;
    return { snapshot, effects: this.effects };
  }

  /** `actor.stop()` is for root actors only; this is the event that it sends. */
  stop(actor: AnyActor): void {
    if ((actor.getSnapshot() as AnyMachineSnapshot).status === "active") actor.send({ type: "xstate.stop" });
  }
}
