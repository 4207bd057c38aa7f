import type { VNode } from "preact";
import type { FleetView } from "../../../protocol/console.js";
import type { OutcomesView, RevisionOutcomes } from "../../../protocol/console-history.js";
import type { OutcomeCounts } from "../../../protocol/records/index.js";
import { useAnswer } from "../data/answer.js";
import { withQuery } from "../data/api.js";
import { formatNumber, formatTime } from "../data/format.js";
import { matchesPage, OUTCOMES } from "../data/history.js";
import { setQuery, useQuery } from "../data/router.js";
import { Badge, Card, Empty, ImageName, Pending } from "../parts/basics.js";
import { SPANS } from "./filters.js";
import { HISTORY_EVERY_MS } from "./history-list.js";
import { GapNote, Moment } from "./marks.js";

const USUAL_SPAN = "1h";
const percent = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 2 });

function Revision({ fleet, since, revision, outcomes }: RevisionOutcomes & { fleet: FleetView; since: string }): VNode {
  const parts = Object.entries(OUTCOMES)
    .map(([outcome, look]) => ({ outcome, ...look, count: outcomes[outcome as keyof OutcomeCounts] ?? 0 }))
    .filter(({ count }) => count > 0);
  const sum = (some: typeof parts): number => some.reduce((total, { count }) => total + count, 0);
  const [ended, failed] = [sum(parts), sum(parts.filter(({ isFailure }) => isFailure))];
  const running = fleet.sets.find((set) => set.revision === revision)?.counts["Allocated"] ?? 0;
  const kept = fleet.revisions.find((each) => each.revision === revision);
  const linkTo = (outcome: string): string =>
    matchesPage({ namespace: fleet.namespace, fleet: fleet.name, revision, outcome, since });
  return (
    <li data-revision={revision}>
      <div>
        <b>{revision ? `Revision ${revision}` : "No revision"}</b> {kept && <Badge state={kept.role} />}
        {kept?.images.map((image) => (
          <small>
            <ImageName image={image} />
          </small>
        ))}
      </div>
      <div>
        {/* The keys below have the same links, for the keyboard. */}
        <div class="shares" aria-hidden="true">
          {parts.map(({ outcome, tone, count }) => (
            <a
              class={`tone-${tone}`}
              style={{ flexGrow: count }}
              href={linkTo(outcome)}
              title={`${outcome}: ${formatNumber(count)} of ${formatNumber(ended)}`}
              tabindex={-1}
            />
          ))}
        </div>
        <div class="keys">
          {[...parts, ...(running ? [{ outcome: "Running", ...OUTCOMES.Running, count: running }] : [])].map(
            ({ outcome, tone, count }) => (
              <a key={outcome} class={`key tone-${tone}`} href={linkTo(outcome)}>
                {outcome} <b>{formatNumber(count)}</b>
              </a>
            ),
          )}
        </div>
      </div>
      <div class="failed" title="Crashed, OOMKilled and Unhealthy, of those that ended">
        <b class={failed > 0 ? "problem" : undefined}>{ended > 0 ? percent.format(failed / ended) : "–"}</b>
        <small>{ended > 0 ? `failed, of ${formatNumber(ended)}` : "none has ended"}</small>
      </div>
    </li>
  );
}

/** A revision whose matches all still run has a row too, so that a new release is not missed. */
function withRunning(counted: RevisionOutcomes[], { sets }: FleetView): RevisionOutcomes[] {
  const running = sets.flatMap(({ revision, counts }) =>
    revision && counts["Allocated"] && !counted.some((each) => each.revision === revision)
      ? { revision, outcomes: {} }
      : [],
  );
  return [...counted, ...running].sort((left, right) => right.revision - left.revision);
}

export function Outcomes({ fleet }: { fleet: FleetView }): VNode {
  const asked = useQuery("outcomes");
  const chosen = Object.keys(SPANS).find((span) => span === asked) ?? USUAL_SPAN;
  // An earlier fleet of this name had other revisions under the same numbers.
  const isYounger = Date.now() - fleet.createdAt < 60_000 * (SPANS[chosen]?.minutes ?? 0);
  const since = isYounger ? new Date(fleet.createdAt).toISOString() : chosen;
  const filter = { namespace: fleet.namespace, fleet: fleet.name };
  const { data, error } = useAnswer<OutcomesView>(withQuery("/outcomes", { ...filter, since }), {
    everyMs: HISTORY_EVERY_MS,
  });
  const revisions = withRunning(data?.revisions ?? [], fleet);
  const tools = (
    <>
      <a href={matchesPage(filter)}>All matches</a>
      <select
        aria-label="Matches that ended in the"
        value={chosen}
        onChange={({ currentTarget }) => setQuery({ outcomes: currentTarget.value })}
      >
        {Object.entries(SPANS).map(([span, { label }]) => (
          <option value={span}>{label}</option>
        ))}
      </select>
    </>
  );
  const note = data && (
    <span class={error && "problem"}>
      Counted at {formatTime(data.at)}
      {error && `, and not since: ${error.message}`}
    </span>
  );
  return (
    <Card title="Outcomes by revision" note={note} tools={tools} class="outcomes">
      {!data && <Pending error={error} />}
      {data && revisions.length === 0 && <Empty>No match of this fleet has ended in this time.</Empty>}
      <ol>{data && revisions.map((each) => <Revision key={each.revision} fleet={fleet} since={since} {...each} />)}</ol>
      {data?.cut && (
        <p class="muted">
          Only the newest {formatNumber(data.cut.matches)} are counted, which began from <Moment at={data.cut.from} />{" "}
          on.
        </p>
      )}
      {data?.gaps.map((gap) => (
        <GapNote gap={gap} />
      ))}
    </Card>
  );
}
