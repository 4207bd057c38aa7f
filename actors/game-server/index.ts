import type { Message } from "../../protocol/messages/index.js";
import type { GameServerData, Tallies } from "../../protocol/records/index.js";
import { mapValues, type DefaultedGameServerSpec } from "../../protocol/resources/index.js";
import { templateSpecOf } from "../../protocol/views/game-server.js";
import type { ActorDefinition } from "../definition.js";
import { createdMeta } from "../metadata.js";
import type { Turn } from "../turn.js";
import { gameServerChart } from "./chart.js";

function talliesOf({ counters, lists, players }: DefaultedGameServerSpec): Tallies {
  return {
    counters:
      counters && mapValues(counters, ({ count, capacity }) => ({ count: Math.min(count, capacity), capacity })),
    lists,
    players: players && { count: 0, capacity: players.initialCapacity ?? 0, ids: [] },
  };
}

function create(message: Message, turn: Turn): GameServerData | undefined {
  const fresh = { attempt: 0, lastStep: 0, allocations: 0, since: turn.now };
  const meta = { createdAt: turn.now, generation: 1 };
  switch (message.type) {
    case "api.create": {
      const spec = message.spec as DefaultedGameServerSpec;
      return { ...fresh, meta: createdMeta(message, turn.now), spec, ...talliesOf(spec) };
    }
    case "server.create": {
      const set = turn.read({ ...turn.self, kind: "GameServerSet", name: message.set });
      if (!set || set.data.meta.deletedAt !== undefined) return undefined;
      const spec = templateSpecOf(set.data.spec);
      return {
        ...fresh,
        meta: { ...meta, uid: turn.newUid() },
        set: set.name,
        scheduling: spec.scheduling,
        ...talliesOf(spec),
      };
    }
    case "server.adopt": {
      const { type, uid, labels, annotations, ...known } = message;
      const inMatch = { adopted: true, startedAt: turn.now, lastAllocatedAt: turn.now };
      return { ...fresh, ...known, ...inMatch, meta: { ...meta, uid, labels, annotations }, ...talliesOf(known.spec) };
    }
    default:
      return undefined;
  }
}

export const gameServerActor: ActorDefinition<"GameServer"> = {
  kind: "GameServer",
  machine: gameServerChart,
  create,
  deadline: (data) => data.reservedUntil ?? data.expiresAt,
};
