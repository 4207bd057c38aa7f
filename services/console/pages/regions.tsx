import type { VNode } from "preact";
import type { RegionsView } from "../../../protocol/console-regions.js";
import { counted } from "../../../protocol/words.js";
import { usePoll, withQuery } from "../data/api.js";
import { useOffset } from "../data/router.js";
import { Card, Empty, Heading, Pager, Pending } from "../parts/basics.js";
import { HostPool } from "../regions/host-pool.js";
import { Region } from "../regions/region.js";

const POOLS_PER_PAGE = 10;

export function RegionsPage(): VNode {
  const path = withQuery("/regions", { offset: useOffset(), limit: POOLS_PER_PAGE });
  const { data, error } = usePoll<RegionsView>(path, { vital: true });
  if (!data) return <Pending error={error} />;
  const { regions, hostsWithoutRegion, pools } = data;
  return (
    <>
      <Heading title="Regions and pools">
        {regions.length > 0 && hostsWithoutRegion > 0 && (
          <a href="/cluster">{counted(hostsWithoutRegion, "host is", "hosts are")} in no region</a>
        )}
      </Heading>
      {regions.length === 0 ? (
        <Card title="Regions">
          <Empty>
            No host has a region. Give one with <code>stadion agent --region NAME</code>.
          </Empty>
        </Card>
      ) : (
        <div class="regions">
          {regions.map((region) => (
            <Region key={region.name} region={region} />
          ))}
        </div>
      )}
      {pools.total === 0 && (
        <Card title="Pools">
          <Empty>There is no HostPool. One adds machines when fleets lack room, and gives back idle ones.</Empty>
        </Card>
      )}
      {pools.rows.map((pool) => (
        <HostPool key={pool.name} pool={pool} />
      ))}
      <Pager page={pools} limit={POOLS_PER_PAGE} />
    </>
  );
}
