/** What each event does to a server's record. The chart says when. */
import { ATTACH_ANNOTATION } from "../../protocol/messages/host-keeper.js";
import type { SdkStep } from "../../protocol/messages/index.js";
import type { GameServerData, Reason, RecordOf, StoredMeta, WritableMeta } from "../../protocol/records/index.js";
import {
  CLOSED_LABEL,
  DEV_ADDRESS_ANNOTATION,
  getOwn,
  PROBED_STARTUP_SECONDS,
  RESOURCE_BYTES_MAX,
  type AllocationSpec,
  type Lifetime,
  type MetadataPatch,
} from "../../protocol/resources/index.js";
import { merged } from "../../protocol/merged.js";
import { annotationsOf, ownMeta, specOf } from "../../protocol/views/game-server.js";
import { PROBE_NEVER_PASSED, PROBE_NOT_PASSED, PROBE_SKIPPED } from "../../protocol/words.js";
import { isSame, keepIfSame } from "../metadata.js";
import type { Delivered, Env, Got } from "../env.js";
import { applyAllocationActions, applySdkCall } from "./occupancy.js";
import type { ServerEvent } from "./events.js";
import { GIVEN_BACK, loansAfter, withoutCountsOf } from "./loans.js";
import { matchAfterAnnotation, matchAfterHook, matchFoundOrBegun, matchJoinedOrBegun } from "./match.js";
import { wasGivenUpAsFree } from "./states.js";

type Change = Partial<GameServerData>;

export function setOf(data: GameServerData, env: Env): RecordOf<"GameServerSet"> | undefined {
  return data.set === undefined ? undefined : env.inventory.sets.get(data.set)?.record;
}

function expiry(data: GameServerData, env: Env, limit: keyof Lifetime): number | undefined {
  const { lifetime, probe } = specOf({ name: env.self.name, data }, setOf(data, env));
  const seconds = lifetime?.[limit] ?? (probe && limit === "startupSeconds" ? PROBED_STARTUP_SECONDS : undefined);
  return seconds === undefined ? undefined : env.now + seconds * 1000;
}

function withMetadata(data: GameServerData, { labels, annotations }: MetadataPatch, env: Env): StoredMeta {
  const inherited = setOf(data, env)?.data.spec.template.metadata;
  const meta = merged(data.meta);
  if (labels) meta.labels = merged(meta.labels ?? inherited?.labels, labels);
  if (annotations) meta.annotations = merged(meta.annotations ?? inherited?.annotations, annotations);
  return keepIfSame(data.meta, meta);
}

export function devAddressOf(data: GameServerData, env: Env): string | undefined {
  return getOwn(annotationsOf({ name: env.self.name, data }, setOf(data, env)), DEV_ADDRESS_ANNOTATION);
}

export function registerAtDevAddress(data: GameServerData, env: Env): Change {
  const { ports } = specOf({ name: env.self.name, data }, setOf(data, env));
  return {
    address: devAddressOf(data, env),
    ports: ports.map(({ name, hostPort = 0 }) => ({ name, port: hostPort })),
  };
}

export function assignHost(data: GameServerData, { host, env }: Got<"server.place">): Change {
  return { host, attempt: data.attempt + 1, since: env.now, reason: undefined };
}

export function leaveHost(_data: GameServerData, env: Env): Change {
  return { host: undefined, since: env.now };
}

export function notePorts(_data: GameServerData, { host, address, ports, env }: Got<"host.accepted">): Change {
  return { host, address, ports, since: env.now };
}

/** The start-up limit counts from here, so that fetching a build costs the game nothing. */
export function noteStart(data: GameServerData, env: Env): Change {
  return { startedAt: env.now, since: env.now, expiresAt: expiry(data, env, "startupSeconds") };
}

export function becomeReady(data: GameServerData, env: Env): Change {
  const readyAt = data.readyAt ?? env.now;
  const expiresAt = expiry(data, env, "readySeconds");
  return { since: env.now, readyAt, expiresAt, reason: undefined, isPreviewMatch: undefined };
}

export function beginMatch(data: GameServerData, event: ServerEvent): Change {
  const { env } = event;
  const isPreviewMatch = setOf(data, env)?.data.routing?.allocated === "preview" || undefined;
  // An allocation has begun it already, since its answer names the match.
  const match = data.match ?? matchFoundOrBegun(data, event);
  return { since: env.now, expiresAt: expiry(data, env, "allocatedSeconds"), isPreviewMatch, match };
}

/** Users see this as a label, so it is a change of metadata, with which a write from an older copy conflicts. */
export function noteDrain({ meta }: GameServerData, closedByDrain: true | undefined): Change {
  return { meta: merged(meta), closedByDrain };
}

export function noteDrainDeadline({ meta }: GameServerData, { drainDeadline }: Got<"host.setDeadline">): Change {
  return { meta: merged(meta), drainDeadline };
}

/** A server that is used again begins its next match as its template says, and not closed by the last. */
export function forgetClosing(data: GameServerData, env: Env): Change {
  const { meta, closedByDrain } = data;
  const inherited = setOf(data, env)?.data.spec.template.metadata?.labels?.[CLOSED_LABEL];
  if (data.lastAllocatedAt === undefined || !meta.labels || meta.labels[CLOSED_LABEL] === inherited)
    return closedByDrain ? noteDrain(data, undefined) : {};
  const { [CLOSED_LABEL]: _last, ...labels } = meta.labels;
  if (inherited !== undefined) labels[CLOSED_LABEL] = inherited;
  return { meta: merged(meta, { labels }), closedByDrain: undefined };
}

export function takeAllocation(data: GameServerData, { request, shortLived, env }: Got<"server.allocate">): Change {
  const { spec } = request;
  const match = matchJoinedOrBegun(data, shortLived ? undefined : request.requestId, env.now);
  const change: Change = { allocations: data.allocations + 1, lastAllocatedAt: env.now, match };
  if (spec.metadata) change.meta = withMetadata(data, spec.metadata, env);
  if (!spec.counters && !spec.lists && request.claim === undefined) return change;
  const { counters, lists } = applyAllocationActions(data, spec);
  return merged(change, { counters, lists, match: loansAfter(match, request, data, { counters, lists }) });
}

/** What games and allocations can add to. In bytes, which is what a turn's limit counts. */
function bytesOf({ meta, counters, lists, players }: GameServerData): number {
  return Buffer.byteLength(JSON.stringify([meta, counters, lists, players]));
}

/** One request always fits beside all that a template or a game may hold. Only repeated allocations add up to more. */
export const ALLOCATED_BYTES_MAX = 2 * RESOURCE_BYTES_MAX;

export function wouldOutgrow(data: GameServerData, spec: AllocationSpec, env: Env): boolean {
  if (data.allocations === 0 || (!spec.metadata && !spec.lists)) return false;
  const meta = withMetadata(data, spec.metadata ?? {}, env);
  const bytes = bytesOf({ ...data, meta, lists: applyAllocationActions(data, spec).lists });
  return bytes > ALLOCATED_BYTES_MAX && bytes > bytesOf(data);
}

/** The game's own Allocate() is not counted: its later calls come after it anyway. */
export function stampAllocation(data: GameServerData, { type, env }: ServerEvent): Change {
  return { lastAllocatedAt: env.now, allocations: data.allocations + (type === "sdk.allocate" ? 0 : 1) };
}

const RESERVE_SECONDS_MAX = 10 * 365 * 24 * 3600;

export function reserve(event: ServerEvent): Change {
  const { env } = event;
  if ("lastSeen" in event)
    return { reservedUntil: event.lastSeen?.reservedUntil, since: env.now, expiresAt: undefined };
  const seconds = event.type === "sdk.reserve" ? event.seconds : 0;
  const reservedUntil = seconds > 0 ? env.now + Math.min(seconds, RESERVE_SECONDS_MAX) * 1000 : undefined;
  return { reservedUntil, since: env.now, expiresAt: undefined };
}

export function noteStep(data: GameServerData, { step, firstUnheard }: SdkStep): Change {
  const unheard = data.refusedSteps?.filter((refused) => refused.step >= firstUnheard);
  return { lastStep: step, refusedSteps: unheard?.length ? unheard : undefined };
}

export type SdkWrite = Delivered<
  Exclude<SdkStep, { call: "ready" | "reserve" | "allocate" | "shutdown" | "endEmpty" }>
>;

/** Only `onAllocate` can then say that an allocation has loaded, even if the game has the SDK too. */
function runsHooks(data: GameServerData, env: Env): boolean {
  const [server, set] = [{ name: env.self.name, data }, setOf(data, env)];
  return specOf(server, set).onAllocate !== undefined && annotationsOf(server, set)?.[ATTACH_ANNOTATION] !== "true";
}

function changeOfSdkWrite(data: GameServerData, event: SdkWrite): Change | string {
  if (event.call === "hookEnded") return { match: matchAfterHook(data, event) };
  if (event.call !== "label" && event.call !== "annotation") {
    const change = applySdkCall(data, event);
    if (typeof change === "string" || event.call !== "updateCounter" || !data.match?.loans) return change;
    return { ...change, match: withoutCountsOf(data.match, [event.name]) };
  }
  const entry = { [event.key]: event.value };
  if (event.call === "label") return { meta: withMetadata(data, { labels: entry }, event.env) };
  const match = runsHooks(data, event.env) ? data.match : matchAfterAnnotation(data, event);
  return { meta: withMetadata(data, { annotations: entry }, event.env), match };
}

export const TOO_LARGE = `out of range. A server's metadata, counters and lists may take ${RESOURCE_BYTES_MAX} bytes in all`;
/** A refusal quotes the call, and is stored. */
const REFUSAL_LENGTH_MAX = 512;

export function applySdkWrite(data: GameServerData, event: SdkWrite): Change {
  let change = changeOfSdkWrite(data, event);
  if (typeof change !== "string") {
    const bytes = bytesOf({ ...data, ...change });
    if (bytes <= RESOURCE_BYTES_MAX || bytes <= bytesOf(data)) return change;
    change = TOO_LARGE;
  }
  const refused = { step: event.step, message: change.slice(0, REFUSAL_LENGTH_MAX) };
  return { refusedSteps: [...(data.refusedSteps ?? []), refused] };
}

export function mark(data: GameServerData, { metadata, env }: Got<"server.mark">): Change {
  return { meta: withMetadata(data, metadata, env) };
}

export function withWrittenMeta(data: GameServerData, written: WritableMeta, env: Env): StoredMeta {
  const set = setOf(data, env);
  const inherited = set?.data.spec.template.metadata;
  const { uid, createdAt, deletedAt, generation, generateName } = data.meta;
  const own = ownMeta(written, { name: env.self.name, data }, set);
  const meta = { ...own, uid, createdAt, deletedAt, generation, generateName };
  if (isSame(meta.labels, inherited?.labels ?? {})) meta.labels = undefined;
  if (isSame(meta.annotations, inherited?.annotations ?? {})) meta.annotations = undefined;
  return keepIfSame(data.meta, meta);
}

export function applyEdit(data: GameServerData, { meta, occupancy, env }: Got<"api.update">): Change {
  const match = withoutCountsOf(data.match, Object.keys(occupancy?.counters ?? {}));
  return { meta: withWrittenMeta(data, meta, env), ...occupancy, match };
}

export function cancelShutdown({ meta }: GameServerData): Change {
  return { meta: { ...meta, deletedAt: undefined }, reason: undefined, graceSeconds: undefined };
}

export function markLost({ match }: GameServerData): Change {
  return { lost: true, match: match && { ...match, wasLost: true } };
}

export function noteEnd(data: GameServerData, event: ServerEvent): Change {
  return { ended: true, exit: event.type === "host.sawEnd" ? (event.exit ?? data.exit) : data.exit };
}

const DELETE_CAUSES = {
  PodDeleted: "its Pod was deleted",
  Evicted: "its Pod was evicted",
  OwnerDeleted: "the owners in its metadata.ownerReferences were deleted",
};

function neverReady(data: GameServerData, env: Env, seconds: number): Reason {
  const within = `within lifetime.startupSeconds (${seconds})`;
  if (!specOf({ name: env.self.name, data }, setOf(data, env)).probe)
    return { code: "NeverReady", message: `the game did not call Ready() ${within}` };
  const note = data.hostNote
    ?.split("; ")
    .find((each) => [PROBE_NOT_PASSED, PROBE_SKIPPED].some((start) => each.startsWith(start)));
  const lastSeen = note ? `: ${note.replace(`${PROBE_NOT_PASSED}: `, "")}` : "";
  return { code: "NeverReady", message: `${PROBE_NEVER_PASSED} ${within}${lastSeen}` };
}

export function reasonToEnd(data: GameServerData, event: ServerEvent): Reason {
  const stated = "reason" in event ? event.reason : "fault" in event ? event.fault : undefined;
  if (stated) return stated;
  if (event.type === "api.delete" && event.cause) return { code: event.cause, message: DELETE_CAUSES[event.cause] };
  switch (event.type) {
    case "sdk.shutdown":
      return { code: "SdkShutdown", message: "the game called Shutdown()" };
    case "sdk.endEmpty": {
      const what = event.wasJoined ? "the match had no player for" : "no player joined the match in";
      return { code: "MatchEmpty", message: `${what} ${event.seconds} s (probe.endWhenEmptySeconds)` };
    }
    case "host.sawEnd":
      return { code: "Exited", message: "the game exited with code 0" };
    case "host.absent":
      return { code: "HostSilent", message: `its host ${data.host} has gone silent` };
    case "host.deleted":
      return { code: "HostDeleted", message: `its host ${data.host} was deleted` };
    case "deadline": {
      const seconds = Math.round(((data.expiresAt ?? 0) - data.since) / 1000);
      return data.readyAt === undefined && data.lastAllocatedAt === undefined
        ? neverReady(data, event.env, seconds)
        : { code: "LifetimeOver", message: `it reached the limit of ${seconds} s that spec.lifetime sets` };
    }
    case "record.found":
      return {
        code: "DrainDeadline",
        message: `the drain of its host ${data.host} reached its deadline, ${data.drainDeadline}`,
      };
    case "match.end":
      return { code: "MatchEnded", message: `${event.by ?? "a user"} ended its match` };
    case "match.giveBack":
      return { code: "MatchEnded", message: GIVEN_BACK };
    case "api.update":
      return { code: "StateWritten", message: "its status.state was written through the API" };
    default:
      return { code: "Deleted", message: "it was deleted through the API" };
  }
}

/** A crash comes with its exit, long before the end if other containers must stop or files be collected. */
export function fail(data: GameServerData, event: ServerEvent): Change {
  const exit = event.type === "host.foundFault" ? event.exit : data.exit;
  return { reason: reasonToEnd(data, event), exit, since: event.env.now, expiresAt: undefined, lost: undefined };
}

/** A server that failed keeps that reason: it says more than its removal does. */
export function beginShutdown(data: GameServerData, event: ServerEvent): Change {
  const { now } = event.env;
  // A user's delete is final, which the reason that it replaces is not.
  const isOverruled = wasGivenUpAsFree(data) && ["api.delete", "api.update", "server.delete"].includes(event.type);
  return {
    meta: merged(data.meta, { deletedAt: now }),
    reason: data.reason && !isOverruled ? data.reason : reasonToEnd(data, event),
    graceSeconds: event.type === "api.delete" ? event.graceSeconds : undefined,
    since: now,
    expiresAt: undefined,
    lost: undefined,
  };
}
