import type { VNode } from "preact";
import { counted } from "../../../protocol/words.js";
import {
  markOfHost,
  type ClusterView,
  type Handover,
  type HostRow,
  type SupervisorRow,
} from "../../../protocol/console.js";
import { actorPage } from "../data/addresses.js";
import { usePoll, withQuery } from "../data/api.js";
import { formatBytes, formatCores, formatNumber, formatTime, toneOf } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { useOffset, useQuery } from "../data/router.js";
import { ActorLink, Badge, Bar, Card, Empty, Heading, Health, Pager, Pending, Search, Table } from "../parts/basics.js";
import { Causes } from "../parts/why.js";

const HOSTS_PER_PAGE = 25;
const RESOURCES = {
  ports: { label: "Ports", format: formatNumber },
  cpuMillis: { label: "CPU cores", format: formatCores },
  memoryBytes: { label: "Memory", format: formatBytes },
};

function Supervisor({ supervisor: { name, state, shards } }: { supervisor: SupervisorRow }): VNode {
  return (
    <li data-supervisor={name}>
      <div>
        <b>{name}</b> {state === "Silent" ? <Badge state={state} /> : <Health state={state} />}{" "}
        <span class="muted">{counted(shards.length, "shard")}</span>
      </div>
      <div class="shards">
        {shards.map(({ number, state }) => (
          <a
            key={number}
            class={`tone-${toneOf(state)}`}
            href={actorPage({ kind: "Shard", namespace: "", name: String(number) })}
            title={state}
            aria-label={`Shard ${number}, ${state}`}
          >
            {number}
          </a>
        ))}
      </div>
    </li>
  );
}

function Handovers({ handovers }: { handovers: Handover[] }): VNode {
  return (
    <Card title="Failovers and hand-overs" class="events">
      {handovers.length === 0 && <Empty>No shard has moved since this gateway started.</Empty>}
      <ol aria-live="polite">
        {handovers.map(({ at, from, to, shards }) => (
          <li key={`${from} ${to} ${shards[0]} ${at}`}>
            <time>{formatTime(at)}</time>
            <span>
              <b>{to}</b> took {counted(shards.length, "shard")}{" "}
              {from === to ? (
                "again"
              ) : (
                <>
                  from <b>{from}</b>
                </>
              )}
              <small>{shards.join(", ")}</small>
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Usage({ host: { capacity, free }, of }: { host: HostRow; of: keyof typeof RESOURCES }): VNode {
  const [total, { label, format }] = [capacity[of], RESOURCES[of]];
  if (!total)
    return (
      <td class="usage muted" data-label={label}>
        no limit
      </td>
    );
  const used = total - (free[of] ?? 0);
  return (
    <td class="usage" data-label={label}>
      <Bar parts={[["claimed", used]]} total={total} />
      <small>
        {format(used)} of {format(total)}
      </small>
    </td>
  );
}

/** Every host has these, so its own labels go first. */
const isStandard = (label: string): boolean => label.includes("kubernetes.io/");

function Host({ host }: { host: HostRow }): VNode {
  const labels = Object.entries(host.labels)
    .sort(([left], [right]) => +isStandard(left) - +isStandard(right))
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");
  const mark = markOfHost(host);
  return (
    <tr>
      <td class="lead">
        <ActorLink actor={{ kind: "Host", namespace: "", name: host.name }} />
        <small>
          {host.address} · {host.runtime}
        </small>
      </td>
      <td>
        <Health state={host.state} /> {mark && <Badge state={mark} />}
      </td>
      <td class="number" data-label="Servers">
        {formatNumber(host.servers)}
      </td>
      <td class="number" data-label="Held">
        {formatNumber(host.heldServers)}
      </td>
      <Usage host={host} of="ports" />
      <Usage host={host} of="cpuMillis" />
      <Usage host={host} of="memoryBytes" />
      <td class="wide muted" title={[host.message, labels].filter(Boolean).join("\n")}>
        {host.message && <small class="problem">{host.message}</small>}
        <small>{labels}</small>
      </td>
    </tr>
  );
}

export function ClusterPage(): VNode {
  const query = { q: useQuery("q"), offset: useOffset(), limit: HOSTS_PER_PAGE };
  const { data, error } = usePoll<ClusterView>(withQuery("/cluster", query), { vital: true });
  const { cause } = liveness.use();
  if (!data) return <Pending error={error} />;
  const { hosts, supervisors, handovers, shardCount, shardsServing, hostsSilent, causes } = data;
  const isHealthy = shardsServing === shardCount && hostsSilent === 0 && causes.length === 0;
  const silent = hostsSilent > 0 ? ` · ${counted(hostsSilent, "host")} not reporting` : "";
  return (
    <>
      <Heading title="Cluster" badges={<Health state={isHealthy ? "Healthy" : "Degraded"} />} />
      <Causes causes={causes} />
      <div class="with-aside">
        <Card
          title="Supervisors"
          note={`${shardsServing} of ${counted(shardCount, "shard")} serving${cause ? ", as last heard" : ""}`}
        >
          <ul class="supervisors">
            {supervisors.map((each) => (
              <Supervisor key={each.name} supervisor={each} />
            ))}
          </ul>
        </Card>
        <Handovers handovers={handovers} />
      </div>
      <Card
        title="Hosts"
        note={formatNumber(hosts.total) + silent}
        tools={<Search label="Find a host" />}
        class="records hosts"
      >
        {hosts.total === 0 ? (
          <Empty>
            {query.q ? (
              "No host has that name."
            ) : (
              <>
                No host has joined yet. Start <code>stadion agent</code> on one.
              </>
            )}
          </Empty>
        ) : (
          <Table columns={["Host", "State", "#Servers", "#Held", "Ports", "CPU cores", "Memory", "Labels"]}>
            {hosts.rows.map((host) => (
              <Host key={host.name} host={host} />
            ))}
          </Table>
        )}
        <Pager page={hosts} limit={HOSTS_PER_PAGE} />
      </Card>
    </>
  );
}
