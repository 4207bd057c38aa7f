import { fleetHistory, whyVerbIsRefused } from "../../../actors/fleet/index.js";
import { poolAddress } from "../../../protocol/addresses.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { shown } from "../../../protocol/resources/index.js";
import { refusalOf } from "../access.js";
import { ApiError } from "../http/status.js";
import { actorRowOf } from "./actor-row.js";
import { maySee, numberIn, pageOf, textIn, visit, type DataRequest } from "./data-request.js";
import { KEPT_MS } from "./series.js";
import {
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

const SPARKLINE = { spanMs: 5 * 60_000, samples: 30 };
const SAMPLES_MAX = 150;
const EVENTS_SHOWN_MAX = 30;

function fleetRowOf({ trends }: DataRequest, fleet: FleetRecord, spanMs: number, sampleCount: number): FleetRow {
  const { namespace, name, state, data } = fleet;
  const { spec, status, meta } = data;
  const samples = trends.find(namespace, name)?.series.samples(Date.now(), spanMs, sampleCount) ?? [];
  const [strategy, replicas] = [spec.strategy.type, spec.replicas];
  return { namespace, name, state, strategy, replicas, createdAt: meta.createdAt, status, samples };
}

/** By namespace and fleet. */
function stuckSetsOf({ context: { model } }: DataRequest): Map<string, string> {
  const stuck = [...model.list("GameServerSet")].filter(
    ({ state }) => state === "WaitingForRoom" || state === "BackingOff",
  );
  return new Map(stuck.map((set) => [`${set.namespace}/${set.pool}`, actorRowOf(set).note ?? set.state]));
}

/** Fleets that need an operator's attention come first. */
export async function readOverview(request: DataRequest): Promise<Overview> {
  const { model } = request.context;
  const fleets = [...model.list("Fleet")].filter(({ namespace }) => maySee(request, namespace));
  const hosts = [...model.list("Host")];
  const stuckSets = stuckSetsOf(request);
  const troubleOf = ({ namespace, name }: FleetRecord): string | undefined => stuckSets.get(`${namespace}/${name}`);
  const isTroubled = (fleet: FleetRecord): boolean =>
    ["Degraded", "Paused"].includes(fleet.data.status.phase ?? "") || troubleOf(fleet) !== undefined;
  const troubled = fleets.filter(isTroubled);
  const ordered = [...troubled, ...fleets.filter((fleet) => !isTroubled(fleet))];
  return {
    fleets: await pageOf(request, ordered, (fleet) => ({
      ...fleetRowOf(request, fleet, SPARKLINE.spanMs, SPARKLINE.samples),
      trouble: troubleOf(fleet),
    })),
    totals: {
      fleets: fleets.length,
      troubled: troubled.length,
      ready: fleets.reduce((sum, { data }) => sum + data.status.readyReplicas, 0),
      allocated: fleets.reduce((sum, { data }) => sum + data.status.allocatedReplicas, 0),
      hosts: hosts.length,
      hostsReady: hosts.filter(({ state }) => state === "Ready").length,
    },
  };
}

async function census(model: ReadModel, fleet: FleetRecord): Promise<Pick<FleetView, "counts" | "sets">> {
  const sets = new Map<string | undefined, SetRow>();
  for (const set of model.list("GameServerSet", fleet.namespace)) {
    if (set.pool !== fleet.name) continue;
    const { name, state, note } = actorRowOf(set);
    const { revision, role } = set.data.routing ?? {};
    sets.set(name, { name, state, note, revision, role, counts: {} });
  }
  const counts: StateCounts = {};
  await visit(model.list("GameServer", fleet.namespace), ({ pool, state, data }) => {
    if (pool !== fleet.name) return;
    counts[state] = (counts[state] ?? 0) + 1;
    const inSet = sets.get(data.set)?.counts;
    if (inSet) inSet[state] = (inSet[state] ?? 0) + 1;
  });
  return { counts, sets: [...sets.values()].sort((left, right) => (right.revision ?? 0) - (left.revision ?? 0)) };
}

function refusalsOf({ identity }: DataRequest, fleet: FleetRecord): FleetView["refusals"] {
  const whyNot = (request: (typeof RELEASE_REQUESTS)[keyof typeof RELEASE_REQUESTS]): string | undefined => {
    const forbidden = refusalOf(identity, "create", "Fleet", fleet.namespace);
    if (forbidden) return forbidden;
    if (fleet.data.meta.deletedAt !== undefined) return "the fleet is being deleted";
    return whyVerbIsRefused(fleet, { type: "fleet.verb", writeId: "", ...request });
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
  const { counts, sets } = await census(context.model, fleet);
  const { strategy } = fleet.data.spec;
  const autoscalers = [...context.model.list("FleetAutoscaler", namespace)];
  return {
    ...fleetRowOf(request, fleet, spanMs, SAMPLES_MAX),
    counts,
    sets,
    revisions: fleetHistory(fleet),
    steps: strategy.canary?.steps,
    paused: fleet.data.spec.paused,
    refusals: refusalsOf(request, fleet),
    autoscalers: autoscalers.filter(({ data }) => data.spec.fleetName === name).map((each) => each.name),
    ended: [...(trends.find(namespace, name)?.ended ?? [])].reverse(),
    events: eventsOf(request, fleet, sets),
  };
}
