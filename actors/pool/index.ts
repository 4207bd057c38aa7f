import { LOOSE_POOL } from "../../protocol/addresses.js";
import type { PoolData } from "../../protocol/records/index.js";
import type { ActorDefinition, Planners } from "../definition.js";
import { poolChart, type PoolEvent } from "./chart.js";
import { answerWithoutPool, decide, withdrawClaim } from "./requests.js";
import { sizesUnder } from "./review.js";
import { decideOnWaiting } from "./waiting.js";

export const poolActor: ActorDefinition<"Pool"> = {
  kind: "Pool",
  machine: poolChart,
  create({ type }, { self }) {
    const makesIt = self.name === LOOSE_POOL ? type === "pool.open" : type === "pool.plan";
    return makesIt ? { credit: 0, reportNumber: 0, reportSeen: 0 } : undefined;
  },
  absent(message, env) {
    if (message.type === "loan.withdraw") return withdrawClaim({ ...message, env });
    return message.type === "pool.allocate" ? answerWithoutPool({ ...message, env }) : undefined;
  },
  planners: {
    "pool.allocate": decide,
    "pool.serve": (pool, { env }) => decideOnWaiting(pool, env),
    "pool.review": (pool, { env }) => pool.plan && sizesUnder(pool.plan, pool, env),
  } satisfies Planners<PoolData, PoolEvent>,
  deadline: ({ forgetAt }) => forgetAt,
  unacknowledged: ({ reportNumber, reportSeen }) => (reportSeen === reportNumber ? undefined : reportNumber),
};
