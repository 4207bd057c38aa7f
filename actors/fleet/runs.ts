/** Keeps the Fleet's AnalysisRuns in step with its release. */
import type { Address } from "../../protocol/addresses.js";
import type { ActorAbsent, AnalysisReported, AnalysisStart } from "../../protocol/messages/index.js";
import type { FleetData, FleetRun, RunPurpose } from "../../protocol/records/index.js";
import { FLEET_LABEL, REVISION_LABEL, type AnalysisReference } from "../../protocol/resources/index.js";
import type { Delivered, Turn } from "../turn.js";
import { isPoolUpToDate, runFor } from "./gates.js";
import { isClosing } from "./plan.js";
import { currentOf, isCurrentActive, revisionOf } from "./revisions.js";
import { blueGreenOf, canaryOf, stepInHand } from "./strategy.js";

const RESEND_MS = 2000;
/** So many successful past runs are kept, and as many others. */
const PAST_RUNS_KEPT = 5;
const MESSAGE_LENGTH_MAX = 1024;
const PURPOSES: RunPurpose[] = ["pre", "post", "step", "background"];

const isOver = ({ verdict }: FleetRun): boolean => verdict !== undefined && verdict !== "Running";
const addressOf = (name: string, { self }: Turn): Address => ({ kind: "AnalysisRun", namespace: self.namespace, name });

/** The analysis that should be going on now for this purpose. */
function referenceFor(data: FleetData, purpose: RunPurpose): AnalysisReference | undefined {
  const { stage, step = 0, abort, fastTrack } = data.attempt;
  if (abort || fastTrack || stage === "Stable" || isClosing(data)) return undefined;
  switch (purpose) {
    case "pre":
      return stage === "PreAnalysis" ? blueGreenOf(data)?.prePromotionAnalysis : undefined;
    case "post":
      return stage === "PostAnalysis" ? blueGreenOf(data)?.postPromotionAnalysis : undefined;
    case "step":
      return stepInHand(data)?.analysis;
    case "background": {
      const analysis = canaryOf(data)?.analysis;
      return step >= (analysis?.startingStep ?? 0) && !isCurrentActive(data) ? analysis : undefined;
    }
  }
}

function startMessage(data: FleetData, reference: AnalysisReference, { self }: Turn): AnalysisStart {
  const current = currentOf(data);
  const revision = String(current.number);
  const given = (reference.args ?? []).flatMap(({ name, value }) =>
    value === undefined ? [] : [[name, value] as const],
  );
  return {
    type: "analysis.start",
    fleet: { name: self.name, uid: data.meta.uid },
    templates: reference.templates.map(({ templateName }) => templateName),
    args: {
      fleet: self.name,
      namespace: self.namespace,
      revision,
      "stable-revision": String(revisionOf(data, data.stable).number),
      ...Object.fromEntries(given),
    },
    dryRunMetrics: (reference.dryRun ?? []).map(({ metricName }) => metricName),
    sets: { current: current.set, stable: data.stable },
    labels: { [FLEET_LABEL]: self.name, [REVISION_LABEL]: revision },
  };
}

function startMissingRuns(data: FleetData, turn: Turn): FleetData {
  let { runs, runsStarted } = data;
  for (const purpose of PURPOSES) {
    // A run measures the fleet as the release has arranged it, so the pool has to have that arrangement first.
    if (!referenceFor(data, purpose) || runFor(data, purpose) || !isPoolUpToDate(data)) continue;
    const { set, number } = currentOf(data);
    const name = `${set}-${number}-${purpose}-${++runsStarted}`;
    turn.event("AnalysisStarted", `AnalysisRun ${name} has started`);
    runs = [
      ...runs,
      { name, set, purpose, step: purpose === "step" ? data.attempt.step : undefined, standing: "counts" },
    ];
  }
  return { ...data, runs, runsStarted };
}

function reviewStandings(data: FleetData): FleetRun[] {
  const kept = { successful: 0, other: 0 };
  const standingOf = (run: FleetRun): FleetRun["standing"] => {
    if (isClosing(data) || !data.revisions.some(({ set }) => set === run.set)) return "discarded";
    if (run.standing === "counts") {
      const isWanted = runFor(data, run.purpose) === run && referenceFor(data, run.purpose) !== undefined;
      return isWanted || (isOver(run) && run.purpose !== "step") ? "counts" : "past";
    }
    if (run.standing === "discarded" || !isOver(run)) return run.standing;
    return ++kept[run.verdict === "Successful" ? "successful" : "other"] > PAST_RUNS_KEPT ? "discarded" : "past";
  };
  const newestFirst = data.runs.toReversed().map((run) => {
    const standing = standingOf(run);
    return standing === run.standing ? run : { ...run, standing, resendAt: undefined };
  });
  return newestFirst.toReversed();
}

function commandRun(data: FleetData, run: FleetRun, turn: Turn): FleetRun {
  const isDone = run.standing === "counts" ? run.verdict !== undefined : run.standing === "past" && isOver(run);
  if (isDone) return { ...run, resendAt: undefined };
  if (turn.now < (run.resendAt ?? 0)) return run;
  const reference = run.standing === "counts" ? referenceFor(data, run.purpose) : undefined;
  const stop = run.standing === "past" ? "analysis.cancel" : "analysis.discard";
  turn.send(addressOf(run.name, turn), reference ? startMessage(data, reference, turn) : { type: stop });
  return { ...run, resendAt: turn.now + RESEND_MS };
}

export function directRuns(data: FleetData, turn: Turn): FleetData {
  const next = startMissingRuns({ ...data, runs: reviewStandings(data) }, turn);
  return { ...next, runs: next.runs.map((run) => commandRun(next, run, turn)) };
}

export function resendCommandsNow(data: FleetData): FleetData {
  return { ...data, runs: data.runs.map((run) => ({ ...run, resendAt: undefined })) };
}

export function takeVerdict(data: FleetData, { turn, ...report }: Delivered<AnalysisReported>): FleetData {
  const address = addressOf(report.run, turn);
  const known = report.fleetUid === data.meta.uid ? data.runs.find(({ name }) => name === report.run) : undefined;
  // A start that arrives late makes a run that the Fleet has given up.
  if (!known) turn.send(address, { type: "analysis.discard" });
  else if (report.verdict !== "Running") turn.send(address, { type: "analysis.reportSeen" });
  if (!known || isOver(known)) return data;
  const updated = { ...known, verdict: report.verdict, message: report.message?.slice(0, MESSAGE_LENGTH_MAX) };
  if (known.standing === "counts" && report.verdict === "Successful") {
    turn.event("AnalysisSuccessful", `AnalysisRun ${known.name} has passed`);
  }
  // A run that something else has cancelled decides nothing, and its gate starts another.
  if (known.standing === "counts" && report.verdict === "Cancelled") updated.standing = "past";
  return { ...data, runs: data.runs.map((run) => (run === known ? updated : run)) };
}

/** Only "no such run" ends a discard: a report may be an older one. */
export function forgetAbsentRun(data: FleetData, { address }: ActorAbsent): FleetData {
  if (address.kind !== "AnalysisRun") return data;
  return { ...data, runs: data.runs.filter(({ name, standing }) => name !== address.name || standing === "counts") };
}
