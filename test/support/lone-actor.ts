import type { AnyActor } from "xstate";
import type { ActorDefinition } from "../../actors/definition.js";
import type { Effect } from "../../actors/effects.js";
import type { Env } from "../../actors/env.js";
import { initialStateOf, innermostState } from "../../actors/state-names.js";
import type { Address } from "../../protocol/addresses.js";
import type { HttpCall } from "../../protocol/messages/index.js";
import { LiveActors } from "../../services/supervisor/runtime/live-actors.js";
import { Timers } from "../../services/supervisor/shard/timers.js";

export const START = Date.parse("2030-01-07T12:00:00Z");

/** One chart with nobody around it: the test plays every other actor, and so decides what is lost, late or repeated. */
export function loneActor(definition: ActorDefinition<any>, name: string, peer: Address) {
  let uids = 0;
  let actor: AnyActor | undefined;
  const [actors, timers] = [new LiveActors(), new Timers()];
  const lone = {
    now: START,
    state: "",
    data: undefined as any,
    /** Turns after which a shard would have written the record. */
    writes: 0,
    sent: [] as any[],
    calls: [] as HttpCall[],
    events: [] as string[],
    refusals: [] as string[],

    send(message: any, sender: Address = peer): void {
      if (!lone.data)
        Object.assign(lone, {
          state: initialStateOf(definition.machine),
          data: definition.create(message, envOf(sender)),
        });
      actor ??= actors.start(definition.machine, lone);
      const { snapshot, effects } = actors.send(actor, { ...message, env: envOf(sender) });
      const [state, data] = [innermostState(snapshot.value), snapshot.context];
      if (state !== lone.state || Object.keys(data).some((key) => data[key] !== lone.data[key])) lone.writes++;
      Object.assign(lone, { state, data });
      effects.forEach(note);
      timers.setDeadline(name, record());
      timers.setResend(name, record(), lone.now);
    },

    advance(ms: number): void {
      const end = lone.now + ms;
      while (timers.nextAt <= end) {
        lone.now = Math.max(lone.now, timers.nextAt);
        const type = timers.takeDue(lone.now)!.what;
        if (type === "resend") timers.setResend(name, record(), lone.now, true);
        lone.send({ type });
        if (type === "deadline" && timers.setDeadline(name, record()) <= lone.now)
          throw new Error(`the deadline did not move in ${lone.state}`);
      }
      lone.now = end;
    },

    /** A failover: only what a record can hold is kept. */
    restore(): void {
      lone.data = JSON.parse(JSON.stringify(lone.data));
      actor = undefined;
      lone.send({ type: "restored" });
    },

    /** Removes and returns the messages of one type sent so far. */
    take(type: string): any[] {
      const taken = lone.sent.filter((message) => message.type === type);
      lone.sent = lone.sent.filter((message) => message.type !== type);
      return taken;
    },
  };

  const self = { kind: definition.kind, namespace: "default", name };
  const record = (): any => (lone.state === "Removed" ? undefined : { ...self, state: lone.state, data: lone.data });
  const envOf = (sender: Address) =>
    ({
      self,
      sender,
      state: lone.state,
      now: lone.now,
      read: record,
      nextNumber: (previous) => previous + 1,
      newUid: () => `uid-${++uids}`,
    }) satisfies Partial<Env> as unknown as Env;

  function note(effect: Effect): void {
    if (effect.type === "send") lone.sent.push({ ...effect.message, to: effect.to });
    else if (effect.type === "call") lone.calls.push(effect.request);
    else if (effect.type === "refuse") lone.refusals.push(effect.failure.error.code);
    else if (effect.type === "event") lone.events.push(`${effect.reason}: ${effect.message}`);
  }
  return lone;
}
