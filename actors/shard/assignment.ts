import { hashText } from "../../protocol/addresses.js";

export interface Member {
  id: string;
  /** Shards follow the name, so a supervisor that restarts gets the same ones back. */
  name: string;
}

/**
 * The id of the member that should own each shard, by rendezvous hashing. A member that has its fair share is passed
 * over, since plain rendezvous hashing spreads a few dozen shards unevenly.
 */
export function assignShards(members: readonly Member[], shardCount: number): (string | undefined)[] {
  const fairShare = Math.floor(shardCount / members.length);
  let extras = shardCount % members.length;
  const owners = new Array<string | undefined>(shardCount).fill(undefined);
  const counts = new Map<string, number>();
  const bids = members
    .flatMap(({ id, name }) => owners.map((_none, shard) => ({ id, shard, score: hashText(`${shard}/${name}`) })))
    .sort((left, right) => right.score - left.score || (left.id < right.id ? -1 : 1) || left.shard - right.shard);
  for (const { id, shard } of bids) {
    const count = counts.get(id) ?? 0;
    if (owners[shard] !== undefined || count > fairShare || (count === fairShare && extras === 0)) continue;
    if (count === fairShare) extras--;
    owners[shard] = id;
    counts.set(id, count + 1);
  }
  return owners;
}
