import type { VNode } from "preact";
import type { HostPoolRow, MachineRow } from "../../../protocol/console-regions.js";
import type { MachineStage } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import { ageOf, formatNumber, sentence, type Tone } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { ActorLink, Badge, Card, Empty, Health, Table } from "../parts/basics.js";
import { Causes } from "../parts/why.js";

/** In the order in which the strip shows them. */
const STAGES: Record<MachineStage, Tone> = {
  Running: "good",
  Starting: "moving",
  Requested: "busy",
  Emptying: "warn",
  Retiring: "quiet",
  Returning: "quiet",
};
/** Past this many, the lines between machines would hide the machines. */
const CELLS_MAX = 60;

/** The whole width is the most machines that the pool may have. */
function Strip({ pool: { stages, minHosts, maxHosts, desiredHosts, readyHosts } }: { pool: HostPoolRow }): VNode {
  const parts = (Object.keys(STAGES) as MachineStage[]).flatMap((stage) =>
    stages[stage] ? { stage, count: stages[stage] } : [],
  );
  const machines = parts.reduce((sum, { count }) => sum + count, 0);
  const places = Math.max(1, maxHosts, machines);
  const cells = (count: number, kind: string): VNode[] =>
    places > CELLS_MAX
      ? [<i class={kind} style={{ flexGrow: count }} />]
      : Array.from({ length: count }, () => <i class={kind} />);
  return (
    <div class="strip">
      <p>
        <b>{counted(readyHosts, "host")}</b> ready of <b>{formatNumber(desiredHosts)}</b> wanted{" "}
        <span class="muted">
          · it keeps from {formatNumber(minHosts)} to {formatNumber(maxHosts)}
        </span>
      </p>
      <div class="cells" aria-hidden="true">
        {parts.map(({ stage, count }) => cells(count, `tone-${STAGES[stage]}`))}
        {cells(places - machines, "unused")}
      </div>
      <div class="keys">
        {parts.map(({ stage, count }) => (
          <span class={`key tone-${STAGES[stage]}`}>
            {stage} <b>{formatNumber(count)}</b>
          </span>
        ))}
      </div>
    </div>
  );
}

function Machine({ machine: { name, stage, since, message, host } }: { machine: MachineRow }): VNode {
  return (
    <tr>
      <td class="subject">{host ? <ActorLink actor={{ kind: "Host", namespace: "", name }} /> : name}</td>
      <td>
        <span class={`badge tone-${STAGES[stage]}`}>{stage}</span> <span class="muted">for {ageOf(since)}</span>
      </td>
      <td>
        {host ? (
          <>
            <Health state={host.state} /> {host.mark && <Badge state={host.mark} />} {counted(host.servers, "server")},{" "}
            {formatNumber(host.heldServers)} held
          </>
        ) : (
          <span class="muted">No host</span>
        )}
      </td>
      <td class="summary muted">{message && sentence(message)}</td>
    </tr>
  );
}

export function HostPool({ pool }: { pool: HostPoolRow }): VNode {
  const { name, state, provider, region, machines, stages } = pool;
  const { isLive } = liveness.use();
  const causes = pool.causes.filter(({ code }) => isLive || code !== "AllIsWell");
  const unlisted = Object.values(stages).reduce((sum, count) => sum + count, 0) - machines.length;
  const note = (
    <>
      <Health state={state} /> Provider {provider}
      {region && ` · region ${region}`}
    </>
  );
  const chart = <ActorLink actor={{ kind: "HostPool", namespace: "", name }}>Chart</ActorLink>;
  return (
    <Card title={`Pool ${name}`} note={note} tools={chart} class="records machines">
      <Strip pool={pool} />
      <Causes causes={causes} />
      {machines.length === 0 ? (
        <Empty>It has no machine.</Empty>
      ) : (
        <Table columns={["Machine", "Stage", "Host", "Note"]}>
          {machines.map((machine) => (
            <Machine key={machine.name} machine={machine} />
          ))}
        </Table>
      )}
      {unlisted > 0 && (
        <p class="legend">
          <span>
            {formatNumber(unlisted)} more are not shown. <code>stadion describe hostpool {name}</code> lists them all.
          </span>
        </p>
      )}
    </Card>
  );
}
