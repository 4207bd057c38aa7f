import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { MatchView } from "../../../protocol/console-history.js";
import type { Explanation } from "../../../protocol/explanation.js";
import { formatAge } from "../../../protocol/resources/durations.js";
import type { Match, MatchStatus } from "../../../protocol/resources/index.js";
import { fleetPage } from "../data/addresses.js";
import { useAnswer } from "../data/answer.js";
import { withQuery } from "../data/api.js";
import { formatNumber } from "../data/format.js";
import { matchApiPath, matchesPage, OUTCOMES, type MatchName } from "../data/history.js";
import { HISTORY_EVERY_MS } from "../history/history-list.js";
import { Moment, OutcomeBadge } from "../history/marks.js";
import { MatchFiles } from "../history/match-files.js";
import { MatchLog } from "../history/match-log.js";
import { ActorLink, Bar, Card, Heading, Pending } from "../parts/basics.js";
import { Causes } from "../parts/why.js";

/** What `stadion why match` says. Until that has come, the record's own message stands in. */
function HowItEnded({ match, status: { outcome, message } }: { match: MatchName; status: MatchStatus }): VNode {
  const { data } = useAnswer<Explanation>(matchApiPath(match, "why"), { everyMs: HISTORY_EVERY_MS });
  const causes =
    data?.causes.filter(({ code }) => code !== "AllIsWell") ?? (message ? [{ code: "Ended", message }] : []);
  return <Causes causes={causes} tone={outcome === "Running" ? undefined : OUTCOMES[outcome].tone} />;
}

function Fact({ label, children }: { label: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function Words({ words }: { words: string[] }): VNode {
  return (
    <>
      {words.map((word) => (
        <code>{word}</code>
      ))}
    </>
  );
}

function LastState({ match: { metadata, status } }: { match: Match }): VNode {
  const { players, counters = {}, lists = {}, outcome } = status;
  const filled = [
    ...(players ? [{ name: "Players", ...players, values: players.ids }] : []),
    ...Object.entries(counters).map(([name, counter]) => ({ name, ...counter, values: [] })),
    ...Object.entries(lists).map(([name, list]) => ({ name, ...list, count: list.values.length })),
  ];
  const pairs = (all: object = {}): string[] => Object.entries(all).map(([key, value]) => `${key}=${value}`);
  const texts = { Labels: pairs(metadata.labels), Annotations: pairs(metadata.annotations) };
  return (
    <Card title="Players and labels" note={outcome !== "Running" && "As they last were"}>
      <dl class="facts last-state scroll" tabindex={0}>
        {filled.map(({ name, count, capacity, values }) => (
          <Fact label={`${name}: ${formatNumber(count)} of ${formatNumber(capacity)}`}>
            <Bar parts={[["taken", count]]} total={capacity} />
            <Words words={values} />
          </Fact>
        ))}
        {Object.entries(texts).map(([label, words]) => (
          <Fact label={label}>{words.length === 0 ? "None" : <Words words={words} />}</Fact>
        ))}
      </dl>
    </Card>
  );
}

function Facts({ match }: { match: Match }): VNode {
  const { namespace = "" } = match.metadata;
  const { startedAt, endedAt, exitCode, fleet, revision, gameServerName, nodeName, requestIds, allocations } =
    match.status;
  // Through an outage, a match that was running must not seem to go on.
  const end = useMemo(() => (endedAt ? Date.parse(endedAt) : Date.now()), [match]);
  return (
    <Card title="Record">
      <dl class="facts">
        <Fact label="Began">
          <Moment at={startedAt} />
        </Fact>
        <Fact label="Ended">{endedAt ? <Moment at={endedAt} /> : "Not yet"}</Fact>
        <Fact label="Lasted">{formatAge(end - Date.parse(startedAt))}</Fact>
        {exitCode !== undefined && <Fact label="Exit code">{exitCode}</Fact>}
        {fleet && (
          <Fact label="Fleet">
            <a href={fleetPage(namespace, fleet)}>{fleet}</a> {revision !== undefined && `revision ${revision}`}
          </Fact>
        )}
        <Fact label="Host">
          <ActorLink actor={{ kind: "Host", namespace: "", name: nodeName }} />
        </Fact>
        <Fact label="Server">
          <ActorLink actor={{ kind: "GameServer", namespace, name: gameServerName }} />
        </Fact>
        <Fact label="Allocations">{formatNumber(allocations)}</Fact>
        <Fact label="Request ids">{requestIds.length === 0 ? "None" : <Words words={requestIds} />}</Fact>
      </dl>
    </Card>
  );
}

export function MatchPage(name: MatchName): VNode {
  const { namespace } = name;
  const path = withQuery("/match", { namespace, name: name.name });
  const { data, error } = useAnswer<MatchView>(path, { everyMs: HISTORY_EVERY_MS, vital: true });
  const above = (
    <>
      <a href="/matches">Matches</a> / {namespace}
    </>
  );
  if (!data) {
    return (
      <>
        <Heading title={name.name} above={above} />
        <Pending error={error} />
      </>
    );
  }
  const { status } = data.match;
  const { fleet, revision, outcome } = status;
  return (
    <>
      <Heading title={name.name} above={above} badges={<OutcomeBadge outcome={outcome} />}>
        {fleet && (
          <nav class="related" aria-label="Related">
            <a href={matchesPage({ namespace, fleet, revision, outcome })}>Others like it</a>
            <a href={matchesPage({ namespace, fleet })}>All of this fleet</a>
          </nav>
        )}
      </Heading>
      <HowItEnded match={name} status={status} />
      <div class="with-aside match">
        <div class="stack">
          <Facts match={data.match} />
          <MatchLog match={name} endedAt={status.endedAt} />
        </div>
        <div class="stack">
          <MatchFiles match={name} status={status} refusal={data.filesRefusal} />
          <LastState match={data.match} />
        </div>
      </div>
    </>
  );
}
