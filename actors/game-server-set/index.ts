import type { Message } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import type { GameServerSetSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Turn } from "../turn.js";
import { gameServerSetChart } from "./chart.js";
import { EMPTY_STATUS } from "./status.js";

function create(message: Message, turn: Turn): GameServerSetData | undefined {
  const fresh = { status: EMPTY_STATUS, reroutings: 0 };
  if (message.type === "api.create") {
    return { ...fresh, meta: createdMeta(message, turn.now), spec: message.spec as GameServerSetSpec };
  }
  if (message.type !== "set.assign" || !message.planned.template) return undefined;
  const { uid, template } = message.planned;
  const meta = { uid, createdAt: turn.now, generation: 1, generateName: `${turn.self.pool}-` };
  return { ...fresh, meta, spec: { replicas: 0, scheduling: message.plan.scheduling, template } };
}

export const gameServerSetActor: ActorDefinition<"GameServerSet"> = {
  kind: "GameServerSet",
  machine: gameServerSetChart,
  create,
  // Its back-off ends at a review of its pool, which alone knows how large the set should then be.
  deadline: () => undefined,
};
