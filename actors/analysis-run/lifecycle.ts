import type { Address } from "../../protocol/addresses.js";
import type { AnalysisStart, AnalysisVerdict, RecordFound } from "../../protocol/messages/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import { AGONES_API_VERSION, FLEET_LABEL, type AnalysisTemplateSpec } from "../../protocol/resources/index.js";
import type { Turn } from "../turn.js";
import { RESEND_MS, exactTimestampOf } from "./measuring.js";
import { missingTemplates } from "./templates.js";

/** A Fleet discards its own runs. The check only catches a lost message, so it grows rarer as a run grows old. */
const FLEET_CHECK_MS_MIN = 30_000;
const FLEET_CHECK_MS_MAX = 600_000;
const REPORT_RESEND_MS_MAX = 30_000;

type Change = Partial<AnalysisRunData>;

export function newRun(
  { fleet, sets, labels, templates, args, dryRunMetrics }: AnalysisStart,
  turn: Turn,
): AnalysisRunData {
  const owner = { apiVersion: AGONES_API_VERSION, kind: "Fleet", ...fleet, controller: true };
  const ownership = { labels: { ...labels, [FLEET_LABEL]: fleet.name }, ownerReferences: [owner] };
  return {
    meta: { uid: turn.newUid(), createdAt: turn.now, generation: 1, ...ownership },
    spec: { metrics: [] },
    status: { phase: "Pending", message: "fetching its templates", startedAt: exactTimestampOf(turn.now) },
    fleet,
    sets,
    request: { templates, args, dryRunMetrics, fetched: [] },
    baselines: {},
    timers: [],
    fleetCheckAt: turn.now + FLEET_CHECK_MS_MIN,
  };
}

function fleetAddress({ fleet }: AnalysisRunData, turn: Turn): Address<"Fleet"> {
  return { kind: "Fleet", namespace: turn.self.namespace, name: fleet.name };
}

export function awaitsTemplate({ request }: AnalysisRunData, { address }: RecordFound): boolean {
  return (
    address.kind === "AnalysisTemplate" && request !== undefined && missingTemplates(request).includes(address.name)
  );
}

export function askForTemplates({ request }: AnalysisRunData, turn: Turn): Change {
  for (const name of request ? missingTemplates(request) : []) {
    turn.send({ kind: "AnalysisTemplate", namespace: turn.self.namespace, name }, { type: "record.get" });
  }
  return { resendAt: turn.now + RESEND_MS };
}

export function storeTemplate({ request }: AnalysisRunData, { record }: RecordFound): Change {
  if (!request || record?.kind !== "AnalysisTemplate") return {};
  const template = { name: record.name, spec: record.data.spec.spec as AnalysisTemplateSpec };
  return { request: { ...request, fetched: [...request.fetched, template] } };
}

export function reportToFleet(run: AnalysisRunData, turn: Turn, verdict?: AnalysisVerdict): void {
  const { phase, message } = run.status;
  turn.send(fleetAddress(run, turn), {
    type: "fleet.analysisReported",
    fleetUid: run.fleet.uid,
    run: turn.self.name,
    verdict: verdict ?? (phase === "Pending" ? "Running" : phase),
    message,
  });
}

/** Reports the verdict, and sets when to do so again: the longer the Fleet has been silent, the later. */
export function reportUntilSeen(run: AnalysisRunData, turn: Turn): Change {
  reportToFleet(run, turn);
  const silentMs = turn.now - Date.parse(run.status.completedAt ?? exactTimestampOf(turn.now));
  return { resendAt: turn.now + Math.min(Math.max(silentMs, RESEND_MS), REPORT_RESEND_MS_MAX) };
}

/**
 * The report lets a Fleet discard a run that it no longer knows: a late `analysis.start` can bring one back after it
 * was discarded.
 */
export function checkFleet(run: AnalysisRunData, turn: Turn): Change {
  turn.send(fleetAddress(run, turn), { type: "record.get" });
  reportToFleet(run, turn);
  const ageMs = turn.now - run.meta.createdAt;
  return { fleetCheckAt: turn.now + Math.min(Math.max(ageMs, FLEET_CHECK_MS_MIN), FLEET_CHECK_MS_MAX) };
}

export function showsFleetGone({ fleet }: AnalysisRunData, { address, record }: RecordFound): boolean {
  return address.kind === "Fleet" && !(record?.kind === "Fleet" && record.data.meta.uid === fleet.uid);
}

/** Ends the run, and every metric that is still going. */
export function conclude(
  run: AnalysisRunData,
  phase: Exclude<AnalysisVerdict, "Running">,
  message: string,
  turn: Turn,
): Change {
  const text = `Analysis ${phase}: ${message}`;
  turn.explain(text);
  if (phase === "Successful" || phase === "Cancelled") turn.event(`AnalysisRun${phase}`, text);
  else turn.warn(`AnalysisRun${phase}`, text);
  const metricResults = run.status.metricResults?.map((result) =>
    result.phase === "Running" ? { ...result, phase: "Cancelled" as const, message: "the run ended first" } : result,
  );
  return {
    request: undefined,
    timers: [],
    spec: phase === "Cancelled" ? { ...run.spec, terminate: true } : run.spec,
    status: { ...run.status, phase, message, metricResults, completedAt: exactTimestampOf(turn.now) },
  };
}
