import ELK from "elkjs/lib/elk.bundled.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CHARTS } from "../../../actors/charts.js";
import { describeChart } from "../../../actors/describe-chart.js";
import { dropOldestStep, type Transition } from "../../../protocol/messages/index.js";
import { overlap, stretchesOf, type Box } from "../../../services/console/chart/geometry.js";
import { layOut } from "../../../services/console/chart/layout.js";
import { arrowTaken, stateAfter } from "../../../services/console/chart/model.js";
import { HIDDEN, redact } from "../../../services/console/data/redact.js";
import { foldRepeats, mergeTransitions, STEPS_KEPT_MAX, withKeys } from "../../../services/console/data/timeline.js";
import { BUCKET_MS, KEPT_MS, Series } from "../../../services/gateway/console/series.js";

const actor = { kind: "GameServer", namespace: "default", name: "one" } as const;
const step = (at: number, event: string, from = "Ready", to = from): Transition => ({
  actor,
  at,
  event,
  sender: "shard",
  from,
  to,
});
const serverChart = describeChart(CHARTS["GameServer"]!);

describe("a chart's layout", () => {
  const elk = new ELK();
  const measure = (text: string, style: string) => text.length * (style === "name" ? 8.5 : 6.4);
  const cases = Object.keys(CHARTS).flatMap((kind) => [false, true].map((isDetailed) => ({ kind, isDetailed })));

  test.each(cases)("$kind, detailed $isDetailed: nothing covers anything else", async ({ kind, isDetailed }) => {
    const style = { isDetailed, isCounted: false, measure };
    const { states, arrows } = await layOut(describeChart(CHARTS[kind]!), style, (graph) => elk.layout(graph));
    const solids: [string, Box][] = [
      ...states.flatMap((each): [string, Box][] => {
        const boxes = each.state.states.length === 0 ? [each] : [each.title, each.note];
        return boxes.flatMap((box) => (box ? [[each.state.id, box]] : []));
      }),
      ...arrows.map(({ arrow, label }): [string, Box] => [arrow.id, label]),
    ];
    const wires = arrows.flatMap(({ arrow, points }) =>
      stretchesOf(points).map((box): [string, Box] => [arrow.id, box]),
    );
    const collisions = (ones: [string, Box][], others: [string, Box][]) =>
      ones.flatMap(([id, box]) =>
        others
          .filter(([otherId, other]) => id !== otherId && overlap(box, other))
          .map(([otherId]) => `${id} × ${otherId}`),
      );
    expect(collisions(solids, [...solids, ...wires])).toEqual([]);

    // A crossing leaves both arrows visible. Running along one another would not.
    const thickened = wires.map(([id, box]): [string, Box] => [
      id,
      { x: box.x - 1, y: box.y - 1, width: box.width + 2, height: box.height + 2 },
    ]);
    expect(
      collisions(
        thickened.filter(([, box]) => box.width > 3),
        thickened.filter(([, box]) => box.width > 3),
      ),
    ).toEqual([]);
    expect(
      collisions(
        thickened.filter(([, box]) => box.height > 3),
        thickened.filter(([, box]) => box.height > 3),
      ),
    ).toEqual([]);

    const touches = ({ id }: { id: string }, point: { x: number; y: number }) =>
      overlap(
        states.find(({ state }) => state.id === id)!,
        { x: point.x - 2, y: point.y - 2, width: 4, height: 4 },
      );
    const astray = arrows.filter(
      ({ arrow, points }) => !touches(arrow.source, points[0]!) || !touches(arrow.target, points.at(-1)!),
    );
    expect(astray.map(({ arrow }) => arrow.id)).toEqual([]);
  });
});

describe("a step on the chart", () => {
  test.each([
    ["server.allocate", "Ready", "Allocated", "Live.Ready>Live.Held.Allocated", "Allocated"],
    ["sdk.ready", "Scheduled", "Ready", "Live.Booting>Live.Booting.RequestReady", "Ready"],
    ["host.sawEnd", "Shutdown", "Gone", "Shutdown>Gone", "Shutdown"],
    ["host.sawEnd", "Allocated", "Gone", "Live>Shutdown", "Shutdown"],
    ["sdk.label", "Ready", "Ready", undefined, "Ready"],
  ])("%s from %s to %s", (event, from, to, arrow, lit) => {
    expect(arrowTaken(serverChart, step(1, event, from, to))?.id).toBe(arrow);
    expect(stateAfter(serverChart, step(1, event, from, to))).toBe(lit);
  });
});

describe("a timeline", () => {
  test("a history and a stream that overlap make each step once, repeats included", () => {
    const lives = fc.array(fc.tuple(fc.nat(5), fc.constantFrom("a", "b")), { maxLength: 30 });
    const property = fc.property(lives, fc.nat(30), (pairs, cut) => {
      const all = pairs.map(([at, event]) => step(at, event)).sort((left, right) => left.at - right.at);
      const merged = mergeTransitions(all.slice(0, cut), all);
      expect(merged).toEqual(all);
      expect(mergeTransitions(merged, all.slice(cut))).toBe(merged);
    });
    fc.assert(property, { seed: 1 });
  });

  test("it is bounded, and a flood of reports does not push out a change of state", () => {
    const move = step(0, "promote", "AwaitingPromotion", "Stable");
    const flood = Array.from({ length: 1000 }, (_, index) => step(index + 1, "report", "Stable"));
    const merged = mergeTransitions([move], flood);
    expect(merged).toEqual([move, ...flood.slice(1 - STEPS_KEPT_MAX)]);
    expect(foldRepeats(withKeys(merged), undefined).map(({ count }) => count)).toEqual([STEPS_KEPT_MAX - 1, 1]);
  });

  test("old changes of state leave room for the latest messages", () => {
    const history = [...[1, 2, 3].map((at) => step(at, "move", "Ready", "Allocated")), step(4, "report")];
    dropOldestStep(history, 4);
    expect(history.map(({ at }) => at)).toEqual([2, 3, 4]);
  });
});

describe("a fleet's series", () => {
  test("holds its level through quiet times, and gives a rate", () => {
    const series = new Series(0);
    series.add(100, 10, 0, 0);
    series.add(2 * BUCKET_MS, -4, 4, 4);
    const samples = series.samples(4 * BUCKET_MS - 1, 60_000, 100);
    expect(
      samples.map(({ ready, allocated, allocationsPerSecond }) => [ready, allocated, allocationsPerSecond]),
    ).toEqual([
      [10, 0, 0],
      [10, 0, 0],
      [6, 4, 2],
      [6, 4, 0],
    ]);
  });

  test("stays bounded through hours of change", () => {
    const series = new Series(0);
    const end = 5 * KEPT_MS;
    for (let now = 0; now < end; now += 500) series.add(now, 1, 0, 3);
    expect(series.length).toBeLessThanOrEqual(KEPT_MS / BUCKET_MS + 2);
    const samples = series.samples(end - 1, Infinity, 150);
    expect(samples).toHaveLength(150);
    expect(samples.at(-1)?.ready).toBe(end / 500);
    for (const { allocationsPerSecond } of samples) expect(allocationsPerSecond).toBeCloseTo(6, 1);
  });
});

test("a context loses what may be secret, and keeps the rest", () => {
  const context = {
    image: "game:1",
    env: [{ name: "DATABASE", value: "hunter2" }],
    args: ["--key", "hunter2"],
    command: ["game", "--password", "hunter2"],
    web: {
      url: "https://ann:hunter2@metrics.test/query?key=hunter2",
      headers: [{ key: "Authorization", value: "hunter2" }],
    },
    annotations: { "api-token": "hunter2", map: "dust" },
    replicas: 3,
  };
  expect(redact(context)).toEqual({
    image: "game:1",
    env: [{ name: "DATABASE", value: HIDDEN }],
    args: [HIDDEN, HIDDEN],
    command: ["game", HIDDEN, HIDDEN],
    web: { url: `https://metrics.test/query?${HIDDEN}`, headers: [{ key: "Authorization", value: HIDDEN }] },
    annotations: { "api-token": HIDDEN, map: "dust" },
    replicas: 3,
  });
});
