import { expect, test } from "vitest";
import { explain } from "../../actors/explain/index.js";
import { fleet, World, type WorldOptions } from "../support/world.js";

const gate = { templates: [{ templateName: "few-crashes" }] };
const metrics = [{ name: "crashes", provider: { matches: { minMatches: 10 } } }];

async function start(steps: object[], options: WorldOptions = {}) {
  const world = await World.start(options);
  const spec = { strategy: { type: "Canary", canary: { steps } } };
  const arena = () => world.get("Fleet", "arena")!;
  const untilState = (state: string) => world.until(() => arena().state === state, state);
  const metadata = { name: "few-crashes" };
  await world.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "AnalysisTemplate", metadata, spec: { metrics } });
  await world.apply(fleet("arena", 30, { spec }));
  await world.untilCensus({ Ready: 30 });
  await world.apply(fleet("arena", 30, { spec, image: "game:2" }));
  const untilOpen = () => world.until(() => arena().data.status.canary?.weight === 100, "the canary to take matches");
  await untilOpen();
  async function begin(count: number): Promise<string[]> {
    await world.advance(1000);
    const names: string[] = [];
    while (names.length < count) names.push((await world.allocate("arena", { waitSeconds: 30 })).gameServerName);
    await world.advance(100);
    return names;
  }
  async function end(names: string[], how: "finish" | "crash"): Promise<void> {
    for (const server of names.map((name) => world.get("GameServer", name)!)) {
      if (how === "crash") world.runtimeOf(server).exit(server.data.meta.uid, 3);
      else world.endMatch(server.name);
    }
    await world.advance(5000);
  }
  const why = () =>
    explain(arena(), {
      now: world.clock.now(),
      get: (kind, namespace, name) => world.get(kind, name, namespace),
      list: (kind) => world.all(kind),
      outageOf: () => undefined,
      eventsAbout: () => [],
    })!.causes.find(({ code }) => code === "AnalysisRunning")?.message;
  const verb = (name: "promote" | "retry") =>
    world.ask(arena(), { type: "fleet.verb", writeId: world.newUid(), verb: name });
  return { world, arena, untilState, untilOpen, begin, end, why, verb };
}

test("too few matches hold the gate for as long as it takes, and the counts outlast failovers", async () => {
  const { world, arena, untilState, begin, end, why } = await start([{ setWeight: 100 }, { analysis: gate }], {
    supervisors: 2,
    shards: 2,
  });
  const [deleted, last, ...others] = await begin(11);
  await world.delete("GameServer", deleted!);
  for (const [index, name] of others.entries()) {
    world.clock.after(index, () => world.startSupervisor(`supervisor-${index % 2}`));
    world.endMatch(name);
    await world.advance(1500);
  }
  await world.advance(40_000);
  expect(arena().state).toBe("Stepping");
  expect(why()).toContain(
    "Its metric crashes waits for 1 more match to be played to the end: 9 of 10 so far, of which 0 crashed; " +
      "1 running; 1 were ended, drained or lost, and do not count.",
  );
  await end([last!], "finish");
  await untilState("Stable");
  expect(world.get("MatchCounts", "arena")!.data.outcomes).toEqual({ Finished: 10, Ended: 1 });
});

test("crashes of an earlier step count, though only the matches that outlived them end during the run", async () => {
  const { world, arena, untilState, begin, end, verb } = await start([
    { setWeight: 100 },
    { pause: {} },
    { analysis: gate },
  ]);
  const matches = await begin(20);
  await end(matches.slice(0, 8), "crash");
  await verb("promote");
  await end(matches.slice(8), "finish");
  await untilState("Aborted");
  expect(arena().data.status.message).toContain("metric crashes: matches that crashed: 8 of");

  await world.delete("Fleet", "arena");
  await world.until(() => world.all("MatchCounts").length === 0, "the counts to go with the pool", 700_000);
});

test("a retry is judged on its own matches: neither the old crashes nor their survivors count", async () => {
  const { untilState, untilOpen, begin, end, why, verb } = await start([{ setWeight: 100 }, { analysis: gate }]);
  const matches = await begin(18);
  await end(matches.slice(0, 8), "crash");
  await untilState("Aborted");
  await verb("retry");
  await untilOpen();
  await end(matches.slice(8), "finish");
  expect(why()).toContain("0 of 10 so far, of which 0 crashed");
  await end(await begin(10), "finish");
  await untilState("Stable");
});
