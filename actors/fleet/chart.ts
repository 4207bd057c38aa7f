import { and, not } from "xstate";
import { fleetSetup } from "./behaviour.js";

const refuseIfNeedBe = { guard: "doesNotApply", actions: "refuse" } as const;
const answerOncePoolHasIt = ["awaitPool", "deferReply", "thenPublish"] as const;
const releaseUpdate = ["storeUpdate", "takeTemplate", "creditWriter", "announceRevision"] as const;
const takeReport = ["acknowledgeReport", "takeReport", "announceFailures"] as const;
const takeConfig = ["storeSnapshot", "noteConfig"] as const;
const nextStep = ["nextStep", "announceStep"] as const;
const complete = ["announceCompletion", "becomeStable"] as const;

/**
 * A message changes the record, eventless transitions carry the release as far as it can go, and `publish` then sends
 * the plan that results. Choosing and Resuming are passed through within a turn, and are never stored.
 */
export const fleetChart = fleetSetup.createMachine({
  id: "Fleet",
  context: ({ input }) => input,
  initial: "Live",
  on: {
    "api.create": { actions: "thenPublish" },
    "api.update": [refuseIfNeedBe, { actions: ["storeUpdate", "thenPublish"] }],
    "api.delete": refuseIfNeedBe,
    "fleet.verb": refuseIfNeedBe,
    "fleet.poolReported": [
      { guard: "isStaleReport", actions: "acknowledgeReport" },
      { guard: "poolHoldsMatches", actions: [...takeReport, "refuseDeletion", "stayOpen", "thenPublish"] },
      { actions: [...takeReport, "thenPublish"] },
    ],
    "fleet.analysisReported": { actions: ["acknowledgeVerdict", "takeVerdict", "thenPublish"] },
    "fleet.follow": { actions: ["addFollower", "thenPublish"] },
    "fleet.scale": { actions: ["scaleForFollower", "thenPublish"] },
    "fleet.checkConfig": { guard: "mayAwaitConfig", actions: ["checkConfig", "deferReply", "thenPublish"] },
    "record.found": { guard: "isAwaitedConfig", actions: [...takeConfig, "thenPublish"] },
    "actor.absent": { actions: ["forgetAbsentRun", "thenPublish"] },
    restored: { actions: ["resendPlan", "commandRuns", "askForConfigAgain", "thenPublish"] },
    resend: { actions: ["resendPlan", "commandRuns", "askForConfigAgain", "repeatToFollowers"] },
    deadline: { actions: "thenPublish" },
    review: { actions: ["keepUp", "announceUpkeep"] },
    publish: {
      actions: [
        "reviewRuns",
        "reviewConfig",
        "updatePlan",
        "updateStatus",
        "commandRuns",
        "sendPlan",
        "askForConfig",
        "dropSnapshots",
        "tellFollowers",
        "answerAwaited",
        "explainStatus",
        "dropAnswered",
        "setDeadline",
      ],
    },
  },
  states: {
    Live: {
      initial: "Stable",
      // Draining, since a game may reserve itself between the pool's check and its servers' end.
      always: { guard: "poolWasIdle", target: "Deleting.Draining", actions: "auditDeletion" },
      on: {
        "api.update": [
          refuseIfNeedBe,
          {
            guard: and(["changesTemplate", "mayAwaitPool"]),
            target: ".Choosing",
            actions: [...releaseUpdate, ...answerOncePoolHasIt],
          },
          { guard: "changesTemplate", target: ".Choosing", actions: [...releaseUpdate, "thenPublish"] },
          { guard: "changesSteps", target: ".Choosing", actions: ["storeUpdate", "startOver", "thenPublish"] },
        ],
        "record.found": {
          guard: "changesConfig",
          target: ".Choosing",
          actions: [...takeConfig, "takeTemplate", "creditConfigWriter", "announceRevision", "thenPublish"],
        },
        "fleet.verb": [
          refuseIfNeedBe,
          {
            guard: "undoesToOtherTemplate",
            target: ".Choosing",
            actions: ["restoreTemplate", "announceRevision", ...answerOncePoolHasIt],
          },
          { actions: ["raiseVerb", ...answerOncePoolHasIt] },
        ],
        pause: { guard: not("hasPausedSpec"), actions: "pause" },
        resume: { guard: "hasPausedSpec", actions: "unpause" },
        "api.delete": [
          refuseIfNeedBe,
          { guard: "onlyIfIdle", actions: ["closeIfIdle", ...answerOncePoolHasIt] },
          { guard: "sparesMatches", target: "Deleting.Draining", actions: "thenPublish" },
          { target: "Deleting.Ending", actions: "thenPublish" },
        ],
      },
      states: {
        Stable: { id: "Stable", description: "Current, active and stable are one set." },
        Choosing: {
          id: "Choosing",
          description: "Picks the way by which the current revision is released.",
          always: [
            { guard: "isAlreadyStable", target: "Stable", actions: "startOver" },
            { guard: "usesRollingUpdate", target: "Replacing.RollingUpdate" },
            { guard: "usesRecreate", target: "Replacing.Recreating" },
            { guard: "isFastTracked", target: "#ScalingUp" },
            { guard: "usesCanary", target: "#Stepping", actions: "beginSteps" },
            { target: "#Previewing" },
          ],
        },
        Replacing: {
          initial: "RollingUpdate",
          always: [
            { guard: "mayBeginReplacing", actions: "beginReplacing" },
            { guard: "isReplaced", target: "Stable", actions: complete },
            { guard: "isKeptBusy", actions: "allocateOldServersFirst" },
          ],
          states: {
            RollingUpdate: { description: "Replaces free servers a few at a time." },
            Recreating: { description: "Replaces all free servers at once." },
          },
        },
        Releasing: {
          initial: "Advancing",
          always: [
            { guard: "analysisFailed", target: ".Aborted", actions: ["abortForVerdict", "warnAborted"] },
            { guard: "isOverdue", target: ".Aborted", actions: ["abortForDeadline", "warnAborted"] },
          ],
          on: {
            promoteFull: {
              guard: "isInFlight",
              target: "Choosing",
              actions: ["unpause", "announceFullPromotion", "promoteFully"],
            },
            abort: [
              { guard: "returnsToStable", target: "#ScalingUp", actions: ["abortOnRequest", "warnAborted"] },
              { guard: "isInFlight", target: ".Aborted", actions: ["abortOnRequest", "warnAborted"] },
            ],
          },
          states: {
            Advancing: {
              initial: "Previewing",
              always: {
                guard: "analysisIsInconclusive",
                target: "Inconclusive",
                actions: ["haltForVerdict", "warnInconclusive"],
              },
              on: { promote: { guard: "isPausedByHand", actions: "unpause" } },
              states: {
                Previewing: {
                  id: "Previewing",
                  description: "The preview set fills.",
                  always: [
                    { guard: "isFilledForAnalysis", target: "PreAnalysis", actions: "beginWait" },
                    { guard: "passedAndPauses", target: "AwaitingPromotion" },
                    { guard: "passedPreview", target: "ScalingUp", actions: "passCheckpoint" },
                  ],
                },
                PreAnalysis: {
                  id: "PreAnalysis",
                  description: "The preview is measured.",
                  always: [
                    { guard: "passedAndPauses", target: "AwaitingPromotion" },
                    { guard: "passedPreview", target: "ScalingUp", actions: "passCheckpoint" },
                  ],
                },
                AwaitingPromotion: {
                  description: "Waits for promote, or for its timer.",
                  entry: ["beginWait", "beginPause", "announcePause"],
                  always: { guard: "isPauseOver", target: "ScalingUp", actions: "passCheckpoint" },
                  on: { promote: { target: "ScalingUp", actions: ["unpause", "passCheckpoint"] } },
                },
                Stepping: {
                  id: "Stepping",
                  description: "Works through the canary's steps.",
                  always: [
                    { guard: not("hasStepLeft"), target: "ScalingUp" },
                    { guard: "isPauseDue", actions: ["beginPause", "announcePause"] },
                    { guard: "isWeightDue", actions: ["applyWeight", "announceWeight"] },
                    { guard: "isStepDone", actions: nextStep },
                  ],
                  on: {
                    promote: [
                      { guard: "isPausedByHandAlone", actions: "unpause" },
                      { actions: ["unpause", ...nextStep] },
                    ],
                  },
                },
                ScalingUp: {
                  id: "ScalingUp",
                  description: "The current set fills to a whole pool, and then takes over.",
                  always: [
                    { guard: "maySwitch", actions: ["announceSwitch", "switchToCurrent"] },
                    { guard: "isSwitchedForAnalysis", target: "PostAnalysis", actions: "beginWait" },
                    { guard: "isSwitchStored", target: "#Stable", actions: complete },
                  ],
                },
                PostAnalysis: {
                  id: "PostAnalysis",
                  description: "The new active set is measured, while the stable one stays full.",
                  always: { guard: "passedPostAnalysis", target: "#Stable", actions: complete },
                },
              },
            },
            Inconclusive: {
              description: "An analysis could not decide, so a person has to.",
              on: {
                promote: [
                  {
                    guard: "stepWasInconclusive",
                    target: "Resuming",
                    actions: ["unpause", "overruleVerdict", ...nextStep],
                  },
                  { target: "Resuming", actions: ["unpause", "overruleVerdict"] },
                ],
              },
            },
            Resuming: {
              description: "Returns to the state that the verdict interrupted.",
              always: [
                { guard: "usesCanary", target: "#Stepping" },
                { guard: "isSwitched", target: "#PostAnalysis" },
                { target: "#PreAnalysis" },
              ],
            },
            Aborted: {
              description: "Stable takes every allocation until retry, undo or a new template.",
              on: {
                retry: { target: "#Choosing", actions: ["announceRetry", "countRetry", "startOver"] },
                abort: { actions: "explainNoChange" },
              },
            },
          },
        },
      },
    },
    Deleting: {
      initial: "Ending",
      always: { guard: "nothingIsLeft", target: "Deleted", actions: "tellFollowersOfRemoval" },
      states: {
        Draining: {
          description: "Matches play on. The name is taken until the last has ended.",
          entry: ["endFreeServers", "announceDraining"],
          on: { "api.delete": { guard: "endsMatches", target: "Ending", actions: "thenPublish" } },
        },
        Ending: {
          description: "The name is taken until the last process has exited.",
          entry: ["endAllServers", "announceEnding"],
        },
      },
    },
    Deleted: { type: "final" },
  },
});
