import type { ServerRef, ServerView } from "../../../../protocol/messages/host-link.js";
import {
  REPORT_TEXT_LENGTH_MAX,
  type LastSeen,
  type ServerReport,
} from "../../../../protocol/messages/host-reports.js";
import {
  isHeldView,
  isLeavingView,
  sparesMatch,
  stepsAfter,
  type Placement,
  type ServerFacts,
} from "../../../../protocol/messages/host-runtime.js";

/** A server as the agent knows it, from the first command about it until it is forgotten. */
export interface HostedServer {
  server: ServerRef;
  shard: number;
  attempt: number;
  view: ServerView;
  /** The journal sequence that brought the view. */
  viewSequence: number;
  /** Absent if the runtime has never kept the server. */
  placement?: Placement;
  /** `placing` lasts until the runtime has kept the server and found its ports unbound. It is never reported. */
  facts: Omit<ServerFacts, "phase"> & { phase: ServerFacts["phase"] | "placing" | "refused" };
  isQueued?: boolean;
  isStopping?: boolean;
  /** True from a `describe` until a view shows that the server has a record again. */
  isOrphan?: boolean;
}

export function isAlive({ facts: { phase } }: HostedServer): boolean {
  return phase !== "refused" && phase !== "ended";
}

/** These counts never fall, so a view with lower ones comes from a record that was restored from a backup. */
export function isAheadOf(hosted: HostedServer, { allocations, lastStep }: ServerView): boolean {
  return isAlive(hosted) && (hosted.view.allocations > allocations || hosted.view.lastStep > lastStep);
}

/** The game has called Allocate or Reserve, and may be in a match, but the view was decided without that call. */
export function hasUnseenHold(hosted: HostedServer, view: ServerView): boolean {
  const steps = isAlive(hosted) && !hosted.isStopping ? stepsAfter(hosted.facts.steps, view) : [];
  return steps.some(({ sdk }) => sdk.call === "allocate" || sdk.call === "reserve");
}

const truncated = (text: string): string => text.slice(0, REPORT_TEXT_LENGTH_MAX);

function lastSeenOf(view: ServerView): LastSeen {
  const { labels, annotations, createdAt, matchId, loading, reservedUntil, counters, lists, players } = view;
  return { labels, annotations, createdAt, matchId, loading, reservedUntil, counters, lists, players };
}

/** `era` is that of the shard's last commands, if any have come. */
export function reportOf(hosted: HostedServer, era: number | undefined): ServerReport | undefined {
  const { server, attempt, placement, facts, view, isOrphan } = hosted;
  if (facts.phase === "placing") return undefined;
  const { phase, fault, exit, note } = facts;
  const { revision, state, allocations, lastStep } = view;
  const steps = stepsAfter(facts.steps, view);
  const mayBeAhead = isAlive(hosted) && (isOrphan || era === undefined || view.era !== era);
  return {
    server,
    attempt,
    phase,
    ports: placement?.ports,
    steps: steps.length > 0 ? steps : undefined,
    fault: fault && { ...fault, message: truncated(fault.message) },
    exit,
    note: note && truncated(note),
    seen: { revision, state, allocations, lastStep },
    lastSeen: mayBeAhead ? lastSeenOf(view) : undefined,
  };
}

/** Whether the record reflects all that there is to report. A refusal or an end is settled only by `forget`. */
export function isRecorded({ facts, view, isOrphan }: HostedServer): boolean {
  if (facts.phase === "placing") return true;
  if (isOrphan || facts.phase === "refused" || facts.phase === "ended") return false;
  if (isLeavingView(view) && view.heard !== "nothing") return stepsAfter(facts.steps, view).length === 0;
  return (
    (view.heard === "running" || view.heard === facts.phase) &&
    stepsAfter(facts.steps, view).length === 0 &&
    view.hostNote === (facts.note && truncated(facts.note)) &&
    (!facts.fault || (sparesMatch(facts.fault) && isHeldView(view)))
  );
}

/** A report would tell a shard of this era nothing but that the server still runs. */
export function isSettled(hosted: HostedServer, era: number | undefined): boolean {
  const { facts, view } = hosted;
  return facts.phase === "running" && !facts.fault && view.era === era && !isLeavingView(view) && isRecorded(hosted);
}
