import type { ActorDefinition } from "../definition.js";
import { analysisRunChart } from "./chart.js";
import { newRun } from "./lifecycle.js";

export const analysisRunActor: ActorDefinition<"AnalysisRun"> = {
  kind: "AnalysisRun",
  machine: analysisRunChart,
  create: (message, env) => (message.type === "analysis.start" ? newRun(message, env) : undefined),
  deadline: ({ timers, fleetCheckAt }) => Math.min(fleetCheckAt, ...timers.map((timer) => timer?.dueAt ?? Infinity)),
  unacknowledged: ({ verdictSeen }, state) => (state === "Measuring" || verdictSeen ? undefined : state),
  resendBackOff: { firstMs: 2000, maxMs: 30_000 },
};
