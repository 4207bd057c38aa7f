import { describe } from "vitest";
import { CHECK, scenario, type Setup } from "../support/fleet-scenario.js";

const fleet = (replicas: number, blueGreen: object = {}, rest: object = {}): Setup => ({
  replicas,
  strategy: { type: "BlueGreen", blueGreen },
  ...rest,
});
const manual = { autoPromotionEnabled: false };

describe("a blue-green release", () => {
  scenario(
    "passes every gate in order, and duplicates only the free pool",
    fleet(100, {
      previewReplicaCount: 3,
      autoPromotionSeconds: 120,
      scaleDownDelaySeconds: 60,
      prePromotionAnalysis: CHECK,
      postPromotionAnalysis: CHECK,
      previewMetadata: { labels: { queue: "test" } },
      activeMetadata: { labels: { queue: "live" } },
    }),
    [
      { allocate: 70, state: "Stable", labelled: { "queue=live": 100 } },
      { release: "slow2", state: "Previewing", sets: { v1: "70A 30R", slow2: "3S" }, status: { previewRevision: 2 } },
      { wait: 60, state: "PreAnalysis", labelled: { "queue=test": 3, "stadion.dev/role=preview": 3 } },
      {
        wait: 20,
        state: "AwaitingPromotion",
        status: { phase: "Paused", pauseConditions: [{ reason: "BlueGreenPause" }] },
      },
      { wait: 90, state: "AwaitingPromotion" },
      { wait: 30, state: "ScalingUp", status: { replicas: 100, blueGreen: { scaleUpPreviewCheckPoint: true } } },
      { wait: 50, state: "PostAnalysis", status: { activeRevision: 2, stableRevision: 1, replicas: 100 } },
      { labelled: { "queue=live": 30, "queue=test": 0, "stadion.dev/role=retired": 100 } },
      {
        wait: 20,
        state: "Stable",
        sets: { v1: "70A 30R", slow2: "30R" },
        status: { phase: "Healthy", blueGreen: undefined },
      },
      { wait: 60, sets: { v1: "70A", slow2: "30R" }, processesAtMost: 130 },
      { allocate: 1, again: true, gets: { v1: 1 } },
    ],
  );

  scenario("keeps previews and ordinary matches apart", fleet(4, manual), [
    { allocate: 1, preview: true, gets: { none: 1 } },
    { release: "v2", state: "AwaitingPromotion" },
    { allocate: 1, preview: true, gets: { v2: 1 }, sets: { v1: "3R", v2: "1A 3R" }, status: { replicas: 4 } },
    { allocate: 1, again: true, gets: { none: 1 } },
    { allocate: 4, gets: { v1: 3, none: 1 } },
    { release: "v3", sets: { v1: "3A", v2: "1A", v3: "1R" }, labelled: { "stadion.dev/role=preview": 2 } },
    { allocate: 1, again: true, preview: true, gets: { v2: 1 } },
  ]);

  scenario(
    "never promotes a build that does not start, even on a full fleet",
    fleet(2, { previewReplicaCount: 0 }, { progressDeadlineSeconds: 100 }),
    [
      { allocate: 2 },
      {
        release: "crash2",
        wait: 110,
        state: "ScalingUp",
        status: { activeRevision: 1, message: "ProgressDeadlineExceeded" },
      },
      { verb: "promote", refused: /not paused/ },
      { verb: "promote", full: true, wait: 100, status: { activeRevision: 1, promoteFull: true } },
    ],
  );

  scenario(
    "aborts at its progress deadline, which a pause suspends",
    fleet(2, {}, { progressDeadlineSeconds: 100, progressDeadlineAbort: true }),
    [
      { release: "stuck2", wait: 50 },
      { edit: { paused: true }, wait: 200, state: "Previewing" },
      { edit: { paused: null }, wait: 20, state: "Previewing" },
      { wait: 30, state: "Aborted", status: { message: /^RolloutAborted: revision 2: ProgressDeadlineExceeded/ } },
    ],
  );

  scenario("recovers from a missed deadline when servers arrive", fleet(2, manual, { progressDeadlineSeconds: 20 }), [
    { release: "slow2", wait: 30, status: { phase: "Degraded" }, condition: { type: "Progressing", status: "False" } },
    { wait: 100, status: { phase: "Paused" } },
  ]);

  scenario("makes no switch while paused by hand, and resume passes no gate", fleet(2, { autoPromotionSeconds: 30 }), [
    { edit: { paused: true }, release: "v2", state: "Previewing", status: { pauseConditions: undefined } },
    { edit: { paused: null }, state: "AwaitingPromotion" },
    { edit: { paused: true }, wait: 60, state: "AwaitingPromotion" },
    { edit: { paused: null }, state: "Stable", status: { activeRevision: 2 } },
    { verb: "promote", refused: /no release is in flight/ },
    { verb: "abort", refused: /no release is in flight/ },
    { verb: "retry", refused: /no release is aborted/ },
  ]);

  scenario("with no replicas switches at once", fleet(0), [{ release: "stuck2", status: { stableRevision: 2 } }]);
});

describe.each([6, 2])("scaling to %i after the switch (Argo Rollouts 3663)", (replicas) => {
  const setup = fleet(4, { postPromotionAnalysis: CHECK });
  const full = `${replicas}R`;
  const resized = { state: "PostAnalysis", sets: { v1: full, v2: full } };

  scenario("completes", setup, [
    { release: "v2" },
    { edit: { replicas }, ...resized },
    { wait: 60, state: "Stable", sets: { v2: full } },
  ]);

  scenario("leaves stable at that size after an abort", setup, [
    { release: "v2" },
    { edit: { replicas }, ...resized },
    { verb: "abort", status: { activeRevision: 1, abort: true } },
    { allocate: replicas, gets: { v1: replicas } },
  ]);

  scenario("completes when an autoscaler does it", setup, [
    { release: "v2" },
    { autoscale: { bufferSize: replicas, maxReplicas: 10 }, ...resized },
    { wait: 60, state: "Stable", sets: { v2: full } },
  ]);
});

describe("gates", () => {
  const reported = { ...manual, previewReplicaCount: 3, autoPromotionSeconds: 120, scaleDownDelaySeconds: 60 };
  scenario("a manual one is never passed by a timer or a leftover (Argo Rollouts 185)", fleet(5, reported), [
    { release: "v2", wait: 300, state: "AwaitingPromotion", sets: { v1: "5R", v2: "3R" } },
    { verb: "promote", wait: 70, sets: { v2: "5R" } },
    { release: "v1", wait: 300, state: "AwaitingPromotion", sets: { v1: "3R", v2: "5R" }, setCount: 2 },
    { allocate: 5, gets: { v2: 5 } },
  ]);

  scenario("a return inside the scale-down delay skips them", fleet(2, { ...manual, prePromotionAnalysis: CHECK }), [
    { release: "v2" },
    { verb: "promote", full: true, state: "Stable", runs: ["Cancelled"] },
    { verb: "undo", state: "Stable", status: { stableRevision: 3 }, createdAtMost: 4 },
    { wait: 60, sets: { v1: "2R" } },
  ]);

  scenario(
    "so does one into the rollback window, if that set ever passed",
    fleet(1, { ...manual, scaleDownDelaySeconds: 0 }, { rollbackWindow: { revisions: 1 } }),
    [
      { release: "v2" },
      { verb: "promote" },
      { release: "v3" },
      { release: "v4" },
      { verb: "promote", sets: { v4: "1R" } },
      { release: "v3", state: "AwaitingPromotion" },
      { release: "v1", state: "AwaitingPromotion" },
      { release: "v2", state: "Stable", sets: { v2: "1R" } },
    ],
  );

  scenario("an inconclusive analysis halts, and promote runs it again", fleet(2, { prePromotionAnalysis: CHECK }), [
    { answer: "unsure", release: "v2", wait: 100, state: "Inconclusive", status: { message: "InconclusiveAnalysis" } },
    { answer: "pass", verb: "promote", state: "PreAnalysis", runs: ["Inconclusive", "Running"] },
    { wait: 20, state: "Stable" },
  ]);

  scenario("a failed analysis switches back, and retry starts new runs", fleet(2, { postPromotionAnalysis: CHECK }), [
    { answer: "fail", release: "v2" },
    { allocate: 1, gets: { v2: 1 } },
    { wait: 20, state: "Aborted", status: { blueGreen: { postPromotionAnalysisRunStatus: { status: "Failed" } } } },
    { allocate: 1, again: true, gets: { none: 1 } },
    { verb: "promote", refused: /aborted; use retry/ },
    { answer: "pass", verb: "retry", wait: 25, state: "Stable", runs: ["Failed", "Successful"] },
  ]);

  scenario(
    "a missing AnalysisTemplate aborts",
    fleet(1, { prePromotionAnalysis: { templates: [{ templateName: "absent" }] } }),
    [{ release: "v2", state: "Aborted", status: { message: /ended in an error: .*absent/ } }],
  );

  scenario("five past runs of a kind are kept, and all go with the fleet", fleet(1, { prePromotionAnalysis: CHECK }), [
    { answer: "fail", release: "v2", wait: 25 },
    ...Array.from({ length: 6 }, () => ({ verb: "retry" as const, wait: 25 })),
    { runs: Array(5).fill("Failed") },
    { delete: "end", wait: 5, state: "gone", runs: [] },
  ]);
});

describe("a new template after the switch", () => {
  const setup = fleet(2, { postPromotionAnalysis: CHECK });

  scenario("leaves the pointer alone, and an abort still goes to stable", setup, [
    { answer: "fail", release: "v2" },
    {
      release: "stuck3",
      wait: 60,
      state: "Previewing",
      status: { activeRevision: 2, stableRevision: 1 },
      runs: ["Cancelled"],
    },
    { verb: "abort", status: { activeRevision: 1 } },
    { wait: 35, sets: { v1: "2R" } },
  ]);

  scenario("that returns to the active set is analysed again", setup, [
    { release: "v2" },
    { release: "stuck3" },
    { release: "v2", state: "PostAnalysis", sets: { v1: "2R", v2: "2R" } },
    { wait: 20, status: { stableRevision: 4 } },
  ]);

  scenario("that returns to stable switches back with no gate", setup, [
    { release: "v2" },
    { verb: "undo", state: "Stable", status: { activeRevision: 3 } },
    { allocate: 1, gets: { v1: 1 } },
  ]);
});

describe("delays", () => {
  scenario("every abort starts a fresh one (Argo Rollouts 3774)", fleet(3, manual), [
    { release: "v2" },
    { allocate: 1, preview: true },
    { verb: "abort", wait: 20, sets: { v1: "2R", v2: "1A 2R" } },
    { verb: "retry", wait: 60, sets: { v1: "2R", v2: "1A 2R" } },
    { verb: "abort", wait: 20, sets: { v1: "2R", v2: "1A 2R" } },
    { wait: 15, sets: { v1: "2R", v2: "1A" }, status: { phase: "Degraded" } },
    { verb: "undo", state: "Stable", labelled: { "stadion.dev/role=preview": 1 } },
  ]);

  scenario("an abort delay of 0 lasts", fleet(1, { ...manual, abortScaleDownDelaySeconds: 0 }), [
    { release: "v2" },
    { verb: "abort", wait: 100, sets: { v1: "1R", v2: "1R" } },
  ]);

  scenario("only so many sets wait one out", fleet(1, { scaleDownDelaySeconds: 100, scaleDownDelayRevisionLimit: 1 }), [
    { release: "v2" },
    { release: "v3", sets: { v2: "1R", v3: "1R" }, setCount: 3 },
  ]);

  scenario(
    "none ends while a verdict is inconclusive",
    fleet(1, { scaleDownDelaySeconds: 60, prePromotionAnalysis: CHECK }),
    [
      { release: "v2", wait: 25 },
      { answer: "unsure", release: "v3", wait: 200, sets: { v1: "1R", v2: "1R", v3: "1R" } },
      { verb: "abort", sets: { v2: "1R", v3: "1R" } },
    ],
  );

  scenario(
    "history spares a set that still hosts a match",
    fleet(2, { scaleDownDelaySeconds: 0 }, { revisionHistoryLimit: 0 }),
    [
      { allocate: 1 },
      { release: "v2" },
      { release: "v3", history: [1, 3], setCount: 2 },
      { end: 1, history: [3], setCount: 1 },
    ],
  );

  scenario("a new template cancels a restart", fleet(2, manual), [
    { restart: 60 },
    { release: "v2", wait: 100, createdAtMost: 4, status: { restartedAt: undefined } },
  ]);

  scenario("undo --now passes over a build that was aborted", fleet(1, manual), [
    { release: "v2" },
    { verb: "abort" },
    { release: "v3" },
    { verb: "promote" },
    { verb: "undo", now: true, sets: { v1: "1R" } },
  ]);
});

describe("upkeep", () => {
  scenario("a fleet at rest, and a write that changes nothing, cost no write", fleet(2, manual), [
    { release: "v2", wait: 5 },
    { wait: 30, unwritten: true },
    { release: "v2", unwritten: true },
    { verb: "retry", refused: /no release is aborted/ },
  ]);

  scenario("a deleted set is made again if the release needs it, and undo outlives it", fleet(2, manual), [
    { deleteSet: "v1", wait: 3, sets: { v1: "2R" }, history: [1] },
    { release: "v2" },
    { deleteSet: "v2", wait: 3, sets: { v1: "2R", v2: "2R" }, state: "AwaitingPromotion" },
    { verb: "promote", wait: 30 },
    { deleteSet: "v1", wait: 3, setCount: 1, history: [1, 2] },
    { verb: "undo", now: true, sets: { v1: "2R" } },
  ]);

  scenario("a change says which servers start and stop, and which matches stay", fleet(10), [
    { allocate: 3 },
    { edit: { replicas: 5 }, explained: { newRevision: false, serversToStart: 0, serversToStop: 5 } },
    { edit: { scheduling: "Distributed" }, explained: { serversToStart: 0, serversToStop: 0 } },
    { release: "v2", explained: { revision: 2, serversToStart: 2, serversToStop: 2, matchesThatStay: 3 } },
    { release: "v1", explained: { revision: 3, returnsTo: 1, fastTracked: true, serversToStart: 0, serversToStop: 2 } },
  ]);
});
