import type { ComponentChildren, VNode } from "preact";
import type { HistoryPage } from "../../../protocol/console-history.js";
import type { ShownGap } from "../../../protocol/messages/index.js";
import { withQuery, type Polled } from "../data/api.js";
import { address } from "../data/router.js";
import { Empty, Pending, Table } from "../parts/basics.js";
import { GapNote } from "./marks.js";

export const HISTORY_EVERY_MS = 3000;

interface ListProps<Row> {
  answer: Polled<HistoryPage<Row>>;
  columns: string[];
  timeOf: (row: Row) => string;
  draw: (row: Row) => VNode;
  /** What to say if there is nothing, and nothing older. */
  none: ComponentChildren;
}

function Pages({ older }: { older?: string }): VNode | null {
  const { pathname, searchParams } = address.use();
  const pageAt = (page?: string): string => withQuery(pathname, { ...Object.fromEntries(searchParams), page });
  // The link is about to go, and the focus would be lost with it.
  const keepFocus = (): void => document.getElementById("main")?.focus();
  if (!older && !searchParams.has("page")) return null;
  return (
    <nav class="pager related" aria-label="Pages" onClick={keepFocus}>
      {searchParams.has("page") && <a href={pageAt()}>Newest</a>}
      {older && <a href={pageAt(older)}>Older</a>}
    </nav>
  );
}

/** One page of a log, newest first, with each gap in its place among the rows. */
export function HistoryList<Row>({ answer: { data, error }, columns, timeOf, draw, none }: ListProps<Row>): VNode {
  if (!data) {
    return (
      <div role="status">
        <Pending error={error} />
      </div>
    );
  }
  const gapLine = (gap: ShownGap): VNode => (
    <tr key={gap.message} class="of-gap">
      <td colSpan={columns.length}>
        <GapNote gap={gap} />
      </td>
    </tr>
  );
  const lines = [
    ...data.rows.map((row) => ({ at: Date.parse(timeOf(row)), line: draw(row) })),
    ...data.gaps.map((gap) => ({ at: Date.parse(gap.since ?? "") || 0, line: gapLine(gap) })),
  ].sort((left, right) => right.at - left.at);
  return (
    <>
      {data.rows.length > 0 ? (
        <Table columns={columns}>{lines.map(({ line }) => line)}</Table>
      ) : (
        <div role="status">
          <Empty>{data.older ? "There is none in this part of the history. Older searches on." : none}</Empty>
          {data.gaps.map((gap) => (
            <GapNote gap={gap} />
          ))}
        </div>
      )}
      <Pages older={data.older} />
    </>
  );
}
