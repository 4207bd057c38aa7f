import { assertEvent, sendParent, type ActionFunction, type EventDescriptor, type ExtractEvent } from "xstate";
import type { Effect, Effects, EffectsEvent } from "./effects.js";
import type { Env } from "./env.js";

/** Fits plain functions into one chart's guards and actions. */
export interface Behaviour<Data extends object, Event extends { type: string; env: Env }> {
  /** A function of some types of event. Used on a transition for another type, it throws, and the turn is undone. */
  on<Type extends EventDescriptor<Event>, Result>(
    this: void,
    types: Type | Type[],
    handle: (data: Data, event: ExtractEvent<Event, Type>) => Result,
  ): (args: { context: Data; event: Event }) => Result;
  /** A function that needs nothing of the event but its environment. */
  withEnv<Result>(
    this: void,
    handle: (data: Data, env: Env) => Result,
  ): (args: { context: Data; event: Event }) => Result;
  /** An action that acts outside the actor. There is no other way to. */
  perform(this: void, effectsOf: (args: Parameters<Action<Data, Event>>[0]) => Effect | Effects): Action<Data, Event>;
}

type Action<Data extends object, Event extends { type: string }> = ActionFunction<
  Data,
  Event,
  Event,
  undefined,
  never,
  never,
  never,
  never,
  never
>;

export function behaviourOf<Data extends object, Event extends { type: string; env: Env }>(): Behaviour<Data, Event> {
  return {
    on:
      (types, handle) =>
      ({ context, event }) => {
        assertEvent(event, types);
        // The assertion has checked what the compiler cannot follow through the two generic types.
        return handle(context, event as unknown as Parameters<typeof handle>[1]);
      },
    withEnv:
      (handle) =>
      ({ context, event }) =>
        handle(context, event.env),
    perform: (effectsOf) =>
      sendParent<Data, Event, undefined, EffectsEvent, Event, never, never>((args): EffectsEvent => {
        const effects = effectsOf(args);
        return {
          type: "effects",
          effects: Array.isArray(effects) ? (effects as Effect[]) : "type" in effects ? [effects] : [...effects],
        };
      }),
  };
}
