import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { EventLine, FleetView, Sample } from "../../../protocol/console.js";
import { Statechart, useChart } from "../chart/statechart.js";
import type { ActorName } from "../data/addresses.js";
import { usePoll, withQuery, type RequestError } from "../data/api.js";
import { formatNumber, formatTime } from "../data/format.js";
import { matchesPage } from "../data/history.js";
import { gateOf } from "../data/orders.js";
import { setQuery, useQuery } from "../data/router.js";
import { Outcomes } from "../history/outcomes.js";
import { ActorLink, Card, Empty, Heading, Pending } from "../parts/basics.js";
import { FleetHealth } from "../parts/fleet-health.js";
import { Plot, SERVER_CURVES, type Curve } from "../parts/plot.js";
import { Release } from "../parts/release.js";
import { Sequence } from "../parts/sequence.js";
import { FleetTree } from "../parts/tree.js";
import { Why } from "../parts/why.js";

const RATE_CURVES: Curve[] = [{ label: "Allocations a second", field: "allocationsPerSecond", tone: "moving" }];
const SMOOTHED_SAMPLES = 5;
const SPANS_MINUTES = [5, 30];

/** At low rates the curve would be spikes, so each point is the mean of those just before it. */
function withSmoothRate(samples: Sample[]): Sample[] {
  return samples.map((sample, index) => {
    const recent = samples.slice(Math.max(0, index - SMOOTHED_SAMPLES + 1), index + 1).filter(({ unseen }) => !unseen);
    return {
      ...sample,
      allocationsPerSecond: recent.reduce((sum, each) => sum + each.allocationsPerSecond, 0) / (recent.length || 1),
    };
  });
}

function Events({ events }: { events: EventLine[] }): VNode {
  return (
    <Card title="Events" class="events">
      {events.length === 0 && <Empty>No recent events.</Empty>}
      <ol>
        {events.map(({ at, warning, reason, message, count }) => (
          <li>
            <time>{formatTime(at)}</time>
            <span>
              <b class={warning ? "problem" : undefined}>{reason}</b> {message}{" "}
              {count > 1 && <span class="muted">×{count}</span>}
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

/** A fleet's matches and its audit entries outlive it. */
function NoFleet({ namespace, name, error }: { namespace: string; name: string; error: RequestError }): VNode {
  return (
    <>
      <Heading title={name}>
        <nav class="related" aria-label="Related">
          <a href={withQuery("/audit", { kind: "Fleet", namespace, name })}>Its audit entries</a>
          <a href={matchesPage({ namespace, fleet: name })}>Its matches</a>
        </nav>
      </Heading>
      <Pending error={error} />
    </>
  );
}

export function FleetPage({ namespace, name }: { namespace: string; name: string }): VNode {
  const actor: ActorName = { kind: "Fleet", namespace, name };
  const [refreshes, setRefreshes] = useState(0);
  const refresh = (): void => setRefreshes((count) => count + 1);
  const asked = Number(useQuery("minutes"));
  const minutes = SPANS_MINUTES.find((span) => span === asked) ?? 5;
  const path = withQuery("/fleet", { namespace, name, seconds: 60 * minutes });
  const { data: fleet, error, isOutdated } = usePoll<FleetView>(path, { vital: true, refresh: refreshes });
  const chart = useChart("GameServer");
  if (error?.code === 404) return <NoFleet namespace={namespace} name={name} error={error} />;
  if (!fleet) return <Pending error={error} />;

  // A busy fleet starts servers all the time. A line that came and went would move the chart about.
  const startsAreRoutine = fleet.ready > 0 && fleet.status.phase !== "Progressing";
  const spans = (
    <div class="segmented">
      {SPANS_MINUTES.map((span) => (
        <button aria-pressed={span === minutes} onClick={() => setQuery({ minutes: span })}>
          {span} min
        </button>
      ))}
    </div>
  );
  return (
    <>
      <Heading
        title={name}
        above={
          <>
            <a href="/">Fleets</a> / {namespace}
          </>
        }
        badges={<FleetHealth fleet={fleet} />}
      >
        <nav class="related" aria-label="This fleet's actors">
          <ActorLink actor={actor}>Fleet chart</ActorLink>
          <ActorLink actor={{ ...actor, kind: "Pool" }}>Pool chart</ActorLink>
          <a href={withQuery("/usage/servers", { namespace, fleet: name })}>CPU and memory</a>
          {fleet.autoscalers.map((each) => (
            <ActorLink actor={{ kind: "FleetAutoscaler", namespace, name: each }}>Autoscaler {each}</ActorLink>
          ))}
        </nav>
      </Heading>
      <div class="fleet-top">
        {/* The explanation comes late and changes size, so it is never above the release's buttons. */}
        <div class="stack">
          <Why
            actor={actor}
            state={`${gateOf(fleet)} ${fleet.status.phase} ${fleet.trouble?.state}`}
            withoutStarts={startsAreRoutine}
            onNews={refresh}
          />
          <Statechart title="Servers by state" chart={chart} counts={fleet.counts} />
        </div>
        <div class="stack">
          <Release fleet={fleet} isOutdated={isOutdated} onActed={refresh} />
          <Card title="Over time" note={`${formatNumber(fleet.replicas)} wanted`} tools={spans} class="plots">
            <Plot samples={fleet.samples} curves={SERVER_CURVES} />
            <Plot samples={withSmoothRate(fleet.samples)} curves={RATE_CURVES} />
          </Card>
        </div>
      </div>
      <Outcomes fleet={fleet} />
      <div class="with-aside">
        <FleetTree fleet={fleet} />
        <Events events={fleet.events} />
      </div>
      <Sequence fleet={actor} />
    </>
  );
}
