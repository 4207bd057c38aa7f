import { LOOSE_POOL } from "../../../protocol/addresses.js";
import { newHistogram, observe, type Histogram } from "../../../protocol/histogram.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { GAME_SERVER_STATES } from "../../../protocol/resources/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { fleetLabels } from "./catalogue.js";
import type { Exposition, MetricLabels } from "./exposition.js";

type Server = RecordOf<"GameServer">;

interface StateCount {
  present: number;
  entered: number;
  /** Absent until a server has left the state: most of a fleet's states never need one. */
  seconds?: Histogram;
}

interface PoolCounts {
  labels: MetricLabels;
  states: Map<string, StateCount>;
}

const STATE_SECONDS_BOUNDS = [0, ...Array.from({ length: 15 }, (_, power) => 2 ** power)];
/** Each such server has its own series, and too many series overload Prometheus. */
const SERVERS_WITH_PLAYERS_MAX = 10_000;

/** Counts servers as the journal is read, so that a scrape costs the same whatever their number. */
export function countServers(model: ReadModel): (scrape: Exposition) => void {
  const namespaces = new Map<string, Map<string, PoolCounts>>();
  const withPlayers = new Set<Server>();

  function poolCountsOf(namespace: string, pool: string): PoolCounts {
    let pools = namespaces.get(namespace);
    if (!pools) namespaces.set(namespace, (pools = new Map<string, PoolCounts>()));
    let serverCounts = pools.get(pool);
    if (!serverCounts) {
      // Every state starts at 0, or `rate` would miss the first server to enter it.
      const states = new Map(GAME_SERVER_STATES.map((each) => [each, { present: 0, entered: 0 }]));
      pools.set(pool, (serverCounts = { labels: fleetLabels(namespace, pool), states }));
    }
    return serverCounts;
  }

  function countsOf({ namespace, pool = "", state }: Server): StateCount {
    const serverCounts = poolCountsOf(namespace, pool);
    // A newer release may know more states.
    let inState = serverCounts.states.get(state);
    if (!inState) serverCounts.states.set(state, (inState = { present: 0, entered: 0 }));
    return inState;
  }

  function serverChanged(before: Server | undefined, after: Server | undefined): void {
    if (before?.data.players) withPlayers.delete(before);
    if (after?.data.players && withPlayers.size < SERVERS_WITH_PLAYERS_MAX) withPlayers.add(after);
    if (before?.state === after?.state && before?.pool === after?.pool) return;
    if (before) {
      const left = countsOf(before);
      left.present--;
      if (after)
        observe((left.seconds ??= newHistogram(STATE_SECONDS_BOUNDS)), (after.data.since - before.data.since) / 1000);
    }
    if (after) {
      const entered = countsOf(after);
      entered.present++;
      entered.entered++;
    } else if (before?.pool && !model.get("Fleet", before.namespace, before.pool)) {
      // A fleet and its servers are in different shards, so either may be the last to go.
      forgetIfEmpty(before.namespace, before.pool);
    }
  }

  function forgetIfEmpty(namespace: string, pool: string): void {
    const pools = namespaces.get(namespace);
    if ([...(pools?.get(pool)?.states.values() ?? [])].every(({ present }) => present === 0)) pools?.delete(pool);
    if (pools?.size === 0) namespaces.delete(namespace);
  }

  function recount(): void {
    namespaces.clear();
    withPlayers.clear();
    for (const server of model.list("GameServer")) {
      countsOf(server).present++;
      if (server.data.players && withPlayers.size < SERVERS_WITH_PLAYERS_MAX) withPlayers.add(server);
    }
  }

  if (model.isReady()) recount();
  model.subscribe({
    changed(kind, before, after) {
      if (kind === "GameServer") serverChanged(before as Server | undefined, after as Server | undefined);
      else if (before && !after && (kind === "Fleet" || kind === "Pool")) forgetIfEmpty(before.namespace, before.name);
    },
    reset: recount,
  });

  return (scrape) => {
    for (const { namespace, name } of model.list("Fleet")) poolCountsOf(namespace, name);
    // A fleet's total is in its status.
    for (const loose of [...namespaces.values()].flatMap((pools) => pools.get(LOOSE_POOL) ?? []))
      scrape.add("agones_gameservers_allocations_total", loose.labels, loose.states.get("Allocated")?.entered ?? 0);
    for (const { labels, states } of [...namespaces.values()].flatMap((pools) => [...pools.values()])) {
      for (const [type, { present, entered, seconds }] of states) {
        scrape.add("agones_gameservers_count", { ...labels, type }, present);
        scrape.add("agones_gameservers_total", { ...labels, type }, entered);
        if (seconds) scrape.addHistogram("agones_gameserver_state_duration", { ...labels, type }, seconds);
      }
    }
    for (const { namespace, pool, name, data } of withPlayers) {
      const { count = 0, capacity = 0 } = data.players ?? {};
      const labels = { ...fleetLabels(namespace, pool), name };
      scrape.add("agones_gameserver_player_connected_total", labels, count);
      scrape.add("agones_gameserver_player_capacity_total", labels, capacity - count);
    }
  };
}
