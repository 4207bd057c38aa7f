import type { VNode } from "preact";
import type { ActorRow, FleetView, Page, SetRow, StateCounts } from "../../../protocol/console.js";
import { usePoll, withQuery } from "../data/api.js";
import { ageOf, formatNumber } from "../data/format.js";
import { setQuery, useOffset, useQuery } from "../data/router.js";
import { ActorLink, Badge, Bar, Card, Notice, Pager, Pending, Search } from "./basics.js";

const SERVERS_PER_PAGE = 10;
const NONE_OPEN = "-";
const ENDED = "-ended";

function totalOf(counts: StateCounts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

/** A server that was removed in one of these states has no other to show for its end. */
function asEnded(row: ActorRow): ActorRow {
  return ["Ready", "Allocated", "Reserved"].includes(row.state) ? { ...row, state: "Ended" } : row;
}

interface ServerRowsProps {
  rows: ActorRow[];
  haveEnded?: boolean;
  withRevisions?: boolean;
}

function ServerRows({ rows, haveEnded, withRevisions }: ServerRowsProps): VNode {
  const whereOf = ({ revision, host, address }: ActorRow): string =>
    [withRevisions && revision && `revision ${revision}`, host, address].filter(Boolean).join(" · ");
  return (
    <ul class="servers">
      {rows.map((row) => (
        <li key={row.name}>
          <ActorLink actor={row} />
          <span>
            <Badge state={row.state} />
          </span>
          <span class="muted" title={row.note}>
            {row.note ?? whereOf(row)}
          </span>
          <time title={haveEnded ? "Since it ended" : "In this state"}>{ageOf(row.since)}</time>
        </li>
      ))}
    </ul>
  );
}

/** One page of the servers that a filter selects. */
function Servers({ filter, none }: { filter: Record<string, string>; none: string }): VNode {
  const query = { kind: "GameServer", ...filter, offset: useOffset(), limit: SERVERS_PER_PAGE };
  const { data, error } = usePoll<Page<ActorRow>>(withQuery("/actors", query));
  if (!data) return <Pending error={error} />;
  return (
    <>
      {data.total === 0 ? <p class="none">{none}</p> : <ServerRows rows={data.rows} withRevisions={!filter["set"]} />}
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
      {isOpen && <Servers filter={{ namespace, set: name }} none="This set has no servers." />}
    </li>
  );
}

/** One set is unfolded at a time, and one page of it is drawn, however large the fleet. */
function Branches({ fleet: { namespace, sets, ended } }: { fleet: FleetView }): VNode {
  const asked = useQuery("set");
  const ids = [NONE_OPEN, ...sets.map(({ name }) => name), ...(ended.length > 0 ? [ENDED] : [])];
  const opened = ids.includes(asked) ? asked : (sets.find((set) => totalOf(set.counts) > 0) ?? sets[0])?.name;
  const missing = asked === ENDED ? "No server has ended lately." : `This fleet has no set “${asked}” any more.`;
  return (
    <>
      {asked && asked !== opened && <Notice>{missing}</Notice>}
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
            {opened === ENDED && <ServerRows rows={ended.map(asEnded)} haveEnded />}
          </li>
        )}
      </ul>
    </>
  );
}

/** A search goes through every set, and through the servers that have just ended. */
function Found({ fleet: { namespace, name, ended }, q, state }: { fleet: FleetView; q: string; state: string }): VNode {
  const found = ended
    .map(asEnded)
    .filter((row) => row.name.includes(q.trim().toLowerCase()) && (!state || row.state === state));
  return (
    <ul>
      <li>
        <div class="branch">
          <span class="muted">Found in all sets</span>
        </div>
        <Servers filter={{ namespace, fleet: name, q, state }} none="No live server of this fleet matches." />
      </li>
      {found.length > 0 && (
        <li>
          <div class="branch">
            <span class="muted">Just ended</span>
            <b>{found.length}</b>
          </div>
          <ServerRows rows={found} haveEnded />
        </li>
      )}
    </ul>
  );
}

export function FleetTree({ fleet }: { fleet: FleetView }): VNode {
  const { namespace, name, counts } = fleet;
  const [q, state] = [useQuery("q"), useQuery("state")];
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
      {q.trim() || state ? <Found fleet={fleet} q={q} state={state} /> : <Branches fleet={fleet} />}
    </Card>
  );
}
