import type { VNode } from "preact";
import type { UsageOrder, UsageView } from "../../../protocol/console-usage.js";
import type { HostUsage, ServerUsage, Use } from "../../../protocol/usage.js";
import { isRefusal } from "../data/answer.js";
import { usePoll, withQuery } from "../data/api.js";
import { formatNumber, formatTime } from "../data/format.js";
import { address, setQuery, useOffset, useQuery } from "../data/router.js";
import { Card, Empty, Heading, Pager, Pending, Search, Table } from "../parts/basics.js";
import { Legend } from "../usage/gauge.js";
import { HostRow, ServerRow, USE_COLUMNS } from "../usage/rows.js";

const ROWS_PER_PAGE = 25;
/** A host that is asked this often answers at once, with the mean since it was last asked. */
const USAGE_EVERY_MS = 4000;
const ORDERS: Record<UsageOrder, string> = { cpu: "Most CPU", memory: "Most memory", name: "By name" };
const NARROWED_BY = ["namespace", "fleet", "host"];

interface ListProps<Row> {
  of: "Host" | "Server";
  draw: (row: Row, rows: Row[]) => VNode;
  none: string;
}

function Tools({ label }: { label: string }): VNode {
  const order = useQuery("order") || "cpu";
  return (
    <>
      <div class="segmented" role="group" aria-label="Order">
        {Object.entries(ORDERS).map(([each, words]) => (
          <button aria-pressed={each === order} onClick={() => setQuery({ order: each, offset: undefined })}>
            {words}
          </button>
        ))}
      </div>
      <Search label={label} />
    </>
  );
}

function List<Row extends Use>({ of, draw, none }: ListProps<Row>): VNode {
  const { searchParams } = address.use();
  const word = of.toLowerCase();
  const query = { ...Object.fromEntries(searchParams), offset: useOffset(), limit: ROWS_PER_PAGE };
  const path = withQuery(`/usage/${word}s`, query);
  const { data, error } = usePoll<UsageView<Row>>(path, { everyMs: USAGE_EVERY_MS, vital: true });
  const tools = <Tools label={`Find a ${word}`} />;
  if (!data || isRefusal(error)) {
    return (
      <Card title={`${of}s`} tools={tools} class="records in-use">
        <Pending error={error} />
      </Card>
    );
  }
  const unknown = data.unknown > 0 ? `, of which ${formatNumber(data.unknown)} could not be measured` : "";
  const note = `${formatNumber(data.total)}${unknown} · as of ${formatTime(data.at)}`;
  return (
    <Card title={`${of}s`} note={note} tools={tools} class="records in-use">
      {data.total === 0 ? (
        <Empty>{searchParams.has("q") ? `No ${word} has that name.` : none}</Empty>
      ) : (
        <>
          <Table columns={[of, ...USE_COLUMNS]}>{data.rows.map((row) => draw(row, data.rows))}</Table>
          <Legend isOfHosts={of === "Host"} />
        </>
      )}
      <Pager page={data} limit={ROWS_PER_PAGE} />
    </Card>
  );
}

export function UsagePage({ isOfServers }: { isOfServers: boolean }): VNode {
  const { searchParams } = address.use();
  const narrowing = NARROWED_BY.filter((name) => isOfServers && searchParams.get(name));
  return (
    <>
      <Heading title="Usage" />
      <nav class="tabs" aria-label="Kinds">
        <a href="/usage" aria-current={isOfServers ? undefined : "page"}>
          Hosts
        </a>
        <a href="/usage/servers" aria-current={isOfServers ? "page" : undefined}>
          Servers
        </a>
      </nav>
      {narrowing.length > 0 && (
        <p class="why tone-quiet">
          <span>
            Only the servers of {narrowing.map((name) => `the ${name} ${searchParams.get(name)}`).join(" and ")}.{" "}
            <a href="/usage/servers">Show all</a>
          </span>
        </p>
      )}
      {isOfServers ? (
        <List<ServerUsage>
          of="Server"
          draw={(server, among) => (
            <ServerRow key={`${server.namespace}/${server.name}`} server={server} among={among} />
          )}
          none="No server is running here."
        />
      ) : (
        <List<HostUsage>
          of="Host"
          draw={(host) => <HostRow key={host.name} host={host} />}
          none="No host has joined yet."
        />
      )}
    </>
  );
}
