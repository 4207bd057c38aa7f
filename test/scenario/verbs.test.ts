import { describe } from "vitest";
import { CHECK, scenario, type Setup } from "../support/fleet-scenario.js";

const blueGreen = (fields: object = {}, rest: object = {}): Setup => ({
  replicas: 2,
  strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false, scaleDownDelaySeconds: 0, ...fields } },
  ...rest,
});
const canary = (...steps: object[]): Setup => ({ replicas: 4, strategy: { type: "Canary", canary: { steps } } });
const hold = { pause: {} };

describe("a verb acts on what its caller saw", () => {
  scenario("two promotes of one pause pass one gate", canary({ setWeight: 25 }, hold, { setWeight: 50 }, hold), [
    { release: "v2", status: { currentStepIndex: 1 } },
    { verb: "promote", expect: { revision: 2, step: 1 }, status: { currentStepIndex: 3 } },
    {
      verb: "promote",
      expect: { revision: 2, step: 1 },
      refused: /expect.step is 1, but status.currentStepIndex is 3/,
      status: { currentStepIndex: 3 },
    },
    { verb: "abort", expect: { revision: 2, step: 1, state: "Previewing" }, state: "Aborted" },
  ]);

  scenario("two promotes of a halt by hand skip no step", canary({ analysis: CHECK }, hold), [
    { release: "v2", edit: { paused: true } },
    { verb: "promote", expect: { step: 0, paused: true } },
    { verb: "promote", expect: { step: 0, paused: true }, refused: /spec.paused/, status: { currentStepIndex: 0 } },
  ]);

  scenario("a blue-green gate is named by its state", blueGreen({ prePromotionAnalysis: CHECK }), [
    { release: "v2", answer: "unsure", wait: 20, state: "Inconclusive" },
    { verb: "promote", expect: { state: "Inconclusive" }, answer: "pass", wait: 20, state: "AwaitingPromotion" },
    { verb: "promote", expect: { state: "Inconclusive" }, refused: /releaseState/, state: "AwaitingPromotion" },
  ]);

  scenario("no verb reaches a build that came later", blueGreen(), [
    { release: "v2" },
    { release: "v3" },
    { verb: "promote", full: true, expect: { revision: 2 }, refused: /currentRevision is 3/ },
    { verb: "abort", expect: { revision: 2 }, refused: /currentRevision is 3/, state: "AwaitingPromotion" },
    { verb: "undo", expect: { revision: 3 }, state: "Stable" },
    { verb: "undo", expect: { revision: 3 }, refused: /currentRevision is 4/, sets: { v1: "2R" } },
  ]);
});

describe("undo", () => {
  for (const revisionHistoryLimit of [1, 10]) {
    scenario(
      `passes over an aborted build, and previews the one that it restores, with a history of ${revisionHistoryLimit}`,
      blueGreen({}, { revisionHistoryLimit }),
      [
        { release: "v2" },
        { verb: "abort" },
        { release: "v3" },
        { verb: "promote", state: "Stable" },
        { verb: "undo", state: "AwaitingPromotion", status: { previewRevision: 4, activeRevision: 3 } },
        { allocate: 1, preview: true, gets: { v1: 1 } },
        { allocate: 1, gets: { v3: 1 } },
      ],
    );
  }

  scenario("to the stable revision leaves no preview, and a second one brings no aborted build back", blueGreen(), [
    { release: "v2" },
    { verb: "abort" },
    { verb: "undo", state: "Stable", status: { previewRevision: undefined } },
    { allocate: 1, preview: true, gets: { none: 1 } },
    { verb: "undo", refused: /every earlier revision was aborted.*--to-revision: 2/ },
    { verb: "undo", now: true, refused: /every earlier revision was aborted/ },
    { verb: "undo", toRevision: 2, state: "AwaitingPromotion" },
  ]);

  scenario("passes over a once-stable build whose return was aborted", blueGreen(), [
    { release: "v2" },
    { verb: "promote" },
    { release: "v1" },
    { verb: "abort" },
    { release: "v3" },
    { verb: "promote" },
    { verb: "undo", now: true, sets: { v2: "2R" } },
  ]);
});

describe("a build that has never run is not Healthy once servers are wanted", () => {
  scenario("as a fleet's first", { replicas: 0, image: "stuck1", progressDeadlineSeconds: 20 }, [
    { wait: 30, status: { phase: "Healthy" } },
    { autoscale: { bufferSize: 2, maxReplicas: 4 }, status: { phase: "Progressing" } },
    { wait: 20, status: { phase: "Degraded" } },
  ]);

  scenario("after a release at size 0", { replicas: 1 }, [
    { edit: { replicas: 0 } },
    { release: "slow2", state: "Stable" },
    { edit: { replicas: 2 }, status: { phase: "Progressing" } },
    { wait: 60, status: { phase: "Healthy" } },
  ]);
});
