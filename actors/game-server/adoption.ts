/** Makes a record agree with what its host last saw: one that is missing, or one that a restore has set back. */
import type { HostsCopy, LastSeen, ServerAdopt } from "../../protocol/messages/index.js";
import type { GameServerData, Reason } from "../../protocol/records/index.js";
import { GAME_SERVER_SET_LABEL, getOwn, LAST_ALLOCATED_ANNOTATION } from "../../protocol/resources/index.js";
import { templateSpecOf } from "../../protocol/views/game-server.js";
import type { Env, Got } from "../env.js";
import { isSame } from "../metadata.js";
import { withWrittenMeta } from "./changes.js";
import { isOver } from "./states.js";

const BOOTING = ["PortAllocation", "Creating", "Starting", "Scheduled"];

/** A state that is not known, or a reservation whose end is not, counts as a match. */
export function stateOnHost({ state, lastSeen }: HostsCopy): "Booting" | "Ready" | "Reserved" | "Allocated" | "Ending" {
  if (BOOTING.includes(state)) return "Booting";
  if (isOver(state)) return "Ending";
  if (state === "Ready") return state;
  return state === "Reserved" && lastSeen?.createdAt !== undefined ? state : "Allocated";
}

export const WAS_ENDING: Reason = { code: "WasEnding", message: "its host had already been told to end it" };
export const NO_SET_WANTS_IT: Reason = { code: "NoSet", message: "it holds no match, and its fleet has no set for it" };

/** The set that its labels name, if that still exists and has the very template that it runs. */
function setFor({ spec, lastSeen }: ServerAdopt, { inventory }: Env): string | undefined {
  const set = inventory.sets.get(getOwn(lastSeen.labels, GAME_SERVER_SET_LABEL) ?? "")?.record;
  if (!set || set.data.meta.deletedAt !== undefined) return undefined;
  return isSame({ ...templateSpecOf(set.data.spec), scheduling: spec.scheduling }, spec) ? set.name : undefined;
}

/** What is fixed when the record is made. `catchUp` adds the rest. */
export function adoptedData(message: ServerAdopt, env: Env): Partial<GameServerData> {
  const { host, address, ports, attempt, spec } = message;
  const set = setFor(message, env);
  const origin = set === undefined ? { spec } : { set, scheduling: spec.scheduling };
  const startedAt = stateOnHost(message) === "Booting" ? undefined : env.now;
  return { ...origin, host, address, ports, attempt, startedAt, adopted: true };
}

function fromLastSeen(data: GameServerData, lastSeen: LastSeen, env: Env): Partial<GameServerData> {
  const { labels, annotations, counters = data.counters, lists = data.lists, players = data.players } = lastSeen;
  // Games tell one allocation from the next by this annotation, so it must come out the same.
  const lastAllocatedAt = Date.parse(getOwn(annotations, LAST_ALLOCATED_ANNOTATION) ?? "") || data.lastAllocatedAt;
  const meta = withWrittenMeta(data, { ...data.meta, labels, annotations }, env);
  const match = data.match && data.match.id === lastSeen.matchId ? { ...data.match, ...lastSeen.loading } : data.match;
  return { meta, counters, lists, players, lastAllocatedAt, match };
}

export function catchUp(data: GameServerData, copy: Got<"host.wasAhead" | "server.adopt">): Partial<GameServerData> {
  return {
    ...(copy.lastSeen && fromLastSeen(data, copy.lastSeen, copy.env)),
    allocations: Math.max(data.allocations, copy.allocations),
    lastStep: Math.max(data.lastStep, copy.lastStep),
  };
}
