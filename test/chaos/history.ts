/** Judges what matchmakers were told against what the cluster holds afterwards. */
export interface Match {
  requestId: string;
  /** The server of every grant that came for this id, the first one first. */
  servers: string[];
}

export interface SeenServer {
  name: string;
  state: string;
  /** Of the allocation that took it, from the label that every request sets. */
  requestId?: string;
}

export interface History {
  matches: Match[];
  /** The names of the resources whose creation was acknowledged. */
  written: string[];
}

export interface Outcome {
  servers: SeenServer[];
  resources: string[];
}

/** Each broken promise, in words. Every request must have been retried until it was granted. */
export function violations({ matches, written }: History, { servers, resources }: Outcome): string[] {
  const found: string[] = [];
  const serversByName = new Map(servers.map((server) => [server.name, server]));
  const holders = new Map<string, string>();
  for (const { requestId, servers: granted } of matches) {
    const names = [...new Set(granted)];
    if (names.length > 1) found.push(`retry-is-safe: ${requestId} was given ${names.join(" and ")}`);
    for (const name of names) {
      const [holder, server] = [holders.get(name), serversByName.get(name)];
      holders.set(name, requestId);
      if (holder) found.push(`one-owner: ${name} was given to ${holder} and to ${requestId}`);
      else if (server?.state === "Ready") found.push(`acked-is-kept: ${name}, given to ${requestId}, is Ready again`);
      else if (server?.state !== "Allocated") {
        found.push(`match-is-safe: ${name}, given to ${requestId}, is ${server?.state ?? "gone"}`);
      } else if (server.requestId !== requestId) {
        found.push(`one-owner: ${name} was given to ${requestId}, and is held for ${server.requestId}`);
      }
    }
  }
  for (const { name, state, requestId } of servers) {
    if (state === "Allocated" && !holders.has(name)) {
      found.push(`retry-is-safe: ${name} is held for ${requestId}, who was never told of it`);
    }
  }
  const kept = new Set(resources);
  for (const name of written) if (!kept.has(name)) found.push(`acked-is-kept: ${name} was created, and is gone`);
  return found;
}

export interface OwnedBatch {
  shard: number;
  owner: string;
  ownedSince: number;
}

/** Given the journal's batches in order, names each that a supervisor wrote after another had taken its shard. */
export function staleWrites(batches: OwnedBatch[]): string[] {
  const present = new Map<number, string>();
  const begun = new Set<string>();
  return batches.flatMap(({ shard, owner, ownedSince }) => {
    const ownership = `${owner}, the owner of shard ${shard} from ${ownedSince},`;
    const isStale = present.get(shard) !== ownership && begun.has(ownership);
    present.set(shard, ownership);
    begun.add(ownership);
    return isStale ? `${ownership} wrote after it was replaced` : [];
  });
}
