import type { FleetAutoscalerSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition } from "../definition.js";
import { createdMeta } from "../metadata.js";
import { fleetAutoscalerChart } from "./chart.js";
import { nextDeadline } from "./deciding.js";
import { unableStatus } from "./status.js";

export const fleetAutoscalerActor: ActorDefinition<"FleetAutoscaler"> = {
  kind: "FleetAutoscaler",
  machine: fleetAutoscalerChart,
  create(message, { now }) {
    if (message.type !== "api.create") return undefined;
    const spec = message.spec as FleetAutoscalerSpec;
    const status = unableStatus({ code: "SeekingFleet", message: `waiting to hear from Fleet ${spec.fleetName}` });
    return { meta: createdMeta(message, now), spec, status, followAt: now, seenNumber: 0, scaleNumber: 0, memos: [] };
  },
  deadline: nextDeadline,
};
