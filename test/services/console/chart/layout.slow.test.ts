import ELK from "elkjs/lib/elk.bundled.js";
import { describe, expect, test } from "vitest";
import { CHARTS } from "../../../../actors/charts.js";
import { describeChart } from "../../../../actors/describe-chart.js";
import { overlap, stretchesOf, type Box } from "../../../../services/console/chart/geometry.js";
import { layOut } from "../../../../services/console/chart/layout.js";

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
