import { createActor } from "xstate";
import type { ActorDefinition } from "../../actors/definition.js";
import type { Turn } from "../../actors/turn.js";
import type { Address } from "../../protocol/addresses.js";
import type { HttpCall } from "../../protocol/messages/index.js";

export const START = Date.parse("2030-01-07T12:00:00Z");

/** One chart with nobody around it: the test plays every other actor, and so decides what is lost, late or repeated. */
export function loneActor(definition: ActorDefinition<any>, name: string, peer: Address) {
  let uids = 0;
  let actor: ReturnType<typeof createActor> | undefined;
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
      const turn = turnOf(sender);
      actor ??= createActor(definition.machine, { input: definition.create(message, turn) }).start();
      actor.send({ ...message, turn });
      const { context, value, status, error } = actor.getSnapshot();
      if (status === "error") throw error;
      const state = innermost(value);
      if (state !== lone.state || Object.keys(context).some((key) => context[key] !== lone.data[key])) lone.writes++;
      Object.assign(lone, { state, data: context });
    },

    advance(ms: number): void {
      const end = lone.now + ms;
      while (lone.state !== "Removed" && deadline() <= end) {
        lone.now = Math.max(lone.now, deadline());
        lone.send({ type: "deadline" });
        if (deadline() <= lone.now) throw new Error(`the deadline did not move in ${lone.state}`);
      }
      lone.now = end;
    },

    /** A failover: only what a record can hold is kept. */
    restore(): void {
      const { machine } = definition;
      const stored = { value: actor!.getSnapshot().value, context: JSON.parse(JSON.stringify(lone.data)) };
      actor = createActor(machine, { snapshot: machine.resolveState(stored) }).start();
      lone.send({ type: "restored" });
    },

    /** Removes and returns the messages of one type sent so far. */
    take(type: string): any[] {
      const taken = lone.sent.filter((message) => message.type === type);
      lone.sent = lone.sent.filter((message) => message.type !== type);
      return taken;
    },
  };

  const deadline = () => definition.deadline(lone.data, lone.state) ?? Infinity;
  const innermost = (value: any): string => (typeof value === "string" ? value : innermost(Object.values(value)[0]));
  const noteEvent = (reason: string, message: string) => void lone.events.push(`${reason}: ${message}`);
  const turnOf = (sender: Address) =>
    ({
      self: { kind: definition.kind, namespace: "default", name },
      sender,
      now: lone.now,
      nextNumber: (previous) => previous + 1,
      newUid: () => `uid-${++uids}`,
      send: (to, message) => void lone.sent.push({ ...message, to }),
      call: (call) => void lone.calls.push(call),
      refuse: ({ error }) => void lone.refusals.push(error.code),
      explain: () => {},
      event: noteEvent,
      warn: noteEvent,
    }) satisfies Partial<Turn> as unknown as Turn;
  return lone;
}
