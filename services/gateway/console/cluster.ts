import type { RecordOf } from "../../../protocol/records/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { pageOf, textIn, type DataRequest } from "./data-request.js";
import { causesOfCluster, silentHostsOf } from "./troubles.js";
import {
  markOfHost,
  type ClusterView,
  type Handover,
  type HostRow,
  type SupervisorRow,
} from "../../../protocol/console.js";

const HANDOVERS_SHOWN_MAX = 30;
/** Shards that move within this time of one another moved for one reason. */
const ONE_HANDOVER_MS = 5000;

function supervisorsOf({ members, store }: ReadModel): SupervisorRow[] {
  const rows = new Map<string, SupervisorRow>();
  const claimedBy = new Map<number, string>();
  for (const { name, leaving, claimed } of members) {
    rows.set(name, { name, state: leaving ? "Leaving" : "Serving", shards: [] });
    for (const shard of claimed) claimedBy.set(shard, name);
  }
  for (const { name: shard, owner, state } of store.shards.table.rows.valuesArray()) {
    // The journal names a shard's last writer. Heartbeats are used only for a shard that has no batch yet.
    const name = owner ?? claimedBy.get(Number(shard));
    if (name === undefined) continue;
    const row = rows.get(name) ?? { name, state: "Silent", shards: [] };
    rows.set(name, row);
    row.shards.push({ number: Number(shard), state });
  }
  for (const { shards } of rows.values()) shards.sort((left, right) => left.number - right.number);
  return [...rows.values()].sort((left, right) => left.name.localeCompare(right.name, "en", { numeric: true }));
}

function handoversOf({ store }: ReadModel, shard?: string): Handover[] {
  const { history } = store.shards.table;
  const handovers: Handover[] = [];
  for (let position = history.end - 1; position >= history.start; position--) {
    const { before, after } = history.at(position) ?? {};
    if (!before?.owner || !after?.owner || after.since === undefined || before.since === after.since) continue;
    if (shard !== undefined && after.name !== shard) continue;
    const [from, to, at] = [before.owner, after.owner, after.since];
    let handover = handovers.find((each) => each.from === from && each.to === to && each.at - at < ONE_HANDOVER_MS);
    if (!handover) handovers.push((handover = { at, from, to, shards: [] }));
    if (!handover.shards.includes(Number(after.name))) handover.shards.push(Number(after.name));
  }
  for (const { shards } of handovers) shards.sort((left, right) => left - right);
  return handovers.slice(0, HANDOVERS_SHOWN_MAX);
}

/** The moves of one shard, for the timelines of its actors. */
export function readHandovers(request: DataRequest): Handover[] {
  return handoversOf(request.context.model, textIn(request, "shard"));
}

function hostRowOf({ name, state, data }: RecordOf<"Host">): HostRow {
  return { ...data.spec, ...data.status, labels: data.meta.labels ?? {}, name, state };
}

function rankOf({ state, data }: RecordOf<"Host">): number {
  return state !== "Ready" ? 0 : markOfHost(data.spec) ? 1 : 2;
}

/** Hosts that are not Ready come first, and then those that take no new server. */
export async function readCluster(request: DataRequest): Promise<ClusterView> {
  const { model, shardCount } = request.context;
  const hosts = [...model.list("Host")].sort((left, right) => rankOf(left) - rankOf(right));
  return {
    hosts: await pageOf(request, hosts, hostRowOf),
    supervisors: supervisorsOf(model),
    shardCount,
    shardsServing: model.store.shards.table.rows.valuesArray().filter(({ state }) => state === "Serving").length,
    hostsSilent: silentHostsOf(model).size,
    causes: causesOfCluster(request),
    handovers: handoversOf(model),
  };
}
