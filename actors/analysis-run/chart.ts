import { assertEvent, assign, setup } from "xstate";
import { failure } from "../../protocol/errors.js";
import type { AnalysisMessage, ApiMessage } from "../../protocol/messages/index.js";
import type { AnalysisRunData } from "../../protocol/records/index.js";
import { exceededLimit } from "../../protocol/resources/index.js";
import { given } from "../given.js";
import { afterUpdate, isSame } from "../metadata.js";
import type { Delivered } from "../turn.js";
import {
  askForTemplates,
  awaitsTemplate,
  checkFleet,
  conclude,
  reportToFleet,
  reportUntilSeen,
  showsFleetGone,
  storeTemplate,
} from "./lifecycle.js";
import {
  askForBaselines,
  missingBaselines,
  recordAnswer,
  recordFleetHealth,
  scheduleMetrics,
  startMeasurements,
  storeBaselines,
} from "./measuring.js";
import { mergeTemplates, missingTemplates, TOO_LARGE } from "./templates.js";
import { judgeRun, type Judgement } from "./verdicts.js";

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

export const analysisRunChart = setup({
  types: {
    context: {} as AnalysisRunData,
    input: {} as AnalysisRunData,
    events: {} as Delivered<AnalysisMessage | ApiMessage>,
  },
  guards: {
    isFromAnotherFleet: ({ context, event }) =>
      event.type === "analysis.start" && event.fleet.uid !== context.fleet.uid,
    isFleetGone: ({ context, event }) => event.type === "record.found" && showsFleetGone(context, event),
    isTemplateMissing: ({ context, event }) =>
      event.type === "record.found" && awaitsTemplate(context, event) && !event.record,
    isAwaitedTemplate: ({ context, event }) => event.type === "record.found" && awaitsTemplate(context, event),
    areTemplatesInvalid: ({ context }) => templateProblem(context) !== undefined,
    hasAllTemplates: ({ context }) => context.request !== undefined && missingTemplates(context.request).length === 0,
    isAboutASet: ({ event }) => event.type === "record.found" && event.address.kind === "GameServerSet",
    hasAllBaselines: ({ context }) => missingBaselines(context).length === 0,
    hasPassed: ({ context }) => verdictOf(context)?.phase === "Successful",
    hasFailed: ({ context }) => verdictOf(context)?.phase === "Failed",
    couldNotMeasure: ({ context }) => verdictOf(context)?.phase === "Error",
    isInconclusive: ({ context }) => verdictOf(context)?.phase === "Inconclusive",
    isVerdictUnseen: ({ context }) => context.resendAt !== undefined,
    changesSpec: ({ context, event }) => event.type === "api.update" && !isSame(event.spec, context.spec),
  },
  actions: {
    askForTemplates: assign(({ context, event }) => askForTemplates(context, event.turn)),
    storeTemplate: assign(given(storeTemplate)),
    copyTemplates: assign(({ context }) => {
      const merged = context.request && mergeTemplates(context.request);
      const status = { ...context.status, message: "reading the fleet's totals" };
      return merged?.ok ? { request: undefined, spec: merged.value, status } : {};
    }),
    askForBaselines: assign(({ context, event }) => askForBaselines(context, event.turn)),
    storeBaselines: assign(given(storeBaselines)),
    scheduleMetrics: assign(({ context, event }) => scheduleMetrics(context, event.turn)),
    startDueMeasurements: assign(({ context, event: { turn } }) =>
      startMeasurements(context, turn, ({ dueAt }) => dueAt <= turn.now),
    ),
    repeatLostMeasurements: assign(({ context, event }) =>
      startMeasurements(context, event.turn, ({ underWay }) => underWay !== undefined),
    ),
    recordAnswer: assign(given(recordAnswer)),
    recordFleetHealth: assign(given(recordFleetHealth)),

    recordVerdict: assign(({ context, event }) => {
      const verdict = verdictOf(context);
      return verdict ? conclude(context, verdict.phase, verdict.message, event.turn) : {};
    }),
    recordMissingTemplate: assign(({ context, event }) => {
      assertEvent(event, "record.found");
      const message = `AnalysisTemplate ${event.address.name} does not exist: apply it, then retry the release`;
      return conclude(context, "Error", message, event.turn);
    }),
    recordInvalidTemplates: assign(({ context, event }) =>
      conclude(context, "Error", templateProblem(context) ?? "", event.turn),
    ),
    recordCancellation: assign(({ context, event }) =>
      conclude(context, "Cancelled", "the release no longer needs it", event.turn),
    ),

    report: ({ context, event }) => reportToFleet(context, event.turn),
    reportCancelled: ({ context, event }) => reportToFleet(context, event.turn, "Cancelled"),
    reportUntilSeen: assign(({ context, event }) => reportUntilSeen(context, event.turn)),
    stopReporting: assign({ resendAt: undefined }),
    checkFleet: assign(({ context, event }) => checkFleet(context, event.turn)),
    checkFleetIfDue: assign(({ context, event: { turn } }) =>
      turn.now >= context.fleetCheckAt ? checkFleet(context, turn) : {},
    ),
    explainFleetGone: ({ context, event }) => event.turn.explain(`Fleet ${context.fleet.name} is gone`),

    updateMetadata: assign(({ context, event }) => {
      assertEvent(event, "api.update");
      return { meta: afterUpdate(context, { meta: event.meta, spec: context.spec }).meta };
    }),
    refuseSpecChange: ({ event }) =>
      event.turn.refuse(failure("Invalid", "a run's spec cannot be changed: edit its AnalysisTemplate", "spec")),
    refuseWhileRunning: ({ context, event }) => {
      const remedy = `end it with "stadion rollout abort ${context.fleet.name}" or "promote --full"`;
      event.turn.refuse(failure("NotApplicable", `a release is waiting for this run: ${remedy}`));
    },
  },
}).createMachine({
  id: "AnalysisRun",
  context: ({ input }) => input,
  initial: "Requested",
  on: {
    // A new Fleet of the same name may reuse a run's name. The check removes whichever run is the orphan.
    "analysis.start": [{ guard: "isFromAnotherFleet", actions: "checkFleet" }, { actions: "report" }],
    "record.found": { guard: "isFleetGone", target: ".Removed", actions: "explainFleetGone" },
    "api.update": [{ guard: "changesSpec", actions: "refuseSpecChange" }, { actions: "updateMetadata" }],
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
            deadline: { actions: ["checkFleetIfDue", "askForTemplates"] },
            restored: { actions: "askForTemplates" },
          },
        },
        TakingBaseline: {
          entry: "askForBaselines",
          always: { guard: "hasAllBaselines", target: "Measuring" },
          on: {
            "record.found": { guard: "isAboutASet", actions: "storeBaselines" },
            deadline: { actions: ["checkFleetIfDue", "askForBaselines"] },
            restored: { actions: "askForBaselines" },
          },
        },
        Measuring: {
          entry: ["scheduleMetrics", "startDueMeasurements"],
          always: [
            { guard: "hasFailed", target: "#Failed", actions: "recordVerdict" },
            { guard: "couldNotMeasure", target: "#Error", actions: "recordVerdict" },
            { guard: "isInconclusive", target: "#Inconclusive", actions: "recordVerdict" },
            { guard: "hasPassed", target: "#Successful", actions: "recordVerdict" },
          ],
          on: {
            "http.answered": { actions: "recordAnswer" },
            "record.found": { guard: "isAboutASet", actions: "recordFleetHealth" },
            deadline: { actions: ["checkFleetIfDue", "startDueMeasurements"] },
            restored: { actions: "repeatLostMeasurements" },
          },
        },
      },
    },
    Finished: {
      entry: "reportUntilSeen",
      initial: "Successful",
      on: {
        "analysis.reportSeen": { actions: "stopReporting" },
        "analysis.cancel": { actions: "report" },
        "analysis.discard": { target: "Removed", actions: "report" },
        "api.delete": [{ guard: "isVerdictUnseen", actions: "refuseWhileRunning" }, { target: "Removed" }],
        deadline: [
          { guard: "isVerdictUnseen", actions: ["checkFleetIfDue", "reportUntilSeen"] },
          { actions: "checkFleetIfDue" },
        ],
        restored: { guard: "isVerdictUnseen", actions: "reportUntilSeen" },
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
