import type { Address } from "../../protocol/addresses.js";
import type { AnalysisStart, AnalysisVerdict, RecordFound } from "../../protocol/messages/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import { AGONES_API_VERSION, FLEET_LABEL, type AnalysisTemplateSpec } from "../../protocol/resources/index.js";
import { announce, explain, send, warn, type Effect, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { exactTimestampOf } from "./measuring.js";
import { missingTemplates } from "./templates.js";

/** A Fleet discards its own runs. The check only catches a lost message, so it grows rarer as a run grows old. */
const FLEET_CHECK_MS_MIN = 30_000;
const FLEET_CHECK_MS_MAX = 600_000;

type Change = Partial<AnalysisRunData>;

export function newRun(start: AnalysisStart, env: Env): AnalysisRunData {
  const { fleet, sets, labels, templates, args, dryRunMetrics } = start;
  const owner = { apiVersion: AGONES_API_VERSION, kind: "Fleet", ...fleet, controller: true };
  const ownership = { labels: { ...labels, [FLEET_LABEL]: fleet.name }, ownerReferences: [owner] };
  return {
    meta: { uid: env.newUid(), createdAt: env.now, generation: 1, ...ownership },
    spec: { metrics: [] },
    status: { phase: "Pending", message: "fetching its templates", startedAt: exactTimestampOf(env.now) },
    fleet,
    sets,
    request: { templates, args, dryRunMetrics, fetched: [] },
    baselines: {},
    timers: [],
    fleetCheckAt: env.now + FLEET_CHECK_MS_MIN,
  };
}

function fleetAddress({ fleet }: AnalysisRunData, env: Env): Address<"Fleet"> {
  return { kind: "Fleet", namespace: env.self.namespace, name: fleet.name };
}

export function awaitsTemplate({ request }: AnalysisRunData, { address }: RecordFound): boolean {
  return (
    address.kind === "AnalysisTemplate" && request !== undefined && missingTemplates(request).includes(address.name)
  );
}

export function* askForTemplates({ request }: AnalysisRunData, { self: { namespace } }: Env): Effects {
  for (const name of request ? missingTemplates(request) : [])
    yield send({ kind: "AnalysisTemplate", namespace, name }, { type: "record.get" });
}

export function storeTemplate({ request }: AnalysisRunData, { record }: RecordFound): Change {
  if (!request || record?.kind !== "AnalysisTemplate") return {};
  const template = { name: record.name, spec: record.data.spec.spec as AnalysisTemplateSpec };
  return { request: { ...request, fetched: [...request.fetched, template] } };
}

export function reportToFleet(run: AnalysisRunData, env: Env, verdict?: AnalysisVerdict): Effect {
  const { phase, message } = run.status;
  return send(fleetAddress(run, env), {
    type: "fleet.analysisReported",
    fleetUid: run.fleet.uid,
    run: env.self.name,
    verdict: verdict ?? (phase === "Pending" ? "Running" : phase),
    // No report follows when the run goes on to measure, so the Fleet would keep what it waited for.
    message: phase === "Pending" ? undefined : message,
  });
}

/**
 * The report lets a Fleet discard a run that it no longer knows: a late `analysis.start` can bring one back after it
 * was discarded.
 */
export function checkFleet(run: AnalysisRunData, env: Env): Effects {
  return [send(fleetAddress(run, env), { type: "record.get" }), reportToFleet(run, env)];
}

export function scheduleFleetCheck({ meta }: AnalysisRunData, { now }: Env): Change {
  return { fleetCheckAt: now + Math.min(Math.max(now - meta.createdAt, FLEET_CHECK_MS_MIN), FLEET_CHECK_MS_MAX) };
}

export function announceVerdict({ status: { phase, message } }: AnalysisRunData): Effects {
  const text = `Analysis ${phase}: ${message}`;
  const isGood = phase === "Successful" || phase === "Cancelled";
  return [explain(text), (isGood ? announce : warn)(`AnalysisRun${phase}`, text)];
}

export function showsFleetGone({ fleet }: AnalysisRunData, { address, record }: RecordFound): boolean {
  return address.kind === "Fleet" && !(record?.kind === "Fleet" && record.data.meta.uid === fleet.uid);
}

/** Ends the run, and every metric that is still going. */
export function conclude(
  run: AnalysisRunData,
  phase: Exclude<AnalysisVerdict, "Running">,
  message: string,
  env: Env,
): Change {
  const metricResults = run.status.metricResults?.map((result) =>
    result.phase === "Running" ? { ...result, phase: "Cancelled" as const, message: "the run ended first" } : result,
  );
  return {
    request: undefined,
    timers: [],
    spec: phase === "Cancelled" ? { ...run.spec, terminate: true } : run.spec,
    status: { ...run.status, phase, message, metricResults, completedAt: exactTimestampOf(env.now) },
  };
}
