/** Plain data, and cheap enough to add to for every allocation. */
export interface Histogram {
  /** Each bucket's upper bound, ascending. */
  bounds: readonly number[];
  /** Not cumulative. One longer than `bounds`, for what is above them all. */
  counts: number[];
  sum: number;
}

export function newHistogram(bounds: readonly number[]): Histogram {
  return { bounds, counts: new Array<number>(bounds.length + 1).fill(0), sum: 0 };
}

export function observe(histogram: Histogram, value: number): void {
  const { bounds, counts } = histogram;
  let bucket = 0;
  while (value > (bounds[bucket] ?? Infinity)) bucket++;
  counts[bucket] = (counts[bucket] ?? 0) + 1;
  histogram.sum += value;
}
