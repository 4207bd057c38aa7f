import type { ApiCreate } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import type { FleetSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Turn } from "../turn.js";
import { fleetChart } from "./chart.js";
import { newRevision } from "./revisions.js";

export { describeChange } from "./describe-change.js";
export { fleetHistory } from "./history.js";
export { whyNot as whyVerbIsRefused } from "./requests.js";

/** The first revision is active and stable from the start, with no gates. */
function newFleet(write: ApiCreate<FleetSpec>, turn: Turn): FleetData {
  const first = newRevision(write.spec.template, [], turn);
  return {
    meta: createdMeta(write, turn.now),
    spec: write.spec,
    status: { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0 },
    revisions: [{ ...first, stableAs: first.number }],
    active: first.set,
    stable: first.set,
    attempt: { stage: "Stable", allocationsBefore: 0 },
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
  create: (message, turn) =>
    message.type === "api.create" ? newFleet(message as ApiCreate<FleetSpec>, turn) : undefined,
  deadline: (data) => data.wakeAt,
};
