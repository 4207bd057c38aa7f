import type { ApiCreate } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import type { FleetSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition, Planners } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Env } from "../env.js";
import { causeIn } from "./authors.js";
import type { FleetEvent } from "./behaviour.js";
import { fleetChart } from "./chart.js";
import { unconfirmedFollowers } from "./followers.js";
import { isPlanAcknowledged } from "./pool-link.js";
import { deleteRefusal, updateRefusal } from "./requests.js";
import { newRevision } from "./revisions.js";
import { awaitsRun } from "./runs.js";
import { verbRefusal } from "./verbs.js";

export { runsValuesOf } from "./config.js";
export { originOf } from "./config-versions.js";
export { describeChange } from "./describe-change.js";
export { fleetHistory } from "./history.js";
export { whyVerbIsRefused } from "./verbs.js";

/** The first revision is active and stable from the start, with no gates. */
function newFleet(write: ApiCreate<FleetSpec>, env: Env): FleetData {
  const first = newRevision(write.spec.template, [], env);
  return {
    meta: createdMeta(write, env.now),
    spec: write.spec,
    status: { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0 },
    revisions: [{ ...first, stableAs: first.number, origin: { by: write.by, cause: causeIn(write.meta) } }],
    active: first.set,
    stable: first.set,
    attempt: { allocationsBefore: 0 },
    neverFilled: true,
    runs: [],
    runsStarted: 0,
    replies: [],
    followers: [],
  };
}

export const fleetActor: ActorDefinition<"Fleet"> = {
  kind: "Fleet",
  machine: fleetChart,
  create: (message, env) =>
    message.type === "api.create" ? newFleet(message as ApiCreate<FleetSpec>, env) : undefined,
  planners: {
    "api.update": updateRefusal,
    "api.delete": deleteRefusal,
    "fleet.verb": verbRefusal,
  } satisfies Planners<FleetData, FleetEvent>,
  deadline: (data) => data.wakeAt,
  unacknowledged(data) {
    const isAwaiting =
      !isPlanAcknowledged(data) ||
      data.config?.awaited.length ||
      data.runs.some(awaitsRun) ||
      unconfirmedFollowers(data).length > 0;
    return isAwaiting
      ? `${data.plan?.number} ${data.runsStarted} ${data.shown?.number} ${data.config?.round}`
      : undefined;
  },
};
