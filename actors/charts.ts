import type { AnyStateMachine } from "xstate";
import { ACTORS } from "./index.js";
import { shardChart } from "./shard/chart.js";

/** Every statechart that runs, by the kind of its actor. */
export const CHARTS: Readonly<Record<string, AnyStateMachine>> = {
  ...Object.fromEntries(Object.values(ACTORS).map(({ kind, machine }) => [kind, machine])),
  Shard: shardChart,
};
