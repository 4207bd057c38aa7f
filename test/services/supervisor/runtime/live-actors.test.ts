/** `LiveActors` reaches past XState's public interface twice. These fail if a new XState makes either wrong or needless. */
import { expect, test } from "vitest";
import { createActor, createMachine } from "xstate";
import { snapshotOf } from "../../../../actors/state-names.js";
import { LiveActors } from "../../../../services/supervisor/runtime/live-actors.js";

const machine = createMachine({ initial: "Off", states: { Off: { on: { flip: "On" } }, On: {} } });
const record = { state: "Off", data: {} };

test("XState keeps an actor's first snapshot in its options, and runs the actor without them", () => {
  const snapshot = snapshotOf(machine, record);
  expect(createActor(machine, { snapshot }).options.snapshot).toBe(snapshot);
  const actors = new LiveActors();
  const actor = actors.start(machine, record);
  expect(actor.options.snapshot).toBeUndefined();
  expect(actors.send(actor, { type: "flip" }).snapshot.value).toBe("On");
});

test("a child cannot be stopped by stop(), and the event that stop() sends takes it out of its system", () => {
  const actors = new LiveActors();
  const actor = actors.start(machine, record);
  expect(() => actor.stop()).toThrow("non-root");
  const unregistered: unknown[] = [];
  const system = actor.system as any;
  const unregister = system._unregister;
  system._unregister = (gone: unknown) => (unregistered.push(gone), unregister(gone));
  actors.stop(actor);
  expect([actor.getSnapshot().status, unregistered]).toEqual(["stopped", [actor]]);
});
