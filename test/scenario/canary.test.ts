import { describe } from "vitest";
import { CHECK, scenario, WATCH, type Setup } from "../support/fleet-scenario.js";

const fleet = (replicas: number, steps: object[], canary: object = {}): Setup => ({
  replicas,
  strategy: { type: "Canary", canary: { steps, ...canary } },
});
const hold = { pause: {} };

describe("a canary release", () => {
  scenario(
    "works through its steps, and gives each weight exactly",
    fleet(100, [{ setWeight: 10 }, { pause: { duration: "2m" } }, { setWeight: 50 }, { analysis: CHECK }, hold], {
      canaryMetadata: { labels: { side: "canary" } },
    }),
    [
      {
        release: "v2",
        sets: { v1: "100R", v2: "10R" },
        status: { message: "CanaryPauseStep", canary: { weight: 10 } },
      },
      {
        labelled: { "side=canary": 10, "stadion.dev/role=canary": 10 },
        status: { replicas: 100, previewRevision: undefined },
      },
      { allocate: 29, gets: { v1: 27, v2: 2 } },
      { wait: 120, status: { message: "step 4 of 5", currentStepIndex: 3, canary: { weight: 50 } } },
      { allocate: 11, gets: { v1: 6, v2: 5 } },
      { wait: 100, status: { currentStepIndex: 4, activeRevision: 1 } },
      {
        verb: "promote",
        state: "Stable",
        status: { activeRevision: 2, canary: undefined },
        labelled: { "side=canary": 0 },
      },
      { wait: 30, sets: { v1: "33A", v2: "7A 60R" } },
    ],
  );

  scenario("gets its weight only once it is filled", fleet(10, [{ setWeight: 50 }, hold]), [
    { release: "slow2", status: { message: "step 1 of 2", canary: { weight: 0 }, previewRevision: 2 } },
    { allocate: 2, gets: { v1: 2 } },
    { wait: 60, status: { canary: { weight: 50 } } },
  ]);

  scenario(
    "that has no server left lets stable serve",
    fleet(10, [{ setCanaryScale: { replicas: 1 } }, { setWeight: 100 }, hold]),
    [
      { release: "v2", sets: { v1: "10R", v2: "1R" } },
      { allocate: 3, gets: { v1: 2, v2: 1 } },
    ],
  );

  scenario(
    "is sized apart from its weight until told otherwise",
    fleet(10, [
      { setCanaryScale: { weight: 50 } },
      { setWeight: 10 },
      hold,
      { setCanaryScale: { matchTrafficWeight: true } },
      hold,
    ]),
    [
      { release: "v2", sets: { v1: "10R", v2: "5R" } },
      { verb: "promote", sets: { v1: "10R", v2: "1R" } },
    ],
  );

  scenario("with no steps fills and switches", fleet(3, []), [
    { release: "slow2", state: "ScalingUp", sets: { v1: "3R", slow2: "3S" } },
    { wait: 60, status: { stableRevision: 2 } },
  ]);

  scenario(
    "shares one pool with stable under dynamicStableScale",
    fleet(10, [{ setWeight: 30 }, hold], { dynamicStableScale: true }),
    [
      { release: "v2", sets: { v1: "7R", v2: "3R" }, status: { replicas: 10, readyReplicas: 10 } },
      { verb: "abort", sets: { v1: "10R", v2: "3R" }, status: { replicas: 10, canary: { weight: 0 } } },
      { allocate: 10, gets: { v1: 10 } },
    ],
  );

  scenario("starts again when its steps are edited", fleet(10, [{ setWeight: 20 }, hold, { setWeight: 60 }, hold]), [
    { release: "v2" },
    { verb: "promote", status: { currentStepIndex: 3 } },
    {
      edit: { strategy: { canary: { steps: [hold, { setWeight: 10 }] } } },
      status: { currentStepIndex: 0, canary: { weight: 0 } },
    },
  ]);

  scenario("skips one step on promote, unless it was only paused by hand", fleet(2, [{ analysis: CHECK }, hold]), [
    { edit: { paused: true }, release: "v2" },
    { verb: "promote", status: { currentStepIndex: 0, phase: "Progressing" } },
    { verb: "promote", status: { currentStepIndex: 1 }, runs: ["Cancelled"] },
  ]);

  scenario("is halted by pause, and passes no gate on resume", fleet(2, [hold, hold]), [
    { verb: "resume", refused: /not halted by pause/ },
    { release: "v2", status: { currentStepIndex: 0 } },
    { verb: "pause", expect: { revision: 1 }, refused: /expect.revision is 1/ },
    { verb: "pause", expect: { revision: 2, step: 1 }, status: { message: "manually paused" } },
    { verb: "pause", refused: /already paused/ },
    { verb: "resume", expect: { step: 1 }, refused: /expect.step is 1/ },
    { verb: "resume", status: { message: "CanaryPauseStep", currentStepIndex: 0 } },
    { verb: "resume", refused: /waits at a gate/ },
  ]);

  scenario("changes no weight while paused by hand", fleet(4, [{ setWeight: 50 }, hold]), [
    { edit: { paused: true }, release: "v2", sets: { v1: "4R", v2: "2R" }, status: { canary: { weight: 0 } } },
    { edit: { paused: null }, status: { canary: { weight: 50 } } },
  ]);

  scenario("moves past an inconclusive step on promote", fleet(2, [{ analysis: CHECK }, hold]), [
    { answer: "unsure", release: "v2", wait: 30, state: "Inconclusive" },
    { verb: "promote", state: "Stepping", status: { currentStepIndex: 1 }, runs: ["Inconclusive"] },
  ]);

  const watched = fleet(4, [hold, { setWeight: 50 }, hold], { analysis: { ...WATCH, startingStep: 1 } });

  scenario("is aborted by its background analysis", watched, [
    { release: "v2", runs: [] },
    { verb: "promote", wait: 60, status: { canary: { currentBackgroundAnalysisRunStatus: { status: "Running" } } } },
    { answer: "fail", wait: 15, state: "Aborted" },
    { allocate: 4, gets: { v1: 4 } },
    { verb: "retry", state: "Stepping", status: { currentStepIndex: 0 } },
  ]);

  scenario("runs an inconclusive background analysis again, and cancels it at the end", watched, [
    { release: "v2" },
    { answer: "unsure", verb: "promote", wait: 15, state: "Inconclusive" },
    { answer: "pass", verb: "promote", status: { currentStepIndex: 2 }, runs: ["Inconclusive", "Running"] },
    { verb: "promote", state: "Stable", runs: ["Inconclusive", "Cancelled"] },
  ]);

  scenario("can be promoted in full after an abort", fleet(2, [hold]), [
    { release: "v2" },
    { verb: "abort", wait: 40, sets: { v1: "2R" } },
    { verb: "promote", full: true, status: { stableRevision: 2, abort: undefined, promoteFull: undefined } },
  ]);
});
