import { fleetHistory, whyVerbIsRefused } from "../../../actors/fleet/index.js";
import { poolAddress, shardOf } from "../../../protocol/addresses.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { shown } from "../../../protocol/resources/index.js";
import { refusalOf } from "../access.js";
import { ApiError } from "../http/status.js";
import { actorRowOf } from "./actor-row.js";
import { maySee, numberIn, pageOf, textIn, visit, type DataRequest } from "./data-request.js";
import { KEPT_MS } from "./series.js";
import { causesOfCluster, keyOfFleet, silentHostsOf, troublesOf } from "./troubles.js";
import {
  markOfHost,
  RELEASE_REQUESTS,
  type EventLine,
  type FleetRow,
  type FleetView,
  type Overview,
  type SetRow,
  type StateCounts,
} from "../../../protocol/console.js";
import { type ReadModel } from "../read-model/read-model.js";

type FleetRecord = RecordOf<"Fleet">;

const SPARKLINE = { spanMs: 5 * 60_000, count: 30 };
const SAMPLES_MAX = 150;
const EVENTS_SHOWN_MAX = 30;

function fleetRowOf(
  { trends, pulse, context }: DataRequest,
  fleet: FleetRecord,
  { Ready: ready = 0, Allocated: allocated = 0 }: StateCounts,
  { spanMs, count }: { spanMs: number; count: number },
): FleetRow {
  const { namespace, name, state, data } = fleet;
  const { spec, status, meta } = data;
  const gaps = pulse.gapsOf(shardOf(poolAddress(namespace, name), context.shardCount));
  const samples = trends.find(namespace, name)?.series.samples(Date.now(), spanMs, count, gaps) ?? [];
  const [strategy, replicas] = [spec.strategy.type, spec.replicas];
  return { namespace, name, state, strategy, replicas, createdAt: meta.createdAt, status, ready, allocated, samples };
}

interface ServerCounts {
  all: StateCounts;
  byFleet: Map<string, StateCounts>;
  /** By fleet, in any state. */
  onSilentHosts: Map<string, number>;
  readyOnSilentHosts: number;
}

/** Servers are counted themselves, since a Fleet's status leaves out its canary and its preview. */
async function countServers(request: DataRequest): Promise<ServerCounts> {
  const [all, byFleet] = [{} as StateCounts, new Map<string, StateCounts>()];
  const silent = silentHostsOf(request.context.model);
  const onSilentHosts = new Map<string, number>();
  let readyOnSilentHosts = 0;
  await visit(request.context.model.list("GameServer"), ({ namespace, pool, state, data }) => {
    if (!maySee(request, namespace)) return;
    const key = keyOfFleet(namespace, pool);
    const counts = byFleet.get(key) ?? {};
    byFleet.set(key, counts);
    counts[state] = (counts[state] ?? 0) + 1;
    all[state] = (all[state] ?? 0) + 1;
    if (!silent.has(data.host)) return;
    onSilentHosts.set(key, (onSilentHosts.get(key) ?? 0) + 1);
    if (state === "Ready") readyOnSilentHosts++;
  });
  return { all, byFleet, onSilentHosts, readyOnSilentHosts };
}

/** Fleets that need an operator's attention come first. */
export async function readOverview(request: DataRequest): Promise<Overview> {
  const { model } = request.context;
  const { all, byFleet, onSilentHosts, readyOnSilentHosts } = await countServers(request);
  const fleets = [...model.list("Fleet")].filter(({ namespace }) => maySee(request, namespace));
  const hosts = [...model.list("Host")];
  const troubles = troublesOf(model, onSilentHosts);
  const isTroubled = ({ namespace, name, data }: FleetRecord): boolean =>
    ["Degraded", "Paused"].includes(data.status.phase ?? "") || troubles.has(keyOfFleet(namespace, name));
  const troubled = fleets.filter(isTroubled);
  const ordered = [...troubled, ...fleets.filter((fleet) => !isTroubled(fleet))];
  return {
    fleets: await pageOf(request, ordered, (fleet) => {
      const key = keyOfFleet(fleet.namespace, fleet.name);
      return { ...fleetRowOf(request, fleet, byFleet.get(key) ?? {}, SPARKLINE), trouble: troubles.get(key) };
    }),
    causes: causesOfCluster(request),
    totals: {
      fleets: fleets.length,
      troubled: troubled.length,
      ready: all["Ready"] ?? 0,
      readyOnSilentHosts,
      allocated: all["Allocated"] ?? 0,
      hosts: hosts.length,
      hostsReady: hosts.filter(({ state, data }) => state === "Ready" && !markOfHost(data.spec)).length,
    },
  };
}

async function census(
  model: ReadModel,
  fleet: FleetRecord,
): Promise<Pick<FleetView, "counts" | "sets"> & { onSilentHosts: number }> {
  const sets = new Map<string | undefined, SetRow>();
  for (const set of model.list("GameServerSet", fleet.namespace)) {
    if (set.pool !== fleet.name) continue;
    const { name, state, note } = actorRowOf(set);
    const { revision, role } = set.data.routing ?? {};
    sets.set(name, { name, state, note, revision, role, counts: {} });
  }
  const counts: StateCounts = {};
  const silent = silentHostsOf(model);
  let onSilentHosts = 0;
  await visit(model.list("GameServer", fleet.namespace), ({ pool, state, data }) => {
    if (pool !== fleet.name) return;
    counts[state] = (counts[state] ?? 0) + 1;
    const inSet = sets.get(data.set)?.counts;
    if (inSet) inSet[state] = (inSet[state] ?? 0) + 1;
    if (silent.has(data.host)) onSilentHosts++;
  });
  const newestFirst = [...sets.values()].sort((left, right) => (right.revision ?? 0) - (left.revision ?? 0));
  return { counts, sets: newestFirst, onSilentHosts };
}

function undoChoicesOf({ data: { revisions, status } }: FleetRecord): number[] {
  return revisions.flatMap(({ number, template }) => (template && number !== status.currentRevision ? number : []));
}

function refusalsOf({ identity }: DataRequest, fleet: FleetRecord): FleetView["refusals"] {
  const whyNot = (request: (typeof RELEASE_REQUESTS)[keyof typeof RELEASE_REQUESTS]): string | undefined => {
    const forbidden = refusalOf(identity, "create", "Fleet", fleet.namespace);
    if (forbidden) return forbidden;
    if (fleet.data.meta.deletedAt !== undefined) return "the fleet is being deleted";
    // The API takes a second abort, so that a script may repeat one. A button would promise a change.
    if (request.verb === "abort" && fleet.data.status.abort) return "the release is already aborted";
    const toRevision = request.verb === "undo" ? undoChoicesOf(fleet)[0] : undefined;
    return whyVerbIsRefused(fleet, { type: "fleet.verb", writeId: "", ...request, toRevision });
  };
  return Object.fromEntries(Object.entries(RELEASE_REQUESTS).map(([action, request]) => [action, whyNot(request)]));
}

function eventsOf({ context: { model } }: DataRequest, fleet: FleetRecord, sets: SetRow[]): EventLine[] {
  const { namespace } = fleet;
  const ofSets = sets.map(({ name }) => ({ kind: "GameServerSet", namespace, name }) as const);
  return [fleet, poolAddress(namespace, fleet.name), ...ofSets]
    .flatMap((address) => model.eventsAbout(address))
    .filter(({ event }) => event.at >= fleet.data.meta.createdAt)
    .map(({ event: { at, warning, reason, message }, count }) => ({ at, warning, reason, message, count }))
    .reverse()
    .sort((left, right) => right.at - left.at)
    .slice(0, EVENTS_SHOWN_MAX);
}

export async function readFleet(request: DataRequest): Promise<FleetView> {
  const { context, identity, trends } = request;
  const [namespace, name] = [textIn(request, "namespace"), textIn(request, "name")];
  context.authorize(identity, "get", "Fleet", namespace);
  const fleet = context.model.get("Fleet", namespace, name);
  if (!fleet)
    throw new ApiError(404, "NotFound", `there is no fleet ${shown(name)} in the namespace ${shown(namespace)}`);
  const spanMs = 1000 * numberIn(request, "seconds", 300, KEPT_MS / 1000);
  const { counts, sets, onSilentHosts } = await census(context.model, fleet);
  const key = keyOfFleet(namespace, name);
  const { strategy } = fleet.data.spec;
  const autoscalers = [...context.model.list("FleetAutoscaler", namespace)];
  return {
    ...fleetRowOf(request, fleet, counts, { spanMs, count: SAMPLES_MAX }),
    trouble: troublesOf(context.model, new Map([[key, onSilentHosts]]), namespace).get(key),
    counts,
    sets,
    revisions: fleetHistory(fleet),
    undoChoices: undoChoicesOf(fleet),
    steps: strategy.canary?.steps,
    paused: fleet.data.spec.paused,
    refusals: refusalsOf(request, fleet),
    autoscalers: autoscalers.filter(({ data }) => data.spec.fleetName === name).map((each) => each.name),
    ended: [...(trends.find(namespace, name)?.ended ?? [])].reverse(),
    events: eventsOf(request, fleet, sets),
  };
}
