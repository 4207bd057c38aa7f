import type { AnyStateMachine } from "xstate";
import { ACTORS, shardChart } from "./index.js";

/** Every statechart that runs, by the kind of its actor. */
export const CHARTS: Readonly<Record<string, AnyStateMachine>> = {
  ...Object.fromEntries([...ACTORS.values()].map(({ kind, machine }) => [kind, machine])),
  Shard: shardChart,
};
