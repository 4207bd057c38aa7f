import type { ActorDefinition } from "../definition.js";
import { hostChart, statusFrom } from "./chart.js";

export const hostActor: ActorDefinition<"Host"> = {
  kind: "Host",
  machine: hostChart,
  create(message, env) {
    if (message.type !== "host.heard" && message.type !== "host.claimed") return undefined;
    const { heartbeat } = message;
    // An agent keeps its settings on disk, so a restore from before a cordon does not lift it.
    const spec = { unschedulable: heartbeat.cordoned || undefined, drain: heartbeat.draining || undefined };
    const labels = { ...heartbeat.labels, ...heartbeat.addedLabels };
    return {
      meta: { uid: env.newUid(), createdAt: env.now, generation: 1, labels },
      spec,
      status: statusFrom(heartbeat),
    };
  },
  unacknowledged: ({ shardsToHear }) => shardsToHear?.length,
};
