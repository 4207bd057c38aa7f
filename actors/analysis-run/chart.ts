import { assign, setup } from "xstate";
import { failure } from "../../protocol/errors.js";
import type { AnalysisMessage, ApiMessage } from "../../protocol/messages/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import { exceededLimit } from "../../protocol/resources/index.js";
import { behaviourOf } from "../behaviour.js";
import { explain, refuse } from "../effects.js";
import type { Delivered } from "../env.js";
import { afterUpdate, isSame } from "../metadata.js";
import * as lifecycle from "./lifecycle.js";
import * as measuring from "./measuring.js";
import { mergeTemplates, missingTemplates, TOO_LARGE } from "./templates.js";
import { judgeRun, type Judgement } from "./verdicts.js";

type Event = Delivered<AnalysisMessage | ApiMessage>;

const { on, withEnv, perform } = behaviourOf<AnalysisRunData, Event>();
const { conclude } = lifecycle;

function verdictOf({ spec, status }: AnalysisRunData): Judgement | undefined {
  return judgeRun(spec.metrics, status.metricResults ?? []);
}

/** Why the templates fetched so far cannot make a run. */
function templateProblem({ request }: AnalysisRunData): string | undefined {
  if (!request) return undefined;
  if (exceededLimit(request.fetched) === "size") return TOO_LARGE;
  const merged = missingTemplates(request).length === 0 ? mergeTemplates(request) : undefined;
  return merged?.ok === false ? merged.message : undefined;
}

const checkFleet = ["askIfFleetExists", "scheduleFleetCheck"] as const;
const measure = ["startDueMeasurements", "askProviders"] as const;

export const analysisRunChart = setup({
  types: { context: {} as AnalysisRunData, input: {} as AnalysisRunData, events: {} as Event },
  guards: {
    isFromAnotherFleet: on("analysis.start", (run, { fleet }) => fleet.uid !== run.fleet.uid),
    isFleetCheckDue: withEnv(({ fleetCheckAt }, { now }) => now >= fleetCheckAt),
    isFleetGone: on("record.found", lifecycle.showsFleetGone),
    isTemplateMissing: on("record.found", (run, found) => lifecycle.awaitsTemplate(run, found) && !found.record),
    isAwaitedTemplate: on("record.found", lifecycle.awaitsTemplate),
    areTemplatesInvalid: ({ context }) => templateProblem(context) !== undefined,
    hasAllTemplates: ({ context }) => context.request !== undefined && missingTemplates(context.request).length === 0,
    isAboutASet: on("record.found", (_run, { address }) => address.kind === "GameServerSet"),
    hasAllBaselines: ({ context }) => measuring.missingBaselines(context).length === 0,
    hasPassed: ({ context }) => verdictOf(context)?.phase === "Successful",
    hasFailed: ({ context }) => verdictOf(context)?.phase === "Failed",
    couldNotMeasure: ({ context }) => verdictOf(context)?.phase === "Error",
    isInconclusive: ({ context }) => verdictOf(context)?.phase === "Inconclusive",
    isVerdictUnseen: ({ context }) => !context.verdictSeen,
    changesSpec: on("api.update", (run, { spec }) => !isSame(spec, run.spec)),
  },
  actions: {
    storeTemplate: assign(on("record.found", lifecycle.storeTemplate)),
    copyTemplates: assign(({ context }) => {
      const merged = context.request && mergeTemplates(context.request);
      const status = { ...context.status, message: "reading the fleet's totals" };
      return merged?.ok ? { request: undefined, spec: merged.value, status } : {};
    }),
    storeBaselines: assign(on("record.found", measuring.storeBaselines)),
    scheduleMetrics: assign(withEnv(measuring.scheduleMetrics)),
    startDueMeasurements: assign(
      withEnv((run, env) => measuring.startMeasurements(run, env, ({ dueAt }) => dueAt <= env.now)),
    ),
    restartLostMeasurements: assign(
      withEnv((run, env) => measuring.startMeasurements(run, env, ({ underWay }) => underWay !== undefined)),
    ),
    recordAnswer: assign(on("http.answered", measuring.recordAnswer)),
    recordFleetHealth: assign(on("record.found", measuring.recordFleetHealth)),
    recordMatches: assign(on("analysis.matchesCounted", measuring.recordMatches)),
    recordVerdict: assign(
      withEnv((run, env) => {
        const verdict = verdictOf(run);
        return verdict ? conclude(run, verdict.phase, verdict.message, env) : {};
      }),
    ),
    recordMissingTemplate: assign(
      on("record.found", (run, { address, env }) => {
        const message = `AnalysisTemplate ${address.name} does not exist: apply it, then retry the release`;
        return conclude(run, "Error", message, env);
      }),
    ),
    recordInvalidTemplates: assign(withEnv((run, env) => conclude(run, "Error", templateProblem(run) ?? "", env))),
    recordCancellation: assign(
      withEnv((run, env) => conclude(run, "Cancelled", "the release no longer needs it", env)),
    ),
    noteVerdictSeen: assign({ verdictSeen: true }),
    scheduleFleetCheck: assign(withEnv(lifecycle.scheduleFleetCheck)),
    updateMetadata: assign(
      on("api.update", (run, { meta }) => ({ meta: afterUpdate(run, { meta, spec: run.spec }).meta })),
    ),

    askForTemplates: perform(withEnv(lifecycle.askForTemplates)),
    askForBaselines: perform(withEnv(measuring.askForBaselines)),
    askProviders: perform(withEnv(measuring.askProviders)),
    askIfFleetExists: perform(withEnv(lifecycle.checkFleet)),
    report: perform(withEnv(lifecycle.reportToFleet)),
    reportCancelled: perform(withEnv((run, env) => lifecycle.reportToFleet(run, env, "Cancelled"))),
    announceVerdict: perform(withEnv(lifecycle.announceVerdict)),
    explainMeasurements: perform(withEnv(measuring.explainMeasurements)),
    explainFleetGone: perform(({ context }) => explain(`Fleet ${context.fleet.name} is gone`)),
    refuseSpecChange: perform(() =>
      refuse(failure("Invalid", "a run's spec cannot be changed: edit its AnalysisTemplate", "spec")),
    ),
    refuseWhileRunning: perform(({ context }) => {
      const remedy = `end it with "stadion rollout abort ${context.fleet.name}" or "promote --full"`;
      return refuse(failure("NotApplicable", `a release is waiting for this run: ${remedy}`));
    }),
  },
}).createMachine({
  id: "AnalysisRun",
  context: ({ input }) => input,
  initial: "Requested",
  on: {
    restored: {},
    // A new Fleet of the same name may reuse a run's name. The check removes whichever run is the orphan.
    "analysis.start": [{ guard: "isFromAnotherFleet", actions: checkFleet }, { actions: "report" }],
    "record.found": { guard: "isFleetGone", target: ".Removed", actions: "explainFleetGone" },
    "api.update": [{ guard: "changesSpec", actions: "refuseSpecChange" }, { actions: "updateMetadata" }],
    deadline: { guard: "isFleetCheckDue", actions: checkFleet },
  },
  states: {
    Requested: { on: { "analysis.start": { target: "Active", actions: "report" } } },
    Active: {
      initial: "FetchingTemplates",
      on: {
        "analysis.cancel": { target: "Finished.Cancelled", actions: "recordCancellation" },
        "analysis.discard": { target: "Removed", actions: "reportCancelled" },
        "api.delete": { actions: "refuseWhileRunning" },
      },
      states: {
        FetchingTemplates: {
          entry: "askForTemplates",
          always: [
            { guard: "areTemplatesInvalid", target: "#Error", actions: "recordInvalidTemplates" },
            { guard: "hasAllTemplates", target: "TakingBaseline", actions: "copyTemplates" },
          ],
          on: {
            "record.found": [
              { guard: "isTemplateMissing", target: "#Error", actions: "recordMissingTemplate" },
              { guard: "isAwaitedTemplate", actions: "storeTemplate" },
            ],
            resend: { actions: "askForTemplates" },
            restored: { actions: "askForTemplates" },
          },
        },
        TakingBaseline: {
          entry: "askForBaselines",
          always: { guard: "hasAllBaselines", target: "Measuring" },
          on: {
            "record.found": { guard: "isAboutASet", actions: "storeBaselines" },
            resend: { actions: "askForBaselines" },
            restored: { actions: "askForBaselines" },
          },
        },
        Measuring: {
          entry: ["scheduleMetrics", ...measure],
          always: [
            { guard: "hasFailed", target: "#Failed", actions: "recordVerdict" },
            { guard: "couldNotMeasure", target: "#Error", actions: "recordVerdict" },
            { guard: "isInconclusive", target: "#Inconclusive", actions: "recordVerdict" },
            { guard: "hasPassed", target: "#Successful", actions: "recordVerdict" },
          ],
          on: {
            "http.answered": { actions: ["recordAnswer", "explainMeasurements"] },
            "record.found": { guard: "isAboutASet", actions: ["recordFleetHealth", "explainMeasurements"] },
            "analysis.matchesCounted": { actions: ["recordMatches", "explainMeasurements"] },
            deadline: [{ guard: "isFleetCheckDue", actions: [...checkFleet, ...measure] }, { actions: measure }],
            restored: { actions: ["restartLostMeasurements", "askProviders"] },
          },
        },
      },
    },
    Finished: {
      entry: ["announceVerdict", "report"],
      initial: "Successful",
      on: {
        "analysis.reportSeen": { actions: "noteVerdictSeen" },
        "analysis.cancel": { actions: "report" },
        "analysis.discard": { target: "Removed", actions: "report" },
        "api.delete": [{ guard: "isVerdictUnseen", actions: "refuseWhileRunning" }, { target: "Removed" }],
        resend: { actions: "report" },
        restored: { guard: "isVerdictUnseen", actions: "report" },
      },
      states: {
        Successful: { id: "Successful" },
        Failed: { id: "Failed" },
        Error: { id: "Error" },
        Inconclusive: { id: "Inconclusive" },
        Cancelled: {},
      },
    },
    Removed: { type: "final" },
  },
});
