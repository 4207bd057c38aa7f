import { assign, setup } from "xstate";

export interface ShardLife {
  shard: number;
  /** How often in a row the shard was lost. The wait before the next try grows with it. */
  failures: number;
  problem?: string;
}

export type ShardEvent =
  | { type: "shard.assigned" }
  | { type: "shard.unassigned" }
  /** It is given up and taken again, since a load moves its stored times to the new clock. */
  | { type: "shard.clockWasSet" }
  | { type: "shard.claimed" }
  | { type: "shard.loaded" }
  | { type: "shard.handedOver" }
  /** Another supervisor has written, or the journal could not be read. */
  | { type: "shard.lost"; problem: string }
  | { type: "deadline" };

/** One shard's life in one supervisor. The actions are only named here: the supervisor performs them. */
export const shardChart = setup({
  types: { context: {} as ShardLife, events: {} as ShardEvent, input: {} as ShardLife },
  actions: {
    appendFence: () => {},
    readJournal: () => {},
    subscribe: () => {},
    finishAndCommit: () => {},
    dropAllMemory: () => {},
    startBackOff: () => {},
    noteFailure: assign(({ context, event }) => ({
      failures: context.failures + 1,
      problem: event.type === "shard.lost" ? event.problem : undefined,
    })),
    clearFailures: assign({ failures: 0, problem: undefined }),
  },
}).createMachine({
  id: "Shard",
  context: ({ input }) => input,
  initial: "Elsewhere",
  states: {
    Elsewhere: { on: { "shard.assigned": "Owning" } },
    Owning: {
      initial: "Fencing",
      exit: "dropAllMemory",
      on: { "shard.lost": { target: "BackingOff", actions: "noteFailure" }, "shard.unassigned": "Elsewhere" },
      states: {
        Fencing: { entry: "appendFence", on: { "shard.claimed": "Loading" } },
        Loading: { entry: "readJournal", on: { "shard.loaded": "Serving" } },
        Serving: {
          entry: ["subscribe", "clearFailures"],
          on: { "shard.unassigned": "HandingOver", "shard.clockWasSet": "HandingOver" },
        },
        HandingOver: {
          entry: "finishAndCommit",
          on: { "shard.handedOver": "#Shard.Elsewhere", "shard.unassigned": {} },
        },
      },
    },
    BackingOff: { entry: "startBackOff", on: { deadline: "Elsewhere" } },
  },
});
