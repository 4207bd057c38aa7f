/** What each event does to a server's record. The chart says when. */
import type { HostEvent, SdkStep } from "../../protocol/messages/index.js";
import type { GameServerData, Reason, RecordOf, StoredMeta } from "../../protocol/records/index.js";
import {
  DEV_ADDRESS_ANNOTATION,
  getOwn,
  RESOURCE_BYTES_MAX,
  type AllocationSpec,
  type Lifetime,
  type MetadataPatch,
} from "../../protocol/resources/index.js";
import { merged } from "../../protocol/merged.js";
import { annotationsOf, ownMeta, specOf } from "../../protocol/views/game-server.js";
import { isSame, keepIfSame } from "../metadata.js";
import type { Got, InShard, ShardTurn } from "../shard-turn.js";
import { applyAllocationActions, applySdkCall, type OccupancyCall } from "./occupancy.js";

type Change = Partial<GameServerData>;
export interface AnyEvent {
  type: string;
  turn: ShardTurn;
}

export function setOf(data: GameServerData, turn: ShardTurn): RecordOf<"GameServerSet"> | undefined {
  return data.set === undefined ? undefined : turn.inventory.sets.get(data.set)?.record;
}

function expiry(data: GameServerData, turn: ShardTurn, limit: keyof Lifetime): number | undefined {
  const seconds = specOf({ name: turn.self.name, data }, setOf(data, turn)).lifetime?.[limit];
  return seconds === undefined ? undefined : turn.now + seconds * 1000;
}

function withMetadata(data: GameServerData, { labels, annotations }: MetadataPatch, turn: ShardTurn): StoredMeta {
  const inherited = setOf(data, turn)?.data.spec.template.metadata;
  const meta = merged(data.meta);
  if (labels) meta.labels = merged(meta.labels ?? inherited?.labels, labels);
  if (annotations) meta.annotations = merged(meta.annotations ?? inherited?.annotations, annotations);
  return keepIfSame(data.meta, meta);
}

export function devAddressOf(data: GameServerData, turn: ShardTurn): string | undefined {
  return getOwn(annotationsOf({ name: turn.self.name, data }, setOf(data, turn)), DEV_ADDRESS_ANNOTATION);
}

export function registerAtDevAddress(data: GameServerData, { turn }: AnyEvent): Change {
  const { ports } = specOf({ name: turn.self.name, data }, setOf(data, turn));
  return {
    address: devAddressOf(data, turn),
    ports: ports.map(({ name, hostPort = 0 }) => ({ name, port: hostPort })),
  };
}

export function assignHost(data: GameServerData, { host, turn }: Got<"server.place">): Change {
  return { host, attempt: data.attempt + 1, since: turn.now, reason: undefined };
}

export function leaveHost(_data: GameServerData, { reason, turn }: Got<"host.refused">): Change {
  turn.explain(reason.message);
  return { host: undefined, since: turn.now };
}

export function notePorts(_data: GameServerData, { host, address, ports, turn }: Got<"host.accepted">): Change {
  return { host, address, ports, since: turn.now };
}

/** The start-up limit counts from here, so that fetching a build costs the game nothing. */
export function noteStart(data: GameServerData, { turn }: AnyEvent): Change {
  return { startedAt: turn.now, since: turn.now, expiresAt: expiry(data, turn, "startupSeconds") };
}

export function becomeReady(data: GameServerData, { turn }: AnyEvent): Change {
  const readyAt = data.readyAt ?? turn.now;
  return { since: turn.now, readyAt, expiresAt: expiry(data, turn, "readySeconds"), reason: undefined };
}

export function beginMatch(data: GameServerData, { turn }: AnyEvent): Change {
  return { since: turn.now, expiresAt: expiry(data, turn, "allocatedSeconds") };
}

export function takeAllocation(data: GameServerData, { request: { spec }, turn }: Got<"server.allocate">): Change {
  const change: Change = { allocations: data.allocations + 1, lastAllocatedAt: turn.now };
  if (spec.metadata) change.meta = withMetadata(data, spec.metadata, turn);
  if (!spec.counters && !spec.lists) return change;
  const { warnings, ...occupancy } = applyAllocationActions(data, spec);
  for (const warning of warnings) turn.warn("AllocationActionError", warning);
  return merged(change, occupancy);
}

/** What games and allocations can add to. In bytes, which is what a turn's limit counts. */
function bytesOf({ meta, counters, lists, players }: GameServerData): number {
  return Buffer.byteLength(JSON.stringify([meta, counters, lists, players]));
}

/** One request always fits beside all that a template or a game may hold. Only repeated allocations add up to more. */
export const ALLOCATED_BYTES_MAX = 2 * RESOURCE_BYTES_MAX;

export function wouldOutgrow(data: GameServerData, spec: AllocationSpec, turn: ShardTurn): boolean {
  if (data.allocations === 0 || (!spec.metadata && !spec.lists)) return false;
  const meta = withMetadata(data, spec.metadata ?? {}, turn);
  const bytes = bytesOf({ ...data, meta, lists: applyAllocationActions(data, spec).lists });
  return bytes > ALLOCATED_BYTES_MAX && bytes > bytesOf(data);
}

/** The game's own Allocate() is not counted: its later calls come after it anyway. */
export function stampAllocation(data: GameServerData, { type, turn }: AnyEvent): Change {
  return { lastAllocatedAt: turn.now, allocations: data.allocations + (type === "sdk.allocate" ? 0 : 1) };
}

const RESERVE_SECONDS_MAX = 10 * 365 * 24 * 3600;

export function reserve(_data: GameServerData, event: AnyEvent & { seconds?: number }): Change {
  const { seconds = 0, turn } = event;
  const reservedUntil = seconds > 0 ? turn.now + Math.min(seconds, RESERVE_SECONDS_MAX) * 1000 : undefined;
  return { reservedUntil, since: turn.now, expiresAt: undefined };
}

export function noteStep(data: GameServerData, { step, firstUnheard }: SdkStep): Change {
  const unheard = data.refusedSteps?.filter((refused) => refused.step >= firstUnheard);
  return { lastStep: step, refusedSteps: unheard?.length ? unheard : undefined };
}

function changeOfSdkWrite(data: GameServerData, event: InShard<SdkStep>): Change | string {
  if (event.call !== "label" && event.call !== "annotation") return applySdkCall(data, event as OccupancyCall);
  const entry = { [event.key]: event.value };
  return { meta: withMetadata(data, event.call === "label" ? { labels: entry } : { annotations: entry }, event.turn) };
}

/** A refusal quotes the call, and is stored. */
const REFUSAL_LENGTH_MAX = 512;

export function applySdkWrite(data: GameServerData, event: InShard<SdkStep>): Change {
  let change = changeOfSdkWrite(data, event);
  if (typeof change !== "string") {
    const bytes = bytesOf({ ...data, ...change });
    if (bytes <= RESOURCE_BYTES_MAX || bytes <= bytesOf(data)) return change;
    change = `out of range. A server's metadata, counters and lists may take ${RESOURCE_BYTES_MAX} bytes in all`;
    event.turn.warn("SdkCallRefused", change);
  }
  const refused = { step: event.step, message: change.slice(0, REFUSAL_LENGTH_MAX) };
  return { refusedSteps: [...(data.refusedSteps ?? []), refused] };
}

export function mark(data: GameServerData, { metadata, turn }: Got<"server.mark">): Change {
  return { meta: withMetadata(data, metadata, turn) };
}

export function applyEdit(data: GameServerData, { meta: written, occupancy, turn }: Got<"api.update">): Change {
  const set = setOf(data, turn);
  const inherited = set?.data.spec.template.metadata;
  const { uid, createdAt, deletedAt, generation, generateName } = data.meta;
  const meta = {
    ...ownMeta(written, { name: turn.self.name, data }, set),
    uid,
    createdAt,
    deletedAt,
    generation,
    generateName,
  };
  if (isSame(meta.labels, inherited?.labels ?? {})) meta.labels = undefined;
  if (isSame(meta.annotations, inherited?.annotations ?? {})) meta.annotations = undefined;
  return { meta: keepIfSame(data.meta, meta), ...occupancy };
}

export function catchUp(data: GameServerData, { allocations, lastStep }: Got<"host.wasAhead">): Change {
  return { allocations: Math.max(data.allocations, allocations), lastStep: Math.max(data.lastStep, lastStep) };
}

export function reprieve({ meta }: GameServerData): Change {
  return { meta: { ...meta, deletedAt: undefined }, reason: undefined, graceSeconds: undefined };
}

export function noteEnd(data: GameServerData, event: InShard<HostEvent>): Change {
  return { ended: true, exit: event.type === "host.sawEnd" ? (event.exit ?? data.exit) : data.exit };
}

const STRAY: Reason = { code: "Replaced", message: "it has no set, and its match is over" };

function reasonToEnd(data: GameServerData, event: AnyEvent & { reason?: Reason; fault?: Reason }): Reason {
  const stated = event.reason ?? event.fault;
  if (stated) return stated;
  if (data.adopted && data.readyAt === event.turn.now) return STRAY;
  switch (event.type) {
    case "sdk.shutdown":
      return { code: "SdkShutdown", message: "the game called Shutdown()" };
    case "host.sawEnd":
      return { code: "Exited", message: "the game exited with code 0" };
    case "host.absent":
      return { code: "HostSilent", message: `its host ${data.host} has gone silent` };
    case "host.deleted":
      return { code: "HostDeleted", message: `its host ${data.host} was deleted` };
    case "deadline": {
      const seconds = Math.round(((data.expiresAt ?? 0) - data.since) / 1000);
      return data.readyAt === undefined && data.lastAllocatedAt === undefined
        ? { code: "NeverReady", message: `the game did not call Ready() within lifetime.startupSeconds (${seconds})` }
        : { code: "LifetimeOver", message: `it reached the limit of ${seconds} s that spec.lifetime sets` };
    }
    case "api.update":
      return { code: "StateWritten", message: "its status.state was written through the API" };
    default:
      return { code: "Deleted", message: "it was deleted through the API" };
  }
}

export function fail(data: GameServerData, event: AnyEvent): Change {
  return { reason: reasonToEnd(data, event), since: event.turn.now, expiresAt: undefined, lost: undefined };
}

/** A server that failed keeps that reason: it says more than its removal does. */
export function beginShutdown(data: GameServerData, event: AnyEvent & { graceSeconds?: number }): Change {
  const { now } = event.turn;
  return {
    meta: merged(data.meta, { deletedAt: now }),
    reason: data.reason ?? reasonToEnd(data, event),
    graceSeconds: event.graceSeconds,
    since: now,
    expiresAt: undefined,
    lost: undefined,
  };
}
