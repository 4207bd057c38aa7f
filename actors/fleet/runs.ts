/** Keeps the Fleet's AnalysisRuns in step with its release. */
import type { Address } from "../../protocol/addresses.js";
import type { ActorAbsent, AnalysisReported, AnalysisStart } from "../../protocol/messages/index.js";
import type { FleetData, FleetRun, RunPurpose } from "../../protocol/records/index.js";
import { FLEET_LABEL, REVISION_LABEL, type AnalysisReference } from "../../protocol/resources/index.js";
import { announce, send, type Effects } from "../effects.js";
import type { Delivered, Env } from "../env.js";
import { isPoolUpToDate, runFor } from "./gates.js";
import { isClosing } from "./plan.js";
import { currentOf, isCurrentActive, revisionOf } from "./revisions.js";
import { blueGreenOf, canaryOf, currentStep } from "./strategy.js";

/** So many successful past runs are kept, and as many others. */
const PAST_RUNS_KEPT = 5;
const MESSAGE_LENGTH_MAX = 1024;
const PURPOSES: RunPurpose[] = ["pre", "post", "step", "background"];

const isOver = ({ verdict }: FleetRun): boolean => verdict !== undefined && verdict !== "Running";
const addressOf = (name: string, { self }: Env): Address => ({ kind: "AnalysisRun", namespace: self.namespace, name });

/** The analysis that should be going on now for this purpose. */
function referenceFor(data: FleetData, state: string, purpose: RunPurpose): AnalysisReference | undefined {
  const { step = 0, fastTrack } = data.attempt;
  if (state === "Aborted" || fastTrack || isClosing(data)) return undefined;
  switch (purpose) {
    case "pre":
      return state === "PreAnalysis" ? blueGreenOf(data)?.prePromotionAnalysis : undefined;
    case "post":
      return state === "PostAnalysis" ? blueGreenOf(data)?.postPromotionAnalysis : undefined;
    case "step":
      return currentStep(data)?.analysis;
    case "background": {
      const analysis = canaryOf(data)?.analysis;
      return step >= (analysis?.startingStep ?? 0) && !isCurrentActive(data) ? analysis : undefined;
    }
  }
}

function startMessage(data: FleetData, reference: AnalysisReference, { self }: Env): AnalysisStart {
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

function startMissingRuns(data: FleetData, state: string): FleetData {
  let { runs, runsStarted } = data;
  for (const purpose of PURPOSES) {
    // A run measures the fleet as the release has arranged it, so the pool has to have that arrangement first.
    if (!referenceFor(data, state, purpose) || runFor(data, purpose) || !isPoolUpToDate(data)) continue;
    const { set, number } = currentOf(data);
    const name = `${set}-${number}-${purpose}-${++runsStarted}`;
    const step = purpose === "step" ? data.attempt.step : undefined;
    runs = [...runs, { name, set, purpose, step, relevance: "current" }];
  }
  return { ...data, runs, runsStarted };
}

function reviewRelevance(data: FleetData, state: string): FleetRun[] {
  const kept = { successful: 0, other: 0 };
  const relevanceOf = (run: FleetRun): FleetRun["relevance"] => {
    if (isClosing(data) || !data.revisions.some(({ set }) => set === run.set)) return "discarded";
    if (run.relevance === "current") {
      const isWanted = runFor(data, run.purpose) === run && referenceFor(data, state, run.purpose) !== undefined;
      return isWanted || (isOver(run) && run.purpose !== "step") ? "current" : "past";
    }
    if (run.relevance === "discarded" || !isOver(run)) return run.relevance;
    return ++kept[run.verdict === "Successful" ? "successful" : "other"] > PAST_RUNS_KEPT ? "discarded" : "past";
  };
  const newestFirst = data.runs.toReversed().map((run) => {
    const relevance = relevanceOf(run);
    return relevance === run.relevance ? run : { ...run, relevance };
  });
  return newestFirst.toReversed();
}

export function reviewRuns(data: FleetData, state: string): FleetData {
  return startMissingRuns({ ...data, runs: reviewRelevance(data, state) }, state);
}

/** Whether the run has yet to show that it has the Fleet's last command. */
export function awaitsRun(run: FleetRun): boolean {
  return run.relevance === "current" ? run.verdict === undefined : run.relevance === "discarded" || !isOver(run);
}

/** Starts, cancels or discards the runs that `before` does not have as they are now; without it, all that are awaited. */
export function* commandRuns(data: FleetData, state: string, env: Env, before?: FleetData): Effects {
  for (const run of data.runs.filter(awaitsRun)) {
    const earlier = before?.runs.find(({ name }) => name === run.name);
    if (earlier?.relevance === run.relevance) continue;
    if (before && !earlier) yield announce("AnalysisStarted", `AnalysisRun ${run.name} has started`);
    const reference = run.relevance === "current" ? referenceFor(data, state, run.purpose) : undefined;
    const stop = run.relevance === "past" ? "analysis.cancel" : "analysis.discard";
    yield send(addressOf(run.name, env), reference ? startMessage(data, reference, env) : { type: stop });
  }
}

function reportedRun({ meta, runs }: FleetData, { fleetUid, run }: AnalysisReported): FleetRun | undefined {
  return fleetUid === meta.uid ? runs.find(({ name }) => name === run) : undefined;
}

export function* acknowledgeVerdict(data: FleetData, report: Delivered<AnalysisReported>): Effects {
  const [address, known] = [addressOf(report.run, report.env), reportedRun(data, report)];
  // A start that arrives late makes a run that the Fleet has given up.
  if (!known) yield send(address, { type: "analysis.discard" });
  else if (report.verdict !== "Running") yield send(address, { type: "analysis.reportSeen" });
  if (known?.relevance === "current" && !isOver(known) && report.verdict === "Successful")
    yield announce("AnalysisSuccessful", `AnalysisRun ${known.name} has passed`);
}

export function takeVerdict(data: FleetData, report: AnalysisReported): FleetData {
  const known = reportedRun(data, report);
  if (!known || isOver(known)) return data;
  const updated = { ...known, verdict: report.verdict, message: report.message?.slice(0, MESSAGE_LENGTH_MAX) };
  // A run that something else has cancelled decides nothing, and its gate starts another.
  if (known.relevance === "current" && report.verdict === "Cancelled") updated.relevance = "past";
  return { ...data, runs: data.runs.map((run) => (run === known ? updated : run)) };
}

/** Only "no such run" ends a discard: a report may be an older one. */
export function forgetAbsentRun(data: FleetData, { address }: ActorAbsent): FleetData {
  if (address.kind !== "AnalysisRun") return data;
  return { ...data, runs: data.runs.filter(({ name, relevance }) => name !== address.name || relevance === "current") };
}
