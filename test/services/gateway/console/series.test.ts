import { describe, expect, test } from "vitest";
import { BUCKET_MS, KEPT_MS, Series } from "../../../../services/gateway/console/series.js";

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

  test("marks every sample that a gap touches", () => {
    const samples = new Series(0).samples(5 * BUCKET_MS - 1, 60_000, 100, [
      { from: BUCKET_MS + 1, to: 2 * BUCKET_MS + 1 },
    ]);
    expect(samples.map(({ unseen }) => Boolean(unseen))).toEqual([false, true, true, false, false]);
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
