import { LOOSE_POOL } from "../../../protocol/addresses.js";
import type { TicketStop } from "../../../protocol/records/index.js";
import {
  FLEET_LABEL,
  GAME_SERVER_SET_LABEL,
  matchesLabels,
  nameError,
  type AllocationSelector,
  type Labels,
  type LabelSelector,
} from "../../../protocol/resources/index.js";

/** What a gateway knows of a set, without looking at its servers. */
export interface SetSummary {
  name: string;
  /** What its servers start with. A game or an allocation may add to one server's. */
  labels: Labels;
  ready: number;
  allocated: number;
}

/** The only values that the selector lets a label have, or undefined if it does not list them. */
function listedValues({ matchLabels, matchExpressions = [] }: LabelSelector, key: string): string[] | undefined {
  const exact = matchLabels?.[key];
  const listed =
    exact === undefined ? matchExpressions.find((each) => each.key === key && each.operator === "In")?.values : [exact];
  return listed?.filter((value) => allows({ matchLabels, matchExpressions }, key, value));
}

/** Whether the selector's requirements on one label hold for this value of it. */
function allows({ matchLabels, matchExpressions }: LabelSelector, key: string, value: string): boolean {
  if ((matchLabels?.[key] ?? value) !== value) return false;
  const onKey = matchExpressions?.filter((each) => each.key === key);
  return !onKey?.length || matchesLabels({ matchExpressions: onKey }, { [key]: value });
}

/** The fleets that a selector names, or undefined if any fleet may do. */
export function namedFleets(selector: LabelSelector): string[] | undefined {
  const listed = listedValues(selector, FLEET_LABEL);
  // The servers of a set without a fleet have the empty value.
  return listed?.includes(LOOSE_POOL) ? undefined : listed?.filter((name) => nameError(name) === undefined);
}

/** The one fleet that all the selectors name. It depends on the request alone, as a request id's scope must. */
export function onlyFleet(selectors: LabelSelector[]): string | undefined {
  let only: string | undefined;
  for (const selector of selectors) {
    const fleets = namedFleets(selector);
    if (fleets === undefined) return undefined;
    only ??= fleets[0];
    if (fleets.some((fleet) => fleet !== only)) return undefined;
  }
  return only;
}

function canMatch(selector: LabelSelector, pool: string, sets: SetSummary[]): boolean {
  if (pool === LOOSE_POOL) return namedFleets(selector) === undefined;
  if (!allows(selector, FLEET_LABEL, pool)) return false;
  return listedValues(selector, GAME_SERVER_SET_LABEL)?.some((name) => sets.some((set) => set.name === name)) ?? true;
}

/** Lower is likelier. It only orders pools: the counts lag, and one server's labels may differ from its set's. */
function rankOf(selector: AllocationSelector, sets: SetSummary[]): number {
  const hasServers = (set: SetSummary): boolean =>
    (selector.gameServerState === "Ready" ? set.ready : set.allocated) > 0;
  const matching = sets.filter((set) => matchesLabels(selector, set.labels));
  if (matching.length > 0) return matching.some(hasServers) ? 0 : 1;
  return sets.some(hasServers) ? 2 : 3;
}

/**
 * The pools to ask, in the selectors' order, from each pool's sets. Neighbouring selectors share a stop where that
 * keeps their order. It gives up, with undefined, past `stopsMax`.
 */
export function planStops(
  selectors: AllocationSelector[],
  pools: Map<string, SetSummary[]>,
  stopsMax: number,
  poolOfServer: (name: string) => string | undefined = () => undefined,
): TicketStop[] | undefined {
  const stops: TicketStop[] = [];
  for (const [position, selector] of selectors.entries()) {
    const { gameServerName } = selector;
    const asked = gameServerName === undefined ? namedFleets(selector) : [poolOfServer(gameServerName) ?? []].flat();
    const ranked = [...new Set(asked ?? pools.keys())]
      .flatMap((pool) => {
        const sets = pools.get(pool);
        return sets && canMatch(selector, pool, sets) ? [{ pool, rank: rankOf(selector, sets) }] : [];
      })
      .sort((left, right) => left.rank - right.rank);
    for (const { pool } of ranked) {
      const last = stops.at(-1);
      if (last?.pool === pool) last.selectors.push(position);
      else if (stops.push({ pool, selectors: [position] }) > stopsMax) return undefined;
    }
  }
  return stops;
}
