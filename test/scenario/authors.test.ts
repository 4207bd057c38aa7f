import { expect, test } from "vitest";
import { fleetHistory } from "../../actors/fleet/index.js";
import { fleet, World } from "../support/world.js";

const because = (cause?: string) => (cause ? { annotations: { "kubernetes.io/change-cause": cause } } : {});

async function start(spec: object = {}, pod: object = {}) {
  const world = await World.start();
  const arena = () => world.get("Fleet", "arena")!;
  async function apply(by: string, image: string, cause?: string, replicas = 1): Promise<void> {
    await world.apply(
      { ...fleet("arena", replicas, { image, spec, pod }), metadata: { name: "arena", ...because(cause) } },
      by,
    );
    await world.advance(5000);
  }
  const history = () =>
    fleetHistory(arena()).map(({ revision, author, changeCause, undoneTo, configMap }) =>
      [revision, author, changeCause, undoneTo, configMap].filter((cell) => cell !== undefined),
    );
  return { world, arena, apply, history };
}

test("a revision keeps its author and cause through later writes, and an undo is credited to who ran it", async () => {
  const { world, arena, apply, history } = await start();
  await apply("ann", "game:1", "first");
  await apply("ci", "game:2", "new netcode");
  await apply("bob", "game:2", "more servers", 2);
  expect(history()).toEqual([
    [1, "ann", "first"],
    [2, "ci", "new netcode"],
  ]);
  await world.ask(arena(), { type: "fleet.verb", writeId: world.newUid(), verb: "undo", by: "oncall" });
  await world.restartControlPlane();
  expect(history()).toEqual([
    [2, "ci", "new netcode"],
    [3, "oncall", "first", 1],
  ]);
  await apply("ci", "game:2", undefined, 2);
  expect(history().at(-1)).toEqual([4, "ci"]);
});

test("a cause can be given after the release; it is cut short, and shows no password", async () => {
  const { apply, history } = await start();
  await apply("ci", "game:1");
  await apply("ann", "game:1", `${"x".repeat(170)} https://ci:hunter2hunter2hunter2@example.com/build/1`);
  const [[, author, cause]] = history() as [[number, string, string]];
  expect([author, cause.length, cause.includes("hunter")]).toEqual(["ci", 200, false]);
});

test("a release that a ConfigMap causes is its writer's, also when no gateway says so", async () => {
  const pod = { volumes: [{ name: "maps", configMap: { name: "maps" } }] };
  const { world, arena, apply, history } = await start({ releaseOnConfigChange: true }, pod);
  const write = (by: string, map: string, cause?: string, labels = {}) =>
    world.apply(
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps", labels, ...because(cause) }, data: { map } },
      by,
    );
  await write("ann", "harbour");
  await apply("ci", "game:1", "first");
  await write("designer", "desert", "a new map");
  await write("bob", "desert", "a new map", { team: "maps" });
  await world.advance(31_000);
  expect(history().at(-1)).toEqual([2, "designer", "a new map", "maps"]);

  await world.ask(arena(), { type: "fleet.verb", writeId: world.newUid(), verb: "undo", by: "oncall" });
  await world.ask(arena(), { type: "fleet.checkConfig", release: "maps", asker: { configMap: "maps", by: "lead" } });
  expect(history().at(-1)).toEqual([4, "lead", "a new map", "maps"]);
});
