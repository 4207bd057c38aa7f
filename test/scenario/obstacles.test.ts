/** A fleet never looks better off than it is. */
import { describe, expect, test } from "vitest";
import { scenario } from "../support/fleet-scenario.js";
import { fleet, World } from "../support/world.js";

describe("a stable fleet", () => {
  scenario("says that it has run out of room, and is Degraded at its deadline", { replicas: 2, room: 3 }, [
    {
      edit: { replicas: 5 },
      wait: 2,
      status: { phase: "Progressing", releaseState: "Stable", message: /^waiting for servers: .*no free port/ },
    },
    {
      wait: 600,
      status: { phase: "Degraded", message: "ProgressDeadlineExceeded" },
      condition: { type: "Progressing", status: "False", message: /3 of 5 servers Ready.*no free port/ },
    },
    { edit: { replicas: 3 }, status: { phase: "Healthy", message: undefined } },
  ]);

  scenario("says that its servers crash", { replicas: 0, image: "crash1" }, [
    { status: { phase: "Healthy" } },
    { edit: { replicas: 2 }, wait: 20, status: { phase: "Progressing", message: /failed \d+ times in a row/ } },
    { wait: 600, status: { phase: "Degraded" } },
    { release: "v2", status: { phase: "Healthy" } },
  ]);

  for (const image of ["brief1", "slowbrief1"]) {
    scenario(`is never Healthy while its servers crash soon after Ready (${image})`, { replicas: 2, image }, [
      { wait: 60 },
      { wait: 120, phaseNever: "Healthy", status: { phase: "Progressing", message: /failed \d+ times in a row/ } },
      { wait: 600, phaseNever: "Healthy", status: { phase: "Degraded" }, createdAtMost: 40 },
      { edit: { replicas: 0 }, status: { phase: "Healthy" } },
    ]);
  }

  test("is Healthy again once servers that crashed soon after Ready last", async () => {
    let crashMs = 5000;
    const world = await World.start({ behaviours: () => ({ crashMs }) });
    const phase = () => world.get("Fleet", "arena")!.data.status.phase;
    await world.apply(fleet("arena", 2));
    await world.advance(30_000);
    expect(phase()).toBe("Progressing");
    crashMs = Infinity;
    await world.advance(60_000);
    expect(phase()).toBe("Healthy");
  });

  scenario("is Healthy while it refills", { replicas: 2, image: "slow1", progressDeadlineSeconds: 10 }, [
    { wait: 60 },
    { allocate: 2 },
    { end: 2, wait: 30, sets: { slow1: "2S" }, status: { phase: "Healthy" } },
  ]);

  scenario("says that strict makes it wait for an old match", { replicas: 2, strategy: { type: "Recreate" } }, [
    { allocate: 1 },
    { release: "v2", status: { phase: "Healthy" } },
    {
      edit: { replicas: 3, strategy: { recreate: { strict: true } } },
      wait: 700,
      status: { phase: "Progressing", message: "waiting for older processes to exit" },
    },
    { end: 1, sets: { v2: "3R" }, status: { phase: "Healthy" } },
  ]);
});

describe("with every server in a match", () => {
  scenario("a rolling update tries one server of the new template, and ends", { replicas: 2 }, [
    { allocate: 2 },
    { release: "slow2", state: "RollingUpdate", sets: { v1: "2A", slow2: "1S" } },
    { wait: 60, state: "Stable", sets: { v1: "2A" }, createdAtMost: 3 },
    { verb: "undo", state: "Stable", createdAtMost: 3 },
  ]);

  scenario("a rolling update to a broken build does not end, and the old one refills the pool", { replicas: 4 }, [
    { release: "stuck2" },
    { allocate: 3 },
    { edit: { replicas: 3 }, state: "RollingUpdate", status: { stableRevision: 1 } },
    { end: 3 },
    { allocate: 2, gets: { v1: 2 } },
  ]);

  scenario("a rolling update ends untried if the hosts have no room", { replicas: 2, room: 2 }, [
    { allocate: 2 },
    { release: "v2", wait: 2, state: "Stable", sets: { v1: "2A" } },
    { end: 2, wait: 2, sets: { v2: "2R" }, status: { phase: "Healthy" } },
  ]);

  scenario(
    "strict Recreate is not done before the new world server is up",
    { replicas: 1, strategy: { type: "Recreate", recreate: { strict: true } } },
    [
      { allocate: 1 },
      { release: "slow2", wait: 700, status: { phase: "Progressing", message: "waiting for older processes to exit" } },
      { end: 1, state: "Recreating", sets: { slow2: "1S" } },
      { wait: 60, status: { phase: "Healthy", stableRevision: 2 } },
    ],
  );
});
