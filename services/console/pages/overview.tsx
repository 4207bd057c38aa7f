import type { VNode } from "preact";
import type { FleetRow, Overview } from "../../../protocol/console.js";
import { fleetPage } from "../data/addresses.js";
import { usePoll, withQuery } from "../data/api.js";
import { ageOf, formatNumber, inWords } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { useOffset, useQuery } from "../data/router.js";
import { Card, Empty, Heading, Name, Pager, Pending, Search, Stat, Table } from "../parts/basics.js";
import { FleetHealth } from "../parts/fleet-health.js";
import { Sparkline } from "../parts/plot.js";
import { Causes } from "../parts/why.js";

const FLEETS_PER_PAGE = 25;

function Row({ fleet }: { fleet: FleetRow }): VNode {
  const { namespace, name, strategy, replicas, createdAt, status, ready, allocated, samples, trouble } = fleet;
  const message = trouble?.message ?? inWords(status.message);
  return (
    <tr>
      <td class="lead">
        <a href={fleetPage(namespace, name)}>
          <Name text={name} />
        </a>
        <small>{namespace}</small>
      </td>
      <td>
        <FleetHealth fleet={fleet} />
      </td>
      <td class="wide" title={message}>
        {strategy}, revision {status.currentRevision ?? 1}
        <small class={trouble && "problem"}>{message}</small>
      </td>
      <td class="number" data-label="Wanted">
        {formatNumber(replicas)}
      </td>
      <td class="number" data-label="Ready">
        {formatNumber(ready)}
      </td>
      <td class="number" data-label="Allocated">
        {formatNumber(allocated)}
      </td>
      <td class="extra">
        <Sparkline samples={samples} />
      </td>
      <td class="number muted extra">{ageOf(createdAt)}</td>
    </tr>
  );
}

export function OverviewPage(): VNode {
  const query = { q: useQuery("q"), offset: useOffset(), limit: FLEETS_PER_PAGE };
  const { data, error } = usePoll<Overview>(withQuery("/overview", query), { vital: true });
  const { isLive, cause } = liveness.use();
  if (!data) return <Pending error={error} />;
  const { fleets, totals, causes } = data;
  const lastSeen = cause ? ", as last seen" : "";
  return (
    <>
      <Heading title="Fleets" />
      <Causes causes={causes} />
      <dl class="stats">
        {totals.readyOnSilentHosts > 0 ? (
          <Stat
            label={`Ready servers on hosts that report${lastSeen}`}
            value={totals.ready - totals.readyOnSilentHosts}
            of={totals.ready}
            tone="warn"
          />
        ) : (
          <Stat label={`Ready servers${lastSeen}`} value={totals.ready} tone="good" />
        )}
        <Stat label={`Allocated servers${lastSeen}`} value={totals.allocated} tone="busy" />
        <Stat
          label="Fleets that need attention"
          value={isLive ? totals.troubled : undefined}
          of={totals.fleets}
          tone={totals.troubled > 0 ? "warn" : "quiet"}
        />
        <Stat
          label="Hosts ready"
          value={isLive ? totals.hostsReady : undefined}
          of={totals.hosts}
          tone={totals.hostsReady < totals.hosts ? "warn" : "good"}
        />
      </dl>
      <Card title="All fleets" tools={<Search label="Find a fleet" />} class="records">
        {fleets.total === 0 ? (
          <Empty>
            {totals.fleets > 0 ? (
              "No fleet has that name."
            ) : (
              <>
                There are no fleets yet. Make one with <code>stadion apply -f fleet.yaml</code>.
              </>
            )}
          </Empty>
        ) : (
          <Table columns={["Fleet", "Phase", "Release", "#Wanted", "#Ready", "#Allocated", "Last 5 minutes", "#Age"]}>
            {fleets.rows.map((fleet) => (
              <Row key={`${fleet.namespace}/${fleet.name}`} fleet={fleet} />
            ))}
          </Table>
        )}
        <Pager page={fleets} limit={FLEETS_PER_PAGE} />
      </Card>
    </>
  );
}
