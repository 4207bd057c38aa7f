import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { MatchesView, MatchRow } from "../../../protocol/console-history.js";
import { formatAge } from "../../../protocol/resources/durations.js";
import { counted } from "../../../protocol/words.js";
import { fleetPage } from "../data/addresses.js";
import { useAnswer } from "../data/answer.js";
import { sentence } from "../data/format.js";
import { matchPage, OUTCOMES } from "../data/history.js";
import { address, useQuery } from "../data/router.js";
import { ChoiceField, Filters, TextField } from "../history/filters.js";
import { HISTORY_EVERY_MS, HistoryList } from "../history/history-list.js";
import { Moment, OutcomeBadge } from "../history/marks.js";
import { Heading } from "../parts/basics.js";

const COLUMNS = ["Match and request id", "Outcome", "Fleet", "Began", "Lasted"];

interface Stretch {
  from: number;
  to: number;
}

function stretchOf({ startedAt, endedAt }: MatchRow, now: number): Stretch {
  const from = Date.parse(startedAt);
  return { from, to: Math.max(from, endedAt ? Date.parse(endedAt) : now) };
}

/** All rows share one axis of time, so matches that ended together end in one line. */
function Lasted({ match, axis, now }: { match: MatchRow; axis: Stretch; now: number }): VNode {
  const { from, to } = stretchOf(match, now);
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, axis.to - axis.from)}%`;
  return (
    <td class="lasted">
      <span class="number">{formatAge(to - from)}</span>
      <span class={`stretch tone-${OUTCOMES[match.outcome].tone}`} aria-hidden="true">
        <i style={{ left: share(from - axis.from), width: share(to - from) }} />
      </span>
    </td>
  );
}

function Row({ match, axis, now }: { match: MatchRow; axis: Stretch; now: number }): VNode {
  const { namespace, name, requestId, allocations, outcome, message, files, fleet, revision, nodeName } = match;
  return (
    <tr>
      <td class="subject">
        <a href={matchPage(match)}>{name}</a>
        <small>
          {requestId ?? "No request id"} {allocations > 1 && `and ${allocations - 1} more`}
        </small>
      </td>
      <td class="summary">
        <OutcomeBadge outcome={outcome} /> {files > 0 && <span class="badge tone-quiet">{counted(files, "file")}</span>}
        {message && <small title={message}>{sentence(message)}</small>}
      </td>
      <td class="place">
        {fleet ? <a href={fleetPage(namespace, fleet)}>{fleet}</a> : "No fleet"}{" "}
        {revision !== undefined && <span class="muted">revision {revision}</span>}
        <small>
          {namespace} · {nodeName}
        </small>
      </td>
      <td>
        <Moment at={match.startedAt} />
      </td>
      <Lasted match={match} axis={axis} now={now} />
    </tr>
  );
}

export function MatchesPage(): VNode {
  const { search } = address.use();
  const [fleet, revision] = [useQuery("fleet"), useQuery("revision")];
  const answer = useAnswer<MatchesView>(`/matches${search}`, { everyMs: HISTORY_EVERY_MS, vital: true });
  // Through an outage, a match that was running must not seem to go on.
  const now = useMemo(() => Date.now(), [answer.data]);
  const stretches = answer.data?.rows.map((match) => stretchOf(match, now)) ?? [];
  const axis = { from: Math.min(...stretches.map(({ from }) => from)), to: Math.max(...stretches.map(({ to }) => to)) };
  return (
    <>
      <Heading title="Matches" />
      <section class="card records matches" aria-label="Matches">
        <Filters>
          <TextField label="Request id" name="requestId" class="long" />
          <TextField label="Fleet" name="fleet" />
          {(fleet || revision) && <TextField label="Revision" name="revision" class="short" />}
          <TextField label="Namespace" name="namespace" />
          <ChoiceField label="Outcome" name="outcome" choices={Object.keys(OUTCOMES)} />
        </Filters>
        <HistoryList
          answer={answer}
          columns={COLUMNS}
          timeOf={({ startedAt }) => startedAt}
          draw={(match) => <Row key={matchPage(match)} match={match} axis={axis} now={now} />}
          none={
            search
              ? "No match that is still kept fits this search. Give a request id, a fleet or a namespace in full."
              : "There are no matches yet. One begins when a server is allocated."
          }
        />
      </section>
    </>
  );
}
