import type { HostPoolData } from "../../protocol/records/index.js";
import type { HostPoolSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition, Planners } from "../definition.js";
import { createdMeta } from "../metadata.js";
import { AWAITING_SURVEY, hostPoolChart, type HostPoolEvent } from "./chart.js";
import { planPool } from "./plan.js";

/** Soon after a change, since one stage often follows another, and then every five seconds. */
const SURVEYS = { firstMs: 600, maxMs: 5000 };

const planners: Planners<HostPoolData, HostPoolEvent> = {
  "hostPool.surveyed"(pool, { round, result, env }) {
    if (round !== pool.round) return undefined;
    return "problem" in result ? { doubt: result.problem } : planPool(pool, result, env);
  },
};

export const hostPoolActor: ActorDefinition<"HostPool"> = {
  kind: "HostPool",
  machine: hostPoolChart,
  planners,
  create(message, { now }) {
    if (message.type !== "api.create") return undefined;
    return {
      meta: createdMeta(message, now),
      spec: message.spec as HostPoolSpec,
      status: { message: AWAITING_SURVEY, desiredHosts: 0, readyHosts: 0 },
      machines: [],
      round: 0,
      surveyedAt: now,
    };
  },
  // Its errand is never done with. Repeating it as a resend, and not by a stored deadline, costs no write.
  unacknowledged: ({ round }) => round,
  resendBackOff: SURVEYS,
};
