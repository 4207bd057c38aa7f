/** Decides which servers a set ends and how many it starts. Held servers are never among those that it ends. */
import type { SetResize } from "../../protocol/messages/index.js";
import type { BackOff, GameServerSetData, Reason } from "../../protocol/records/index.js";
import { groupOf, type ServerRecord } from "../game-server/states.js";
import type { PoolView } from "../pool/choose.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import { PROBES, PROBING_FROM_ROUND, provenAt } from "./back-off.js";
import { inRemovalOrder } from "./removal-order.js";
import { readyServers, staleServers, unmarkedServers } from "./selections.js";

/** Per review, for each of: creating, ending and marking. More work continues in the next review. */
export const STEP_MAX = 256;
const STARTING_MAX = 5000;
/** Servers that no host has room for are not created beyond this: they would only take memory. */
const UNPLACED_MAX = 1000;
/** Long enough for hosts to report room that has just been freed, and for a HostPool to open a host again. */
const ROOM_WAIT_MS = 10_000;

export interface SetPlan {
  create: number;
  retire: Map<ServerRecord, Reason>;
  /** Allocated servers that get the allocationOverflow's metadata. */
  mark: ServerRecord[];
  /** Free servers beyond those wanted, and Ready servers short of them. Either may be negative. */
  surplus: number;
  shortfall: number;
  unplaced: number;
  backOff?: BackOff;
  /** A server made since the last failure is Ready, and has yet to last. */
  isOnTrial: boolean;
  reviewAt?: number;
}

const FAILED: Reason = { code: "Replaced", message: "it failed, and its set cleared it away" };
const RESTARTED: Reason = { code: "Restarted", message: "its Fleet was restarted" };
const DRAINED: Reason = { code: "HostDrained", message: "its host is being drained" };

export function* first<Item>(items: Iterable<Item>, count: number): Generator<Item> {
  if (count <= 0) return;
  let taken = 0;
  for (const item of items) {
    yield item;
    if (++taken >= count) return;
  }
}

/** Free servers on draining and emptying hosts. They go on serving until others have taken their place. */
function leavingServers({ spec }: GameServerSetData, set: SetInventory, { hosts }: PoolView): ServerRecord[] {
  const isLeft = (host: string): boolean => ["draining", "emptying"].includes(hosts.availability(host));
  const draining = new Set([...set.onHost].flatMap(([host, { free }]) => (free > 0 && isLeft(host) ? host : [])));
  if (draining.size === 0) return [];
  const ready = readyServers(set, spec).byHost;
  return [
    ...[...set.groups.starting].filter(({ data }) => draining.has(data.host ?? "")),
    ...[...draining].flatMap((host) => ready.get(host)?.keysArray() ?? []),
  ];
}

/** Nobody waits for an emptying host, so until this time it keeps servers whose replacements fail or lack room. */
function patienceOfEmptying({ groups: { unplaced } }: SetInventory, backOff: BackOff | undefined): number {
  if (unplaced.size === 0) return backOff ? Infinity : 0;
  return Math.min(...[...unplaced].map(({ data }) => data.meta.createdAt)) + ROOM_WAIT_MS;
}

/** Free servers, in the order in which they are given up. */
function* freeInOrder(
  data: GameServerSetData,
  set: SetInventory,
  size: SetResize,
  view: PoolView,
): Generator<ServerRecord> {
  yield* staleInOrder(set, size);
  yield* set.all(["unplaced", "starting"]);
  yield* inRemovalOrder(readyServers(set, data.spec), data.spec, view.inventory);
}

function* staleInOrder(set: SetInventory, { restartBefore }: SetResize): Generator<ServerRecord> {
  if (restartBefore === undefined) return;
  yield* staleServers(set, restartBefore, "starting");
  yield* staleServers(set, restartBefore, "ready");
}

function overflowOf({ spec }: GameServerSetData, set: SetInventory, size: SetResize, view: PoolView): ServerRecord[] {
  const allocated = set.groups.allocated.size;
  if (!spec.allocationOverflow || allocated <= size.replicas) return [];
  const unmarked = unmarkedServers(set, spec.allocationOverflow, spec);
  return [...first(inRemovalOrder(unmarked, spec, view.inventory), Math.min(unmarked.size - size.replicas, STEP_MAX))];
}

export function backOffReason({ lastFailure }: GameServerSetData, { rounds, retryAt, since }: BackOff): Reason {
  const waitSeconds = Math.round((retryAt - since) / 1000);
  const cause = lastFailure ? `; the last: ${lastFailure.reason.message}` : "";
  return {
    code: "CrashBackOff",
    message: `servers failed ${rounds} times in a row, so the set waits ${waitSeconds} s between tries${cause}`,
  };
}

export function planSet(
  data: GameServerSetData,
  set: SetInventory,
  size: SetResize,
  view: PoolView & { now: number },
): SetPlan {
  const { unplaced, starting, ready, failed } = set.groups;
  const retire = new Map<ServerRecord, Reason>();
  const retireSome = (servers: Iterable<ServerRecord>, count: number, reason: Reason): number => {
    const goal = retire.size + Math.min(count, STEP_MAX);
    const before = retire.size;
    if (count <= 0) return 0;
    for (const server of servers) {
      if (!retire.has(server)) retire.set(server, reason);
      if (retire.size >= goal) break;
    }
    return retire.size - before;
  };
  retireSome(failed, failed.size, FAILED);

  const leaving = leavingServers(data, set, view);
  const leavingSet = new Set(leaving);
  const staying = function* (servers: Iterable<ServerRecord>): Generator<ServerRecord> {
    for (const server of servers) if (!leavingSet.has(server)) yield server;
  };
  let free = unplaced.size + starting.size + ready.size - leaving.length;
  const scaledDown = { code: "ScaledDown", message: `its set has more servers than it needs: ${size.reason.message}` };
  const surplus = free - size.free;
  free -= retireSome(staying(freeInOrder(data, set, size, view)), surplus, scaledDown);
  free -= retireSome(staying(staleInOrder(set, size)), size.replaceStale ?? 0, RESTARTED);

  const proof = data.backOff && provenAt(data.backOff, set);
  const backOff = proof !== undefined && proof <= view.now ? undefined : data.backOff;
  const isWaiting = backOff !== undefined && view.now < backOff.retryAt;
  const booting = unplaced.size + starting.size;
  const isProbing = backOff !== undefined && backOff.rounds >= PROBING_FROM_ROUND;
  const limits = [
    size.free - free,
    (size.createAtMost ?? Infinity) + (size.isStrict ? 0 : leaving.length),
    isWaiting ? 0 : STEP_MAX,
    (isProbing ? PROBES : STARTING_MAX) - booting,
    UNPLACED_MAX - unplaced.size,
  ];
  const create = Math.max(0, Math.min(...limits));

  // With no replacement on its way (no room, or a strict fleet), waiting would never let the drain finish.
  const leavingReady = leaving.filter((server) => groupOf(server) === "ready").length;
  const isReplacing =
    create > 0 || starting.size > leaving.length - leavingReady || (unplaced.size > 0 && !data.waiting);
  const dispensable = leaving.length - leavingReady + Math.max(0, ready.size - size.free);
  const keptUntil = isReplacing || size.isStrict || leaving.length === 0 ? 0 : patienceOfEmptying(set, backOff);
  const isKept = ({ data: { host = "" } }: ServerRecord): boolean =>
    view.now < keptUntil && view.hosts.availability(host) === "emptying";
  const unreplaced = isReplacing ? [] : leaving.filter((server) => !isKept(server));
  retireSome(leaving, dispensable - retireSome(unreplaced, unreplaced.length, DRAINED), DRAINED);

  const backOffAt = isWaiting ? backOff.retryAt : backOff && proof;
  return {
    create,
    retire,
    mark: overflowOf(data, set, size, view),
    surplus,
    shortfall: size.free - ready.size,
    unplaced: unplaced.size,
    backOff,
    isOnTrial: proof !== undefined,
    reviewAt: unplaced.size > 0 && view.now < keptUntil ? Math.min(keptUntil, backOffAt ?? Infinity) : backOffAt,
  };
}
