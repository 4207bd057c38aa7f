import type { ActorDefinition } from "../definition.js";
import { hostChart } from "./chart.js";
import { RETIRING } from "./retirement.js";
import { statusFrom } from "./status.js";

export const hostActor: ActorDefinition<"Host"> = {
  kind: "Host",
  machine: hostChart,
  create(message, env) {
    if (message.type !== "host.heard" && message.type !== "host.claimed") return undefined;
    const { heartbeat } = message;
    // An agent keeps its settings on disk, so a restore from before a cordon does not lift it.
    const spec = { unschedulable: heartbeat.cordoned || undefined, drain: heartbeat.draining || undefined };
    // Nor does a host that was deleted half-way through its retirement come back to stay.
    const { retirement } = heartbeat;
    const labels = { ...heartbeat.labels, ...heartbeat.addedLabels };
    return {
      meta: { uid: env.newUid(), createdAt: env.now, generation: retirement?.number ?? 1, labels },
      spec: retirement ? RETIRING : spec,
      status: statusFrom(heartbeat),
      // Or the cordon would pass for a user's, and the machine would never be given back.
      ...(heartbeat.emptying && !heartbeat.draining && { setByPool: spec }),
    };
  },
  unacknowledged: ({ shardsToHear }) => shardsToHear?.length,
};
