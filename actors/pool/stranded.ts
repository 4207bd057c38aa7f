import type { Reason } from "../../protocol/records/index.js";
import { templateSpecOf } from "../../protocol/views/game-server.js";
import type { HostOffer, HostsView } from "../env.js";
import type { ServerRecord } from "../game-server/states.js";
import type { PoolInventory } from "./inventory/pool-inventory.js";
import { planPlacement } from "./placement.js";

export interface SilentHosts extends Pick<HostsView, "availability"> {
  /** Those whose silence is not in doubt. */
  silent: ReadonlySet<string>;
  /** The hosts that could take a replacement. */
  offers(): HostOffer[];
}

export function strandedReason({ data }: ServerRecord): Reason {
  return { code: "HostSilent", message: `its host ${data.host} went silent, and no other host had a Ready server` };
}

/**
 * The free servers on silent hosts that a pool gives up without waiting for those hosts, because it has nothing else to
 * give. Only as many go as other hosts have room for: the rest are of more use if their host returns.
 */
export function strandedServers(inventory: PoolInventory, hosts: SilentHosts): ServerRecord[] {
  const open = [...inventory.sets.values()].filter(
    ({ record }) => record && (record.data.routing?.ready ?? "ordinary") === "ordinary",
  );
  const isAffected = open.some(({ onHost }) => [...hosts.silent].some((host) => onHost.get(host)?.free));
  const canGive = (): boolean =>
    open.some(({ anyReady }) => [...anyReady.byHost.keys()].some((host) => hosts.availability(host) !== "silent"));
  if (!isAffected || canGive()) return [];
  const offers = hosts.offers();
  return open.flatMap((set) => {
    if (!set.record) return [];
    const stranded = [...set.all(["starting", "ready"])].filter(({ data }) => hosts.silent.has(data.host ?? ""));
    const placement = planPlacement({
      spec: templateSpecOf(set.record.data.spec),
      count: stranded.length,
      offers,
      siblingsOn: (host) => set.onHost.get(host)?.all ?? 0,
      avoided: inventory.avoided.of(set.record.name),
    });
    return stranded.slice(0, placement.hosts.length);
  });
}
