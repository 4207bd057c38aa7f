import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { markOfHost, type Handover } from "../../../protocol/console.js";
import { matchName } from "../../../protocol/match-names.js";
import type { Inspection, Transition } from "../../../protocol/messages/index.js";
import type { GameServerData } from "../../../protocol/records/index.js";
import type { FleetStatus, HostSpec } from "../../../protocol/resources/index.js";
import { stateAfter } from "../chart/model.js";
import { Statechart, useChart } from "../chart/statechart.js";
import { apiPath, fleetPage, type ActorName } from "../data/addresses.js";
import { usePoll, withQuery, type Polled } from "../data/api.js";
import { formatExactTime, formatMoment } from "../data/format.js";
import { matchPage } from "../data/history.js";
import { liveness } from "../data/liveness.js";
import { useQuery } from "../data/router.js";
import { mergeTransitions, withKeys, type Step } from "../data/timeline.js";
import { useInspection, useTransitions } from "../data/watch.js";
import { ActorLink, Badge, Card, Empty, Heading, Health, Name, Notice, Output, Pending } from "../parts/basics.js";
import { JsonTree } from "../parts/json-tree.js";
import { Timeline } from "../parts/timeline.js";
import { Why } from "../parts/why.js";

const LOG_LINES = 200;
const LOG_EVERY_MS = 3000;
const HANDOVERS_EVERY_MS = 3000;

function Log({ server }: { server: ActorName }): VNode {
  const path = apiPath(server, "log", { tailLines: String(LOG_LINES) });
  const { data, error } = usePoll<string>(path, { everyMs: LOG_EVERY_MS, asText: true });
  return (
    <Card title="Log" note={`The last ${LOG_LINES} lines`} class="log">
      {data === undefined ? (
        <Pending error={error} />
      ) : data === "" ? (
        <Empty>The game has written nothing.</Empty>
      ) : (
        <Output text={data} />
      )}
    </Card>
  );
}

function Related({ actor, fleet, inspection }: { actor: ActorName; fleet?: string; inspection: Inspection }): VNode {
  const { namespace, kind, name } = actor;
  const { set, host, match } = kind === "GameServer" ? (inspection.context as Partial<GameServerData>) : {};
  return (
    <nav class="related" aria-label="Related">
      {match && <a href={matchPage({ namespace, name: matchName(name, match.id) })}>Its match</a>}
      {kind === "Host" && <a href={withQuery("/usage/servers", { host: name })}>Its servers</a>}
      {fleet && (
        <a href={fleetPage(namespace, fleet)}>
          Fleet <Name text={fleet} />
        </a>
      )}
      {set && (
        <ActorLink actor={{ kind: "GameServerSet", namespace, name: set }}>
          Set <Name text={set} />
        </ActorLink>
      )}
      {host && (
        <ActorLink actor={{ kind: "Host", namespace: "", name: host }}>
          Host <Name text={host} />
        </ActorLink>
      )}
      <ActorLink actor={{ kind: "Shard", namespace: "", name: String(inspection.shard) }}>
        Shard {inspection.shard} on <span data-owner={inspection.owner}>{inspection.owner}</span>
      </ActorLink>
    </nav>
  );
}

/**
 * The stream brings each step at once. The inspection, asked for each second, brings the context, the
 * owner, and the steps that no stream brought, as when a shard changed hands.
 */
function useActor(actor: ActorName): Polled<Inspection> & { transitions: Transition[] } {
  const [transitions, setTransitions] = useState<Transition[]>([]);
  const hear = (heard: Transition[]): void => setTransitions((known) => mergeTransitions(known, heard));
  const polled = useInspection(actor, hear, { vital: true });
  useTransitions(actor, hear);
  return { ...polled, transitions };
}

/** The moves of the actor's shard during its life. A gateway knows of them, so a page that is opened later does too. */
function useHandovers(inspection: Inspection | undefined): Handover[] {
  const { shard, owner, context, gone } = inspection ?? {};
  const path = shard === undefined || gone ? undefined : `/handovers?shard=${shard}`;
  const { data = [] } = usePoll<Handover[]>(path, { everyMs: HANDOVERS_EVERY_MS, refresh: owner });
  const createdAt = (context as { meta?: { createdAt?: number } } | undefined)?.meta?.createdAt ?? 0;
  return data.filter(({ at }) => at > createdAt);
}

/** Which moment the chart shows. */
function Moment({ chosen, hasEnded }: { chosen: Step | undefined; hasEnded: boolean }): VNode {
  const { isLive, cause, seenAt } = liveness.use();
  const lastSeen = !cause ? "Checking…" : seenAt ? `As last seen at ${formatMoment(seenAt)}` : "As last seen";
  const present = hasEnded ? "As it was when it ended" : isLive ? "Live" : lastSeen;
  const text = chosen ? `As it was at ${formatExactTime(chosen.at)}` : present;
  return (
    <span class={text === "Live" ? "live" : "past"} role="status">
      {text}
    </span>
  );
}

/** What an actor's state leaves out. */
function markOf({ kind }: ActorName, { context }: Inspection): string | undefined {
  if (kind === "Host") return markOfHost((context as { spec: HostSpec }).spec);
  return kind === "Fleet" ? (context as { status: FleetStatus }).status.phase : undefined;
}

function fleetOf({ kind, name }: ActorName, { context }: Inspection): string | undefined {
  if (kind === "FleetAutoscaler") return (context as { spec: { fleetName: string } }).spec.fleetName;
  if (kind === "AnalysisRun") return (context as { fleet: { name: string } }).fleet.name;
  return kind === "Fleet" || kind === "Pool" ? name : undefined;
}

export function ActorPage({ actor }: { actor: ActorName }): VNode {
  const { kind, namespace, name } = actor;
  const chart = useChart(kind);
  const { data: inspection, error, transitions } = useActor(actor);
  const steps = useMemo(() => withKeys(transitions), [transitions]);
  const handovers = useHandovers(inspection);
  const { isLive } = liveness.use();
  const context = inspection?.context ?? {};
  const at = useQuery("at");
  const above = (
    <>
      <a href={`/actors?kind=${kind.toLowerCase()}`}>{kind}</a>
      {namespace && ` / ${namespace}`}
    </>
  );
  const title = kind === "Shard" ? `Shard ${name}` : name;
  const log = kind === "GameServer" && <Log server={actor} />;
  if (!inspection) {
    const isForgotten = error?.code === 404;
    return (
      <>
        <Heading title={title} above={above} />
        {isForgotten && <Why actor={actor} />}
        {isForgotten ? <Empty>There is no such {kind} now.</Empty> : <Pending error={error} />}
        {isForgotten && log}
      </>
    );
  }

  const [chosen, latest] = [steps.find(({ key }) => key === at), steps.at(-1)];
  const hasEnded = inspection.gone || error?.code === 404;
  // A new owner's history is empty, and then only its inspection knows the state.
  const isLatestCurrent = latest && (hasEnded || latest.at >= (inspection.history.at(-1)?.at ?? Infinity));
  const liveState = isLatestCurrent && chart ? stateAfter(chart, latest) : inspection.state;
  const state = chosen && chart ? stateAfter(chart, chosen) : liveState;
  const lastMove = steps.slice(0, chosen && steps.indexOf(chosen) + 1).findLast(({ from, to }) => from !== to);
  const fleet = fleetOf(actor, inspection) ?? latest?.actor.pool;
  // The stream may be ahead of the inspection.
  const mark = inspection.state === liveState ? markOf(actor, inspection) : undefined;

  return (
    <>
      <Heading
        title={title}
        above={above}
        badges={
          <>
            {hasEnded ? <Badge state={liveState} /> : <Health state={liveState} />}
            {hasEnded ? <Badge state="Ended" /> : mark && isLive && <Badge state={mark} />}
          </>
        }
      >
        <Related actor={actor} fleet={fleet} inspection={inspection} />
      </Heading>
      {inspection.setAside && (
        <p class="why tone-bad" role="alert">
          {inspection.setAside}
        </p>
      )}
      {at && !chosen && steps.length > 0 && (
        <Notice>The step that this link names is no longer in the timeline.</Notice>
      )}
      <Why actor={actor} state={`${liveState} ${mark}`} />
      <div class="actor">
        <Statechart
          title="Statechart"
          note={<Moment chosen={chosen} hasEnded={hasEnded} />}
          chart={chart}
          state={state}
          step={lastMove}
        />
        <div class="stack">
          <Timeline steps={steps} chosen={chosen} handovers={handovers} />
          <Card title="Context" note={chosen && "The latest, not that of the chosen step"} class="context">
            <div class="scroll">
              <JsonTree value={context} />
            </div>
          </Card>
        </div>
      </div>
      {log}
    </>
  );
}
