import { assign, setup } from "xstate";

export interface ShardLife {
  shard: number;
  /** Tenures that ended badly, in a row. The wait before the next one grows with it. */
  setbacks: number;
  problem?: string;
}

export type ShardEvent =
  | { type: "shard.assigned" }
  | { type: "shard.unassigned" }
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
    noteSetback: assign(({ context, event }) => ({
      setbacks: context.setbacks + 1,
      problem: event.type === "shard.lost" ? event.problem : undefined,
    })),
    clearSetbacks: assign({ setbacks: 0, problem: undefined }),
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
      on: { "shard.lost": { target: "BackingOff", actions: "noteSetback" }, "shard.unassigned": "Elsewhere" },
      states: {
        Fencing: { entry: "appendFence", on: { "shard.claimed": "Loading" } },
        Loading: { entry: "readJournal", on: { "shard.loaded": "Serving" } },
        Serving: { entry: ["subscribe", "clearSetbacks"], on: { "shard.unassigned": "HandingOver" } },
        HandingOver: {
          entry: "finishAndCommit",
          on: { "shard.handedOver": "#Shard.Elsewhere", "shard.unassigned": {} },
        },
      },
    },
    BackingOff: { entry: "startBackOff", on: { deadline: "Elsewhere" } },
  },
});
