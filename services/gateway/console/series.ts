import type { Sample } from "../../../protocol/console.js";

export const BUCKET_MS = 2000;
export const KEPT_MS = 30 * 60_000;

/** A time in which nothing was heard of a fleet. */
export interface Gap {
  from: number;
  to: number;
}

interface Point {
  bucket: number;
  ready: number;
  allocated: number;
  allocations: number;
}

/** One fleet's counts over time. Only changes are kept, so an idle fleet costs one point and no work. */
export class Series {
  private readonly points: Point[];

  constructor(private readonly startedAt: number) {
    this.points = [{ bucket: Math.floor(startedAt / BUCKET_MS), ready: 0, allocated: 0, allocations: 0 }];
  }

  get length(): number {
    return this.points.length;
  }

  /** Each number is a difference. */
  add(now: number, ready: number, allocated: number, allocations: number): void {
    const { points } = this;
    const bucket = Math.floor(now / BUCKET_MS);
    let last = points.at(-1) as Point;
    if (bucket > last.bucket) points.push((last = { ...last, bucket, allocations: 0 }));
    last.ready += ready;
    last.allocated += allocated;
    last.allocations += allocations;
    // The last point before the window is kept, because it gives the counts at the window's start.
    while ((points[1]?.bucket ?? bucket) < bucket - KEPT_MS / BUCKET_MS) points.shift();
  }

  /** At most `count` equal intervals, oldest first. They start at fixed times, so old samples do not change. */
  samples(now: number, spanMs: number, count: number, gaps: Gap[] = []): Sample[] {
    const from = Math.max(this.startedAt, now - Math.min(spanMs, KEPT_MS));
    const stepMs = BUCKET_MS * Math.max(1, Math.ceil((now - from) / BUCKET_MS / count));
    const last = Math.floor(now / stepMs);
    const samples: Sample[] = [];
    let next = 0;
    for (let step = Math.max(Math.floor(from / stepMs), last - count + 1); step <= last; step++) {
      const [start, end] = [step * stepMs, (step + 1) * stepMs];
      let allocations = 0;
      for (let point = this.points[next]; point && point.bucket * BUCKET_MS < end; point = this.points[++next]) {
        if (point.bucket * BUCKET_MS >= start) allocations += point.allocations;
      }
      const { ready = 0, allocated = 0 } = this.points[next - 1] ?? {};
      const at = Math.min(end, now);
      samples.push({
        at,
        ready,
        allocated,
        allocationsPerSecond: allocations / (Math.max(at - start, BUCKET_MS) / 1000),
        unseen: gaps.some((gap) => gap.from < end && gap.to > start) || undefined,
      });
    }
    return samples;
  }
}
