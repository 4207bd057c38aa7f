import { LOOSE_POOL } from "../../../protocol/addresses.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { labelsFromSet } from "../../../protocol/views/game-server.js";
import type { ReadModel } from "../read-model/read-model.js";
import type { SetSummary } from "./stops.js";

function summaryOf(set: RecordOf<"GameServerSet">): SetSummary {
  const { readyReplicas: ready, allocatedReplicas: allocated } = set.data.status;
  return { name: set.name, labels: labelsFromSet(set), ready, allocated };
}

/** A namespace's pools, each with its sets. It reads no server, so its cost does not grow with a fleet's size. */
export function poolsOf(model: ReadModel, namespace: string): Map<string, SetSummary[]> {
  const pools = new Map<string, SetSummary[]>();
  // A Fleet is acknowledged a moment before its pool exists, and a request may wait for it.
  for (const { name } of model.list("Fleet", namespace)) pools.set(name, []);
  // A Closed pool is what a deleted fleet leaves for a while, and its refusal would name a fleet that nobody asked for.
  for (const { name, state } of model.list("Pool", namespace)) if (state !== "Closed") pools.set(name, []);
  for (const set of model.list("GameServerSet", namespace)) pools.get(set.pool ?? LOOSE_POOL)?.push(summaryOf(set));
  return pools;
}
