/** Which servers of a set an allocation's selector matches. */
import {
  getOwn,
  matchesLabels,
  ROLE_LABEL,
  type AllocationSelector,
  type AllocationSpec,
  type Priority,
} from "../../protocol/resources/index.js";
import { isClosed, labelsFromSet, labelsOf } from "../../protocol/views/game-server.js";
import { groupOf, type ServerRecord } from "../game-server/states.js";
import { Selection } from "./inventory/selection.js";
import type { SelectionQuery, SetInventory } from "./inventory/set-inventory.js";

/** As in Agones, a maximum of 0 is no limit. */
function isWithin(value: number, least = 0, most = 0): boolean {
  return value >= least && (most === 0 || value <= most);
}

function occupancyTest({ counters = {}, lists = {}, players }: AllocationSelector): (server: ServerRecord) => boolean {
  const [wantedCounters, wantedLists] = [Object.entries(counters), Object.entries(lists)];
  return ({ data }) => {
    for (const [name, wanted] of wantedCounters) {
      const counter = getOwn(data.counters, name);
      if (!counter || !isWithin(counter.count, wanted.minCount, wanted.maxCount)) return false;
      if (!isWithin(counter.capacity - counter.count, wanted.minAvailable, wanted.maxAvailable)) return false;
    }
    for (const [name, wanted] of wantedLists) {
      const list = getOwn(data.lists, name);
      if (!list || !isWithin(list.capacity - list.values.length, wanted.minAvailable, wanted.maxAvailable))
        return false;
      if (wanted.containsValue && !list.values.includes(wanted.containsValue)) return false;
    }
    if (!players || !data.players) return true;
    return isWithin(data.players.capacity - data.players.count, players.minAvailable, players.maxAvailable);
  };
}

/** Whether a server's being full would keep it from matching. A closed match counts as full. */
export function asksForRoom(
  { data }: ServerRecord,
  { counters = {}, lists = {}, players }: AllocationSelector,
): boolean {
  const wantsRoom = (wanted?: { minAvailable?: number }): boolean => (wanted?.minAvailable ?? 0) > 0;
  const inCounter = Object.entries(counters).some(
    ([name, wanted]) => wantsRoom(wanted) || !isWithin(getOwn(data.counters, name)?.capacity ?? 0, 0, wanted.maxCount),
  );
  return inCounter || Object.values(lists).some(wantsRoom) || wantsRoom(players);
}

export function groupAskedFor(selector: AllocationSelector): "ready" | "allocated" {
  return selector.gameServerState === "Allocated" ? "allocated" : "ready";
}

/** A selector for one match's id or one player would cost a pass over the set each time; a posting list spares that. */
function likelyServers(set: SetInventory, selector: AllocationSelector): Iterable<ServerRecord> {
  if (selector.gameServerName !== undefined) return set.named(selector.gameServerName);
  const inherited = set.record && labelsFromSet(set.record);
  for (const [key, value] of Object.entries(selector.matchLabels ?? {})) {
    if (getOwn(inherited, key) === value) continue;
    const terms = (server: ServerRecord): string[] => {
      const own = server.data.meta.labels && getOwn(labelsOf(server, set.record), key);
      return own === undefined ? [] : [own];
    };
    return set.find(`label ${key}`, terms, value);
  }
  for (const [name, { containsValue }] of Object.entries(selector.lists ?? {})) {
    if (containsValue)
      return set.find(`list ${name}`, ({ data }) => getOwn(data.lists, name)?.values ?? [], containsValue);
  }
  for (const [name, { minCount = 0, maxCount = 0 }] of Object.entries(selector.counters ?? {})) {
    if (minCount > 0 || maxCount > 0) return set.withCount(name, minCount, maxCount || Infinity);
  }
  return set.groups[groupAskedFor(selector)];
}

const NONE = new Selection(() => false);

interface MatchOptions {
  priorities?: Priority[];
  /** A closed match is judged by the room that it really has. */
  evenIfClosed?: boolean;
}

export function selectMatching(set: SetInventory, selector: AllocationSelector, options?: MatchOptions): Selection {
  const found = queryOf(set, selector, options);
  return found instanceof Selection ? found : set.select(found);
}

/** An index of the servers that match, or the first of them on each host. */
export function findMatching(
  set: SetInventory,
  selector: AllocationSelector,
  options?: MatchOptions,
): Selection | ServerRecord[] {
  const found = queryOf(set, selector, options);
  return found instanceof Selection ? found : set.selectionOrHeads(found);
}

/** The selection itself, where the set always keeps it. */
function queryOf(
  set: SetInventory,
  selector: AllocationSelector,
  { priorities, evenIfClosed = false }: MatchOptions = {},
): Selection | SelectionQuery {
  const group = groupAskedFor(selector);
  const { gameServerName, counters, lists, players } = selector;
  const skipsClosed = group === "allocated" && !evenIfClosed;
  const testsLabels = selector.matchLabels !== undefined || selector.matchExpressions !== undefined;
  if (group === "ready" && !priorities?.length && !gameServerName && !counters && !lists && !players) {
    if (!testsLabels) return set.anyReady;
    // They all carry their set's labels and no others, so either all match or none does.
    if (set.record && set.readyWithOwnLabels === 0)
      return matchesLabels(selector, labelsFromSet(set.record)) ? set.anyReady : NONE;
  }
  const matchesOccupancy = occupancyTest(selector);
  return {
    key:
      JSON.stringify(selector) +
      (priorities?.length ? JSON.stringify(priorities) : "") +
      (evenIfClosed ? "closed" : ""),
    priorities,
    source: () => likelyServers(set, selector),
    passes: (server) =>
      groupOf(server) === group &&
      (gameServerName ?? server.name) === server.name &&
      (!testsLabels || matchesLabels(selector, labelsOf(server, set.record))) &&
      matchesOccupancy(server) &&
      !(skipsClosed && isClosed(server, set.record) && asksForRoom(server, selector)),
  };
}

/** The one value that a selector requires of a label, if it does. */
export function requiredValue(selector: AllocationSelector, label: string): string | undefined {
  const pinned = selector.matchExpressions?.find(
    ({ key, operator, values }) => key === label && operator === "In" && values?.length === 1,
  );
  return selector.matchLabels?.[label] ?? pinned?.values?.[0];
}

export function isPreviewAllocation({ selectors }: AllocationSpec): boolean {
  return selectors.some((selector) => requiredValue(selector, ROLE_LABEL) === "preview");
}
