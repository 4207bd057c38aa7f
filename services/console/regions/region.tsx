import type { VNode } from "preact";
import type { RegionRow } from "../../../protocol/console-regions.js";
import { counted } from "../../../protocol/words.js";
import { formatBytes, formatCores, formatNumber } from "../data/format.js";
import { ActorLink, Card, Health } from "../parts/basics.js";
import { Gauge, NEARLY_FULL } from "../usage/gauge.js";

const ROOM = [
  { of: "cpuMillis", label: "CPU cores", format: formatCores },
  { of: "memoryBytes", label: "Memory", format: formatBytes },
  { of: "ports", label: "Ports", format: formatNumber },
] as const;

function Room({ region: { capacity, free } }: { region: RegionRow }): VNode {
  return (
    <dl class="room">
      {ROOM.map(({ of, label, format }) => {
        const [total, left = 0] = [capacity[of], free[of]];
        return (
          <div>
            <dt>{label}</dt>
            {total === undefined ? (
              <dd class="muted">No limit</dd>
            ) : (
              <dd class="use">
                <Gauge
                  scale={total}
                  used={total - left}
                  request={0}
                  tone={total - left >= NEARLY_FULL * total ? "bad" : "moving"}
                >
                  <b>{format(left)}</b> free of {format(total)}
                </Gauge>
              </dd>
            )}
          </div>
        );
      })}
    </dl>
  );
}

function stateOf({ hosts, readyHosts, openHosts, free }: RegionRow): string {
  if (readyHosts < hosts) return readyHosts === 0 ? "Silent" : "Degraded";
  return openHosts === 0 || ROOM.some(({ of }) => free[of] === 0) ? "NoRoom" : "Healthy";
}

export function Region({ region }: { region: RegionRow }): VNode {
  const { name, hosts, readyHosts, openHosts, servers, heldServers, pings, pools } = region;
  return (
    <Card title={name} note={<Health state={stateOf(region)} />} class="region">
      <p>
        {counted(hosts, "host")}: {formatNumber(readyHosts)} reporting, {formatNumber(openHosts)} open to new servers
        <small>
          {counted(servers, "server")}, {formatNumber(heldServers)} held
          {readyHosts < hosts && " on the hosts that report"}
          {pools.map((pool) => (
            <>
              {" · "}
              <ActorLink actor={{ kind: "HostPool", namespace: "", name: pool }}>pool {pool}</ActorLink>
            </>
          ))}
        </small>
      </p>
      {openHosts > 0 ? (
        <Room region={region} />
      ) : (
        <p class="problem">There is no room, since no host takes new servers.</p>
      )}
      <div class="pings">
        <h3>Ping addresses, for UDP and HTTP</h3>
        {pings.length === 0 ? (
          <span class="muted">
            None. Players can measure this region once a host that reports has <code>--ping-port</code>.
          </span>
        ) : (
          <ul>
            {pings.map(({ host, udp }) => (
              <li key={host}>
                <code>{udp}</code> <ActorLink actor={{ kind: "Host", namespace: "", name: host }} />
              </li>
            ))}
          </ul>
        )}
      </div>
    </Card>
  );
}
