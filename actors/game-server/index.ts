import type { Message } from "../../protocol/messages/index.js";
import { inServerShape, type GameServerData, type StoredMeta, type Occupancy } from "../../protocol/records/index.js";
import { mapValues, type DefaultedGameServerSpec } from "../../protocol/resources/index.js";
import { templateSpecOf } from "../../protocol/views/game-server.js";
import type { ActorDefinition } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Env } from "../env.js";
import { adoptedData } from "./adoption.js";
import { gameServerChart } from "./chart.js";
import { nextDeadline } from "./deadlines.js";

function occupancyOf({ counters, lists, players }: DefaultedGameServerSpec): Occupancy {
  return {
    counters:
      counters && mapValues(counters, ({ count, capacity }) => ({ count: Math.min(count, capacity), capacity })),
    lists,
    players: players && { count: 0, capacity: players.initialCapacity ?? 0, ids: [] },
  };
}

function create(message: Message, env: Env): GameServerData | undefined {
  const { now } = env;
  const fresh = (meta: StoredMeta, own: Partial<GameServerData>, spec: DefaultedGameServerSpec): GameServerData =>
    Object.assign(inServerShape({ meta, attempt: 0, lastStep: 0, allocations: 0, since: now }), own, occupancyOf(spec));
  switch (message.type) {
    case "api.create": {
      const spec = message.spec as DefaultedGameServerSpec;
      return fresh(createdMeta(message, now), { spec }, spec);
    }
    case "server.create": {
      const { namespace, pool } = env.self;
      const set = env.read({ kind: "GameServerSet", namespace, name: message.set, pool });
      if (!set || set.data.meta.deletedAt !== undefined) return undefined;
      const spec = templateSpecOf(set.data.spec);
      const meta = { uid: env.newUid(), createdAt: now, generation: 1 };
      return fresh(meta, { set: set.name, scheduling: spec.scheduling }, spec);
    }
    case "server.adopt": {
      const meta = { uid: message.uid, createdAt: Math.min(message.lastSeen.createdAt ?? now, now), generation: 1 };
      return fresh(meta, adoptedData(message, env), message.spec);
    }
    default:
      return undefined;
  }
}

export const gameServerActor: ActorDefinition<"GameServer"> = {
  kind: "GameServer",
  machine: gameServerChart,
  create,
  deadline: nextDeadline,
};
