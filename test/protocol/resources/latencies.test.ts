import fc from "fast-check";
import { expect, test } from "vitest";
import { orderRegions, parseAllocationRequest, type Latencies } from "../../../protocol/resources/index.js";
import { SEEDED } from "./samples.js";

const REGIONS = ["ap", "constructor", "eu", "sa", "us"];
const milliseconds = fc.integer({ min: 0, max: 6 }).map((tens) => 10 * tens);
const player = fc.tuple(...REGIONS.map(() => fc.option(milliseconds, { freq: 12 })));
const party = fc.array(player, { minLength: 1, maxLength: 5 });

const latenciesOf = (rows: (number | null)[][]): Latencies =>
  Object.fromEntries(
    rows.map((row, index) => [
      `p${index}`,
      Object.fromEntries(row.flatMap((ms, at) => (ms === null ? [] : [[REGIONS[at], ms]]))),
    ]),
  );

test("regions go by their worst latency and then the mean, and each that is left out has a reason", () => {
  fc.assert(
    fc.property(party, fc.option(milliseconds, { nil: undefined }), (rows, max) => {
      const { order, leftOut = {} } = orderRegions(latenciesOf(rows), max);
      const timesIn = (region: string) => rows.map((row) => row[REGIONS.indexOf(region)] ?? null);
      for (const region of REGIONS) {
        const fits = timesIn(region).every((ms) => ms !== null && ms <= (max ?? Infinity));
        expect(order.filter((each) => each === region)).toHaveLength(Number(fits));
        expect(`region ${region}` in leftOut).toBe(!fits && timesIn(region).some((ms) => ms !== null));
      }
      const ranks = order.map((region) => {
        const times = timesIn(region) as number[];
        return 1000 * Math.max(...times) + times.reduce((sum, ms) => sum + ms) / times.length;
      });
      expect(ranks).toEqual(ranks.toSorted((left, right) => left - right));
      expect(orderRegions(latenciesOf(rows.toReversed()), max).order).toEqual(order);
    }),
    SEEDED,
  );
});

const many = (count: number, value: unknown) =>
  Object.fromEntries(Array.from({ length: count }, (_none, at) => [`n${at}`, value]));

test.each([
  [{ latencies: {} }, "latencies", "names no player"],
  [{ maxLatencyMs: 80 }, "latencies", "needs latencies"],
  [{ latencies: [] }, "latencies", "object"],
  [{ latencies: { ann: null, bo: { eu: 1 } } }, "latencies[ann]", "must not be null"],
  [{ latencies: { eu: 20 } }, "latencies[eu]", "object"],
  [{ latencies: { ann: { eu: -1 } } }, "latencies[ann][eu]", "milliseconds from 0 to 60000"],
  [{ latencies: { ann: { eu: NaN } } }, "latencies[ann][eu]", "milliseconds"],
  [{ latencies: { ann: { eu: "20" } } }, "latencies[ann][eu]", "milliseconds"],
  [{ latencies: { ann: { "eu west": 20 } } }, "latencies", "eu west"],
  [{ latencies: many(257, { eu: 1 }) }, "latencies", "at most 256 players"],
  [{ latencies: { ann: many(65, 1) } }, "latencies", "at most 64 regions"],
  [{ latencies: { ann: { eu: 1 } }, maxLatencyMs: -1 }, "maxLatencyMs", "milliseconds"],
  [{ regions: { order: ["eu"] } }, "regions", "unknown field"],
  [{ claim: "a" }, "claim", "unknown field"],
])("a wrong request names its field (%#)", (body, field, words) => {
  expect(parseAllocationRequest(body)).toMatchObject({
    problems: [{ field, message: expect.stringContaining(words) }],
  });
});

test("a null latency is one that was not measured, and a player's name is only text", () => {
  const body = JSON.parse('{"latencies": {"__proto__": {"eu": 20.5, "us": null}, "bo": {"eu": 1, "us": 1}}}');
  const regions = { order: ["eu"], leftOut: { "region us": 'player "__proto__" did not measure it' } };
  expect(parseAllocationRequest(body)).toMatchObject({ request: { spec: { regions } } });
});
