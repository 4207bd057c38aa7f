import { analysisRunActor } from "./analysis-run/index.js";
import type { ActorDefinition } from "./definition.js";
import { fleetAutoscalerActor } from "./fleet-autoscaler/index.js";
import { fleetActor } from "./fleet/index.js";
import { gameServerSetActor } from "./game-server-set/index.js";
import { gameServerActor } from "./game-server/index.js";
import { hostPoolActor } from "./host-pool/index.js";
import { hostActor } from "./host/index.js";
import { poolActor } from "./pool/index.js";
import { ticketActor } from "./ticket/index.js";

export { shardChart } from "./shard/chart.js";

const definitions: ActorDefinition[] = [
  fleetActor,
  poolActor,
  gameServerSetActor,
  gameServerActor,
  hostActor,
  hostPoolActor,
  ticketActor,
  fleetAutoscalerActor,
  analysisRunActor,
];

/** Every kind of actor that a shard runs, by kind. */
export const ACTORS: ReadonlyMap<string, ActorDefinition> = new Map(definitions.map((actor) => [actor.kind, actor]));
