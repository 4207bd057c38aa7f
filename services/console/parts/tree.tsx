import type { VNode } from "preact";
import type { ActorRow, FleetView, Page, SetRow, StateCounts } from "../../../protocol/console.js";
import { usePoll, withQuery } from "../data/api.js";
import { ageOf, formatNumber } from "../data/format.js";
import { setQuery, useQuery } from "../data/router.js";
import { ActorLink, Badge, Bar, Card, Pager, Search } from "./basics.js";

const SERVERS_PER_PAGE = 10;
const NONE_OPEN = "-";
const ENDED = "-ended";

function totalOf(counts: StateCounts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

function ServerRows({ rows, haveEnded }: { rows: ActorRow[]; haveEnded?: boolean }): VNode {
  return (
    <ul class="servers">
      {rows.map((row) => (
        <li key={row.name}>
          <ActorLink actor={row} />
          <span>
            <Badge state={haveEnded && ["Ready", "Allocated", "Reserved"].includes(row.state) ? "Ended" : row.state} />
          </span>
          <span class="muted" title={row.note}>
            {row.note ?? [row.host, row.address].filter(Boolean).join(" · ")}
          </span>
          <time title={haveEnded ? "Since it ended" : "In this state"}>{ageOf(row.since)}</time>
        </li>
      ))}
      {rows.length === 0 && <li class="muted">No servers</li>}
    </ul>
  );
}

function SetServers({ namespace, set }: { namespace: string; set: string }): VNode | null {
  const [q, state, offset] = [useQuery("q"), useQuery("state"), useQuery("offset")];
  const query = { kind: "GameServer", namespace, set, q, state, offset, limit: SERVERS_PER_PAGE };
  const { data } = usePoll<Page<ActorRow>>(withQuery("/actors", query));
  if (!data) return null;
  return (
    <>
      <ServerRows rows={data.rows} />
      <Pager page={data} limit={SERVERS_PER_PAGE} />
    </>
  );
}

function Fold({ id, label, isOpen }: { id: string; label: string; isOpen: boolean }): VNode {
  const toggle = (): void => setQuery({ set: isOpen ? NONE_OPEN : id, offset: undefined });
  return <button class="fold" aria-expanded={isOpen} aria-label={label} onClick={toggle} />;
}

function SetBranch({ namespace, set, isOpen }: { namespace: string; set: SetRow; isOpen: boolean }): VNode {
  const { name, revision, role, state, note, counts } = set;
  return (
    <li>
      <div class="branch">
        <Fold id={name} label={`Servers of ${name}`} isOpen={isOpen} />
        <ActorLink actor={{ kind: "GameServerSet", namespace, name }} />
        <span class="muted" title={note}>
          revision {revision}, {role}
        </span>
        <Badge state={state} />
        <Bar parts={Object.entries(counts).sort()} total={totalOf(counts)} />
        <b>{formatNumber(totalOf(counts))}</b>
      </div>
      {isOpen && <SetServers namespace={namespace} set={name} />}
    </li>
  );
}

/** One set is unfolded at a time, and one page of it is drawn, however large the fleet. */
export function FleetTree({ fleet }: { fleet: FleetView }): VNode {
  const { namespace, name, sets, counts, ended } = fleet;
  const opened = useQuery("set") || (sets.find((set) => totalOf(set.counts) > 0) ?? sets[0])?.name;
  const state = useQuery("state");
  const tools = (
    <>
      <select
        aria-label="State"
        value={state}
        onChange={({ currentTarget }) => setQuery({ state: currentTarget.value, offset: undefined })}
      >
        <option value="">Any state</option>
        {[...new Set([...Object.keys(counts), state])]
          .filter(Boolean)
          .sort()
          .map((each) => (
            <option key={each} value={each}>
              {each}
            </option>
          ))}
      </select>
      <Search label="Find a server" />
    </>
  );
  return (
    <Card title="Sets and servers" tools={tools} class="tree">
      <div class="branch">
        <ActorLink actor={{ kind: "Fleet", namespace, name }} />
        <span class="muted">Fleet</span>
        <b>{formatNumber(totalOf(counts))}</b>
      </div>
      <ul>
        {sets.map((set) => (
          <SetBranch key={set.name} namespace={namespace} set={set} isOpen={set.name === opened} />
        ))}
        {ended.length > 0 && (
          <li>
            <div class="branch">
              <Fold id={ENDED} label="Servers that have just ended" isOpen={opened === ENDED} />
              <span class="muted">Just ended</span>
              <b>{ended.length}</b>
            </div>
            {opened === ENDED && <ServerRows rows={ended} haveEnded />}
          </li>
        )}
      </ul>
    </Card>
  );
}
