import type { VNode } from "preact";
import type { Amounts, HostUsage, ServerUsage } from "../../../protocol/usage.js";
import { counted } from "../../../protocol/words.js";
import { withQuery } from "../data/api.js";
import { sentence } from "../data/format.js";
import { ActorLink, Badge } from "../parts/basics.js";
import { FORMATS, Gauge, NEARLY_FULL, toneOfUse } from "./gauge.js";

const RESOURCES = ["cpuMillis", "memoryBytes"] as const;
const TITLES: Record<keyof Amounts, string> = { cpuMillis: "CPU cores", memoryBytes: "Memory" };
export const USE_COLUMNS = Object.values(TITLES);

function Unknown({ why }: { why: string }): VNode {
  return (
    <td class="summary muted" colSpan={RESOURCES.length}>
      <span class="badge tone-quiet">Unknown</span> {sentence(why)}.
    </td>
  );
}

function HostUse({ host, of }: { host: HostUsage; of: keyof Amounts }): VNode {
  const [used, machine, request, format] = [host[of] ?? 0, host.machine?.[of] ?? 0, host.requests[of], FORMATS[of]];
  const games = Math.min(used, host.games?.[of] ?? 0);
  const tone = used >= NEARLY_FULL * machine ? "bad" : toneOfUse(games, request);
  return (
    <td class="use" data-title={TITLES[of]}>
      <Gauge scale={machine} used={used} others={used - games} request={request} tone={tone}>
        <b>{format(used)}</b> of {format(machine)} · games {format(games)} · requested {format(request)}
        {host.limits[of] > 0 && ` · limits ${format(host.limits[of])}`}
      </Gauge>
    </td>
  );
}

export function HostRow({ host }: { host: HostUsage }): VNode {
  const { name, servers, unknown } = host;
  return (
    <tr>
      <td class="subject">
        <ActorLink actor={{ kind: "Host", namespace: "", name }} />
        <small>
          <a href={withQuery("/usage/servers", { host: name })}>{counted(servers, "server")}</a>
        </small>
      </td>
      {unknown ? <Unknown why={unknown} /> : RESOURCES.map((of) => <HostUse host={host} of={of} />)}
    </tr>
  );
}

interface ServerProps {
  server: ServerUsage;
  /** The servers of this page, whose gauges share one scale. */
  among: ServerUsage[];
}

function ServerUse({ server, among, of }: ServerProps & { of: keyof Amounts }): VNode {
  const [used, request, limit, format] = [server[of] ?? 0, server.requests[of], server.limits[of], FORMATS[of]];
  const scale = Math.max(...among.flatMap((each) => [each[of] ?? 0, each.requests[of], each.limits[of] ?? 0]));
  const throttled = of === "cpuMillis" ? Math.round(100 * (server.throttled ?? 0)) : 0;
  return (
    <td class="use" data-title={TITLES[of]}>
      <Gauge scale={scale} used={used} request={request} limit={limit} tone={toneOfUse(used, request, limit)}>
        <b>{format(used)}</b> · {request ? `request ${format(request)}` : "no request"} ·{" "}
        {limit === undefined ? "no limit" : `limit ${format(limit)}`}
        {throttled > 0 && <span class="problem"> · throttled {throttled}%</span>}
      </Gauge>
    </td>
  );
}

export function ServerRow({ server, among }: ServerProps): VNode {
  const { namespace, name, state, host, unknown } = server;
  return (
    <tr>
      <td class="subject">
        <ActorLink actor={{ kind: "GameServer", namespace, name }} /> <Badge state={state} />
        <small>
          {namespace} · {host}
        </small>
      </td>
      {unknown ? <Unknown why={unknown} /> : RESOURCES.map((of) => <ServerUse server={server} among={among} of={of} />)}
    </tr>
  );
}
