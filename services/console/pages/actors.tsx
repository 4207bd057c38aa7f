import type { VNode } from "preact";
import { LISTED_KINDS, type ActorRow, type ListedKind, type Page } from "../../../protocol/console.js";
import { fleetPage, kindNamed } from "../data/addresses.js";
import { usePoll, withQuery } from "../data/api.js";
import { ageOf, formatNumber, inWords } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { useOffset, useQuery } from "../data/router.js";
import {
  ActorLink,
  Badge,
  Card,
  Empty,
  Heading,
  Health,
  Name,
  Notice,
  Pager,
  Pending,
  Search,
  Table,
} from "../parts/basics.js";

const ACTORS_PER_PAGE = 25;

function List({ kind }: { kind: ListedKind }): VNode {
  const query = { kind, q: useQuery("q"), offset: useOffset(), limit: ACTORS_PER_PAGE };
  const { data, error } = usePoll<Page<ActorRow>>(withQuery("/actors", query), { vital: true });
  const { isLive } = liveness.use();
  return (
    <Card
      title={`${kind}s`}
      note={data && formatNumber(data.total)}
      tools={<Search label="Find by name" />}
      class="records"
    >
      {!data && <Pending error={error} />}
      {data?.total === 0 && <Empty>None{query.q && " has that name"}.</Empty>}
      {data && data.total > 0 && (
        <Table columns={["Name", "Namespace", "State", "Fleet", "Details", "#Since"]}>
          {data.rows.map((row) => (
            <tr key={`${row.namespace}/${row.name}`}>
              <td class="lead">
                <ActorLink actor={row} />
              </td>
              <td class="muted">{row.namespace}</td>
              <td>
                <Health state={row.state} /> {row.mark && isLive && <Badge state={row.mark} />}
              </td>
              <td class="extra">
                {row.fleet && (
                  <a href={fleetPage(row.namespace, row.fleet)}>
                    <Name text={row.fleet} />
                  </a>
                )}
              </td>
              <td class="wide muted" title={row.note}>
                <small>{inWords(row.note) || [row.host, row.address].filter(Boolean).join(" · ")}</small>
              </td>
              <td class="number muted extra">{ageOf(row.since)}</td>
            </tr>
          ))}
        </Table>
      )}
      {data && <Pager page={data} limit={ACTORS_PER_PAGE} />}
    </Card>
  );
}

export function ActorsPage(): VNode {
  const asked = useQuery("kind");
  const kind = kindNamed(asked) ?? "GameServer";
  return (
    <>
      <Heading title="Actors" />
      <nav class="tabs" aria-label="Kinds">
        {LISTED_KINDS.map((each) => (
          <a href={`/actors?kind=${each.toLowerCase()}`} aria-current={each === kind ? "page" : undefined}>
            {each}
          </a>
        ))}
      </nav>
      {asked && !kindNamed(asked) && (
        <Notice>The link’s kind, “{asked}”, is none of these, so servers are listed.</Notice>
      )}
      <List key={kind} kind={kind} />
    </>
  );
}
