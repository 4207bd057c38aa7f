import { describe } from "vitest";
import { scenario } from "../support/fleet-scenario.js";

const rolling = (allowance: string | number) => ({ rollingUpdate: { maxSurge: allowance, maxUnavailable: allowance } });
const recreate = { type: "Recreate" };
const strict = { type: "Recreate", recreate: { strict: true } };

describe("a rolling update", () => {
  scenario("scales up again with matches on two revisions (Agones 3287)", { replicas: 10 }, [
    { allocate: 1, gets: { v1: 1 } },
    { release: "v2", sets: { v1: "1A", v2: "9R" }, state: "Stable" },
    { allocate: 3, gets: { v2: 3 } },
    { edit: { replicas: 2 }, sets: { v1: "1A", v2: "3A" } },
    { edit: { replicas: 10 }, sets: { v1: "1A", v2: "3A 6R" }, status: { replicas: 10, phase: "Healthy" } },
  ]);

  scenario("scales down while an old revision hosts a match (Agones 2617)", { replicas: 5 }, [
    { allocate: 1 },
    { release: "v2" },
    { edit: { replicas: 0 }, sets: { v1: "1A" } },
    { end: 1, sets: {}, setCount: 1 },
  ]);

  scenario("ends on a busy fleet in which no match ends (Agones 2397)", { replicas: 10 }, [
    { allocate: 3 },
    { release: "slow2", state: "RollingUpdate", sets: { v1: "3A 6R", slow2: "4S" } },
    { wait: 60, sets: { v1: "3A 2R", slow2: "4R 3S" } },
    { allocate: 4, gets: { slow2: 4 }, sets: { v1: "3A 2R", slow2: "4A 3S" } },
    { wait: 60, sets: { v1: "3A", slow2: "4A 3R" }, state: "Stable" },
    { allocate: 3, gets: { slow2: 3 } },
  ]);

  scenario("ends with 70% allocated and matches always starting and ending", { replicas: 40, strategy: rolling(1) }, [
    { allocate: 28 },
    { release: "slow2" },
    { churn: 120, everySeconds: 10, state: "Stable", status: { stableRevision: 2 }, setCount: 1 },
  ]);

  scenario("takes its allowance from the Ready pool (Agones 3688)", { replicas: 100, strategy: rolling("10%") }, [
    { allocate: 94 },
    { release: "slow2", readyAtLeast: 5, sets: { v1: "94A 5R", slow2: "6S" } },
    { wait: 30, readyAtLeast: 5 },
    { allocate: 1, gets: { v1: 1 } },
    { wait: 40, readyAtLeast: 4, sets: { v1: "95A", slow2: "5R" }, state: "Stable" },
  ]);

  scenario("replaces a broken image on full hosts (Agones 1636)", { replicas: 20, image: "stuck1", room: 20 }, [
    { sets: { stuck1: "20S" }, status: { phase: "Progressing", message: "waiting for servers" } },
    { release: "v2", wait: 10, sets: { v2: "20R" }, status: { phase: "Healthy" } },
  ]);

  scenario("replaces a working image on full hosts", { replicas: 8, room: 8 }, [
    { release: "v2", wait: 20, readyAtLeast: 6, sets: { v2: "8R" }, state: "Stable" },
  ]);

  scenario("to a broken build keeps the pool stocked, and says so at the deadline", { replicas: 4 }, [
    { release: "stuck2", sets: { v1: "3R", stuck2: "2S" } },
    { allocate: 3, gets: { v1: 3 } },
    { end: 3, sets: { v1: "3R", stuck2: "2S" } },
    { wait: 600, status: { phase: "Degraded", message: "ProgressDeadlineExceeded" } },
    { verb: "undo", sets: { v1: "4R" }, status: { phase: "Healthy", currentRevision: 3 }, setCount: 1 },
  ]);

  scenario("of a fleet of one keeps it Ready throughout", { replicas: 1 }, [
    { release: "slow2", wait: 65, readyAtLeast: 1, sets: { slow2: "1R" } },
  ]);

  scenario("stands still while paused, and still scales", { replicas: 8 }, [
    { edit: { paused: true }, release: "slow2", sets: { v1: "8R" }, status: { message: "manually paused" } },
    { edit: { paused: null }, sets: { v1: "6R", slow2: "4S" } },
    { edit: { paused: true }, wait: 100, sets: { v1: "4R", slow2: "4R" } },
    { edit: { replicas: 10 }, sets: { v1: "6R", slow2: "4R" } },
    { edit: { paused: null }, wait: 130, sets: { slow2: "10R" }, state: "Stable" },
  ]);

  scenario("can be overtaken by a third template", { replicas: 8 }, [
    { release: "slow2", wait: 60 },
    { release: "v3", readyAtLeast: 6, wait: 5, sets: { v3: "8R" }, setCount: 1 },
  ]);

  scenario("marks the matches that it leaves behind", { replicas: 3, allocationOverflow: { labels: { old: "yes" } } }, [
    { allocate: 2, labelled: { "old=yes": 0 } },
    { release: "v2", labelled: { "old=yes": 2 } },
  ]);

  scenario("has no gates, and keeps its strategy until it ends", { replicas: 2 }, [
    { verb: "undo", refused: /no earlier revision/ },
    { release: "slow2" },
    { verb: "abort", refused: /RollingUpdate, which has no gates/ },
    { edit: { strategy: { type: "BlueGreen", rollingUpdate: null } }, refused: /spec.strategy.type/ },
    { wait: 130, state: "Stable" },
    { edit: { strategy: { type: "BlueGreen", rollingUpdate: null } }, status: { stableRevision: 2 } },
    { verb: "undo", wait: 30, sets: { v1: "2R" }, status: { stableRevision: 3 } },
  ]);
});

scenario(
  "a template that cannot start is tried tens of times, not thousands (Agones 1557)",
  { replicas: 3, image: "crash1" },
  [
    {
      wait: 600,
      createdAtMost: 60,
      condition: { type: "Available", status: "False", message: /failed \d+ times in a row/ },
    },
    { release: "v2", sets: { v2: "3R" }, status: { phase: "Healthy" } },
  ],
);

describe("Recreate", () => {
  scenario("ends every free server at once, and no match", { replicas: 4, strategy: recreate }, [
    { allocate: 1 },
    { release: "slow2", sets: { v1: "1A", slow2: "3S" }, state: "Recreating" },
    { allocate: 1, gets: { none: 1 } },
    { wait: 60, sets: { v1: "1A", slow2: "3R" }, state: "Stable" },
  ]);

  scenario(
    "when strict, waits for an old match however long it lasts",
    { replicas: 2, strategy: strict, progressDeadlineSeconds: 30 },
    [
      { allocate: 1 },
      { release: "v2", wait: 60, sets: { v1: "1A" }, status: { message: "waiting for older processes to exit" } },
      { end: 1, sets: { v2: "2R" }, state: "Stable" },
    ],
  );

  scenario("when strict, never runs two processes", { replicas: 1, image: "lingering1", strategy: strict }, [
    { release: "lingering2", wait: 15, processesAtMost: 1, sets: { lingering2: "1R" } },
    { restart: 0, wait: 15, processesAtMost: 1, sets: { lingering2: "1R" }, createdAtMost: 3 },
    { verb: "undo", now: true, wait: 15, processesAtMost: 1, sets: { lingering1: "1R" } },
  ]);
});

describe.each(["RollingUpdate", "Recreate", "BlueGreen", "Canary"])("under %s", (type) => {
  const strategy = { type };

  scenario(
    "undo --now makes room on full hosts, and closes the bad revision",
    { replicas: 3, room: 6, image: "slow1", strategy },
    [
      { wait: 60 },
      { release: "v2", wait: 40, sets: { v2: "3R" } },
      { allocate: 1 },
      { edit: { paused: true } },
      { verb: "undo", now: true, sets: { slow1: "2S", v2: "1A" }, status: { activeRevision: 3, stableRevision: 3 } },
      { allocate: 1, again: true, gets: { none: 1 } },
      { wait: 60 },
      { allocate: 1, gets: { slow1: 1 } },
    ],
  );

  scenario("undo --now also closes the bad revision that a fix was about to replace", { replicas: 3, strategy }, [
    { release: "v2", wait: 40 },
    { allocate: 1, gets: { v2: 1 } },
    { release: "stuck3" },
    { verb: "undo", now: true, toRevision: 1, sets: { v1: "2R", v2: "1A" } },
    { allocate: 1, again: true, gets: { none: 1 } },
  ]);

  scenario(
    "history is as long as its limit, and undo names what is kept",
    { replicas: 1, revisionHistoryLimit: 1, strategy },
    [
      { release: "v2", wait: 30 },
      { release: "v3", wait: 30, history: [2, 3] },
      { verb: "undo", toRevision: 1, refused: /no revision 1; choose one of 2, 3/ },
      { verb: "undo", toRevision: 3, history: [2, 3] },
      { verb: "undo", wait: 30, history: [3, 4], sets: { v2: "1R" } },
    ],
  );

  scenario(
    "a restart replaces free servers a quarter at a time, and no match",
    { replicas: 9, image: "slow1", strategy },
    [
      { wait: 60 },
      { allocate: 1 },
      { restart: 30, sets: { slow1: "1A 8R" } },
      { wait: 30, sets: { slow1: "1A 6R 2S" }, status: { message: "restarting" } },
      {
        wait: 250,
        readyAtLeast: 6,
        createdAtMost: 17,
        status: { phase: "Healthy", currentRevision: 1, restartedAt: /Z$/ },
      },
    ],
  );

  scenario("deletion refuses, drains or ends matches", { replicas: 3, strategy }, [
    { allocate: 2 },
    { delete: "refuse", refused: /has 2 Allocated or Reserved servers/, sets: { v1: "2A 1R" } },
    { delete: "drain", sets: { v1: "2A" }, state: "Draining" },
    { edit: { replicas: 5 }, refused: /being deleted/ },
    { end: 1, sets: { v1: "1A" } },
    { delete: "end", sets: {}, state: "gone", setCount: 0 },
  ]);
});

scenario("an idle fleet is deleted on request, and its name is free again", { replicas: 2 }, [
  { delete: "refuse", sets: {}, state: "gone" },
  { create: "v2", sets: { v2: "2R" }, status: { currentRevision: 1 } },
]);

scenario("history is trimmed by size too", { replicas: 0, padding: 60_000 }, [
  ...["v2", "v3", "v4", "v5", "v6"].map((release) => ({ release })),
  { history: [3, 4, 5, 6], event: "HistoryTrimmed" },
]);

scenario("an ended match starts no server that the autoscaler does not want (Agones 2052)", { replicas: 3 }, [
  { autoscale: { bufferSize: 2, minReplicas: 3, maxReplicas: 100 } },
  { allocate: 2, sets: { v1: "2A 2R" }, createdAtMost: 4 },
  { end: 1, wait: 40, sets: { v1: "1A 2R" }, createdAtMost: 4 },
]);
