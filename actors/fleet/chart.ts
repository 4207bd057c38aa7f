import type { Stage } from "../../protocol/records/index.js";
import { fleetSetup } from "./behaviour.js";

const enter = (stage: Stage) => ({ type: "noteStage", params: { stage } }) as const;
const refuseIfNeedBe = { guard: "doesNotApply", actions: "refuse" } as const;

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
    "fleet.poolReported": { actions: ["takeReport", "thenPublish"] },
    "fleet.analysisReported": { actions: ["takeVerdict", "thenPublish"] },
    "fleet.follow": { actions: ["addFollower", "thenPublish"] },
    "fleet.scale": { actions: ["scaleForFollower", "thenPublish"] },
    "actor.absent": { actions: ["forgetAbsentRun", "thenPublish"] },
    restored: { actions: ["resendUnanswered", "thenPublish"] },
    deadline: { actions: "thenPublish" },
    review: { actions: "keepUp" },
    publish: { actions: "publish" },
  },
  states: {
    Live: {
      initial: "Stable",
      always: { guard: "poolWasIdle", target: "Deleting.Ending" },
      on: {
        "api.update": [
          refuseIfNeedBe,
          { guard: "changesTemplate", target: ".Choosing", actions: ["releaseUpdate", "thenPublish"] },
          { guard: "changesSteps", target: ".Choosing", actions: ["storeUpdate", "startOver", "thenPublish"] },
        ],
        "fleet.verb": [
          refuseIfNeedBe,
          {
            guard: "undoesToOtherTemplate",
            target: ".Choosing",
            actions: ["restoreTemplate", "answerOncePoolHasIt", "thenPublish"],
          },
          { actions: ["raiseVerb", "answerOncePoolHasIt", "thenPublish"] },
        ],
        "api.delete": [
          refuseIfNeedBe,
          { guard: "onlyIfIdle", actions: ["askPoolIfIdle", "thenPublish"] },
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
            { guard: "usesCanary", target: "#Stepping" },
            { target: "#Previewing" },
          ],
        },
        Replacing: {
          initial: "RollingUpdate",
          always: [
            { guard: "mayBeginReplacing", actions: "beginReplacing" },
            { guard: "isReplaced", target: "Stable", actions: "becomeStable" },
            { guard: "isKeptBusy", actions: "allocateOldServersFirst" },
          ],
          states: {
            RollingUpdate: { description: "Replaces free servers a few at a time.", entry: enter("RollingUpdate") },
            Recreating: { description: "Replaces all free servers at once.", entry: enter("Recreating") },
          },
        },
        Releasing: {
          initial: "Advancing",
          always: [
            { guard: "analysisFailed", target: ".Aborted", actions: "abortForVerdict" },
            { guard: "isOverdue", target: ".Aborted", actions: "abortForDeadline" },
          ],
          on: {
            promote: { actions: "unpause" },
            promoteFull: { target: "Choosing", actions: ["unpause", "promoteFully"] },
            abort: [
              { guard: "returnsToStable", target: "#ScalingUp", actions: "abortOnRequest" },
              { target: ".Aborted", actions: "abortOnRequest" },
            ],
          },
          states: {
            Advancing: {
              initial: "Previewing",
              always: { guard: "analysisIsInconclusive", target: "Inconclusive", actions: "haltForVerdict" },
              states: {
                Previewing: {
                  id: "Previewing",
                  description: "The preview set fills.",
                  entry: enter("Previewing"),
                  always: [
                    { guard: "isFilledForAnalysis", target: "PreAnalysis" },
                    { guard: "passedAndPauses", target: "AwaitingPromotion" },
                    { guard: "passedPreview", target: "ScalingUp", actions: "passCheckpoint" },
                  ],
                },
                PreAnalysis: {
                  id: "PreAnalysis",
                  description: "The preview is measured.",
                  entry: enter("PreAnalysis"),
                  always: [
                    { guard: "passedAndPauses", target: "AwaitingPromotion" },
                    { guard: "passedPreview", target: "ScalingUp", actions: "passCheckpoint" },
                  ],
                },
                AwaitingPromotion: {
                  description: "Waits for promote, or for its timer.",
                  entry: [enter("AwaitingPromotion"), "beginPause"],
                  always: { guard: "isPauseOver", target: "ScalingUp", actions: "passCheckpoint" },
                  on: { promote: { target: "ScalingUp", actions: ["unpause", "passCheckpoint"] } },
                },
                Stepping: {
                  id: "Stepping",
                  description: "Works through the canary's steps.",
                  entry: [enter("Stepping"), "beginSteps"],
                  always: [
                    { guard: "hasNoStepLeft", target: "ScalingUp" },
                    { guard: "isWeightDue", actions: "applyWeight" },
                    { guard: "isStepDone", actions: "nextStep" },
                  ],
                  on: {
                    promote: [
                      { guard: "isPausedByHandAlone", actions: "unpause" },
                      { actions: ["unpause", "nextStep"] },
                    ],
                  },
                },
                ScalingUp: {
                  id: "ScalingUp",
                  description: "The current set fills to a whole pool, and then takes over.",
                  entry: enter("ScalingUp"),
                  always: [
                    { guard: "maySwitch", actions: "switchToCurrent" },
                    { guard: "isSwitchedForAnalysis", target: "PostAnalysis" },
                    { guard: "isSwitchStored", target: "#Stable", actions: "becomeStable" },
                  ],
                },
                PostAnalysis: {
                  id: "PostAnalysis",
                  description: "The new active set is measured, while the stable one stays full.",
                  entry: enter("PostAnalysis"),
                  always: { guard: "passedPostAnalysis", target: "#Stable", actions: "becomeStable" },
                },
              },
            },
            Inconclusive: {
              description: "An analysis could not decide, so a person has to.",
              on: { promote: { target: "Resuming", actions: ["unpause", "overruleVerdict"] } },
            },
            Resuming: {
              description: "Returns to the state that the verdict interrupted.",
              always: [
                { guard: "wasInPreAnalysis", target: "#PreAnalysis" },
                { guard: "wasStepping", target: "#Stepping" },
                { guard: "wasInPostAnalysis", target: "#PostAnalysis" },
                { target: "#ScalingUp" },
              ],
            },
            Aborted: {
              description: "Stable takes every allocation until retry, undo or a new template.",
              on: { retry: { target: "#Choosing", actions: "retry" }, abort: {} },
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
          entry: "endFreeServers",
          on: { "api.delete": { guard: "endsMatches", target: "Ending", actions: "thenPublish" } },
        },
        Ending: { description: "The name is taken until the last process has exited.", entry: "endAllServers" },
      },
    },
    Deleted: { type: "final" },
  },
});
