import { markOfHost } from "../../../protocol/console.js";
import type { HostPoolRow, MachineRow, RegionsView } from "../../../protocol/console-regions.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { getOwn, REGION_LABEL } from "../../../protocol/resources/index.js";
import type { GatewayContext } from "../context.js";
import { explainFromModel } from "../why/serve-why.js";
import { pageOf, type DataRequest } from "./data-request.js";

type Pool = RecordOf<"HostPool">;

const MACHINES_SHOWN_MAX = 50;

const regionOf = ({ data }: Pool): string | undefined => getOwn(data.spec.host.labels ?? {}, REGION_LABEL);
const isSimplyRunning = ({ stage, host }: MachineRow): boolean =>
  stage === "Running" && host?.state === "Ready" && !host.mark;

function machinesOf({ model }: GatewayContext, pool: Pool): MachineRow[] {
  return pool.data.machines.map(({ name, stage, since, message }) => {
    const record = model.get("Host", "", name);
    const { servers = 0, heldServers = 0 } = record?.data.status ?? {};
    const host = record && { state: record.state, mark: markOfHost(record.data.spec), servers, heldServers };
    return { name, stage, since, message, host };
  });
}

function poolRowOf(context: GatewayContext, pool: Pool): HostPoolRow {
  const { name, state, data } = pool;
  const [{ minHosts, maxHosts, provider }, { desiredHosts, readyHosts }] = [data.spec, data.status];
  const machines = machinesOf(context, pool).sort((left, right) => +isSimplyRunning(left) - +isSimplyRunning(right));
  const stages: HostPoolRow["stages"] = {};
  for (const { stage } of machines) stages[stage] = (stages[stage] ?? 0) + 1;
  return {
    name,
    state,
    provider: Object.keys(provider).join(),
    region: regionOf(pool),
    ...{ minHosts, maxHosts, desiredHosts, readyHosts },
    causes: explainFromModel(context, { kind: "HostPool", namespace: "", name })?.causes ?? [],
    stages,
    machines: machines.slice(0, MACHINES_SHOWN_MAX),
  };
}

/** Regions and pools belong to no namespace, so everybody who may sign in sees them. */
export async function readRegions(request: DataRequest): Promise<RegionsView> {
  const { context } = request;
  const pools = [...context.model.list("HostPool")];
  const regions = context.model.store.regions.table.rows.valuesArray().map(({ name, status }) => ({
    name,
    ...status,
    pools: pools.filter((pool) => regionOf(pool) === name).map((pool) => pool.name),
  }));
  const hostsInRegions = regions.reduce((sum, { hosts }) => sum + hosts, 0);
  return {
    regions,
    hostsWithoutRegion: [...context.model.list("Host")].length - hostsInRegions,
    pools: await pageOf(request, pools, (pool) => poolRowOf(context, pool)),
  };
}
