import type { Message } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import type { GameServerSetSpec } from "../../protocol/resources/index.js";
import type { ActorDefinition, Planners } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Env } from "../env.js";
import { serversOf } from "./changes.js";
import { gameServerSetChart, type SetEvent } from "./chart.js";
import { planSet } from "./plan.js";
import { EMPTY_STATUS } from "./status.js";

function create(message: Message, env: Env): GameServerSetData | undefined {
  const fresh = { status: EMPTY_STATUS, reroutings: 0 };
  if (message.type === "api.create") {
    return { ...fresh, meta: createdMeta(message, env.now), spec: message.spec as GameServerSetSpec };
  }
  if (message.type !== "set.assign" || !message.planned.template) return undefined;
  const { uid, template } = message.planned;
  const meta = { uid, createdAt: env.now, generation: 1, generateName: `${env.self.pool}-` };
  return { ...fresh, meta, spec: { replicas: 0, scheduling: message.plan.scheduling, template } };
}

export const gameServerSetActor: ActorDefinition<"GameServerSet"> = {
  kind: "GameServerSet",
  machine: gameServerSetChart,
  create,
  // It has no deadline: its back-off ends at a review of its pool, which alone knows how large it should then be.
  planners: {
    "set.resize": (data, size) => planSet(data, serversOf(size.env), size, size.env),
  } satisfies Planners<GameServerSetData, SetEvent>,
};
