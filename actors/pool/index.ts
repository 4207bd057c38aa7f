import { LOOSE_POOL } from "../../protocol/addresses.js";
import type { ActorDefinition } from "../definition.js";
import type { ShardTurn } from "../shard-turn.js";
import { poolChart } from "./chart.js";
import { answer } from "./requests.js";

export const poolActor: ActorDefinition<"Pool"> = {
  kind: "Pool",
  machine: poolChart,
  create({ type }, { self }) {
    const makesIt = self.name === LOOSE_POOL ? type === "pool.open" : type === "pool.plan";
    return makesIt ? { credit: 0, reportNumber: 0 } : undefined;
  },
  absent(message, turn) {
    // A remembered answer outlives its fleet.
    if (message.type === "pool.allocate") answer(undefined, { ...message, turn: turn as ShardTurn });
    return message.type === "pool.allocate";
  },
  deadline: ({ resendAt, forgetAt }) => (resendAt === undefined ? forgetAt : Math.min(resendAt, forgetAt ?? Infinity)),
};
