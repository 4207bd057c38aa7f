/** What a server's host should hear. It follows from the record alone, so any of it can be said again. */
import { isOver, type ServerRecord } from "../../../actors/game-server/states.js";
import { encodeCommandBatch } from "../../../protocol/messages/command-batch.js";
import {
  HOST_BATCH_BYTES_MAX,
  type CommandBatch,
  type HostCommand,
  type ServerView,
} from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { GameServerState } from "../../../protocol/resources/index.js";
import { annotationsOf, labelsOf, specOf } from "../../../protocol/views/game-server.js";

export type SetRecord = RecordOf<"GameServerSet"> | undefined;

function viewOf(server: ServerRecord, set: SetRecord, revision: number): ServerView {
  const { meta, allocations, lastStep, refusedSteps, hostNote, counters, lists, players, ports, startedAt } =
    server.data;
  const { id: matchId, loaded, hooks } = server.data.match ?? {};
  return {
    revision,
    state: server.state as GameServerState,
    labels: labelsOf(server, set),
    annotations: annotationsOf(server, set),
    createdAt: meta.createdAt,
    deletedAt: meta.deletedAt,
    generation: meta.generation,
    allocations,
    matchId,
    loading: loaded || hooks ? { loaded, hooks } : undefined,
    lastStep,
    refusedSteps,
    heard: startedAt !== undefined ? "running" : ports ? "accepted" : "nothing",
    hostNote,
    reservedUntil: server.data.reservedUntil,
    counters,
    lists,
    players,
  };
}

/** `isUnclaimed`: the host runs its processes, and has lost all else that it knew of it. */
export function commandFor(record: ServerRecord, set: SetRecord, revision: number, isUnclaimed = false): HostCommand {
  const { namespace, name, pool = "", state, data } = record;
  const server = { namespace, name, pool, uid: data.meta.uid };
  const view = viewOf(record, set, revision);
  const { attempt, ports } = data;
  if (isUnclaimed && ports) return { type: "recover", server, attempt, spec: specOf(record, set), ports, view };
  if (isOver(state)) return { type: "stop", server, view, graceSeconds: data.graceSeconds };
  if (!ports) return { type: "start", server, attempt, spec: specOf(record, set), view };
  return { type: "update", server, view };
}

export interface PackedBatch<Item> {
  id: number;
  bytes: Uint8Array;
  items: Item[];
}

/** Encodes the commands as one batch, or as several if one would be too large. */
export function packBatches<Item extends { command: HostCommand }>(
  header: Omit<CommandBatch, "id" | "commands">,
  items: Item[],
  newId: () => number,
): PackedBatch<Item>[] {
  const id = newId();
  const bytes = encodeCommandBatch({ id, commands: items.map(({ command }) => command), ...header });
  if (bytes.length <= HOST_BATCH_BYTES_MAX || items.length === 1) return [{ id, bytes, items }];
  // Halving would encode a burst of large starts many times over.
  const length = Math.max(1, Math.floor((items.length * HOST_BATCH_BYTES_MAX) / bytes.length));
  return Array.from({ length: Math.ceil(items.length / length) }, (_none, part) =>
    packBatches(header, items.slice(part * length, (part + 1) * length), newId),
  ).flat();
}
