import type { ActorDefinition } from "../definition.js";
import { analysisRunChart } from "./chart.js";
import { newRun } from "./lifecycle.js";

export const analysisRunActor: ActorDefinition<"AnalysisRun"> = {
  kind: "AnalysisRun",
  machine: analysisRunChart,
  create: (message, turn) => (message.type === "analysis.start" ? newRun(message, turn) : undefined),
  deadline: ({ timers, resendAt, fleetCheckAt }) =>
    Math.min(fleetCheckAt, resendAt ?? Infinity, ...timers.map((timer) => timer?.dueAt ?? Infinity)),
};
