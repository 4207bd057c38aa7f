import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Sample } from "../../../protocol/console.js";
import { formatNumber, formatTime, type Tone } from "../data/format.js";
import { liveness } from "../data/liveness.js";
import { useSize } from "./use-size.js";

export interface Curve {
  label: string;
  field: Exclude<keyof Sample, "at" | "unseen">;
  tone: Tone;
}

export const SERVER_CURVES: Curve[] = [
  { label: "Ready", field: "ready", tone: "good" },
  { label: "Allocated", field: "allocated", tone: "busy" },
];

const MARGIN = { left: 58, right: 16, top: 8, bottom: 24 };

/** Even, so that the middle line is a round number too. */
function roundCeiling(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2) / 2));
  return 2 * unit * ([1, 2, 3, 4, 5, 6, 8, 10].find((multiple) => 2 * unit * multiple >= value) ?? 10);
}

function ceilingOf(samples: Sample[], curves: Curve[]): number {
  return roundCeiling(Math.max(0, ...samples.flatMap((sample) => curves.map(({ field }) => sample[field]))));
}

interface PlotProps {
  samples: Sample[];
  curves: Curve[];
}

/** The first and the last index of each run of samples that were all seen, or all unseen. */
function runsOf(samples: Sample[]): [first: number, last: number][] {
  const firsts = samples.flatMap(({ unseen }, index) =>
    index === 0 || unseen !== samples[index - 1]?.unseen ? index : [],
  );
  return firsts.map((first, run) => [first, (firsts[run + 1] ?? samples.length) - 1]);
}

/** A time that was not seen has a band, and no curve. */
function Curves({ samples, curves, width, height }: PlotProps & { width: number; height: number }): VNode {
  const top = ceilingOf(samples, curves);
  const points = samples.length === 1 ? [...samples, ...samples] : samples;
  const xOf = (index: number): number => Math.min(width, Math.max(0, (index * width) / (points.length - 1)));
  return (
    <>
      {runsOf(points).map(([first, last]) => {
        if (points[first]?.unseen)
          return <rect class="unseen" x={xOf(first - 1)} width={xOf(last + 1) - xOf(first - 1)} height={height} />;
        return curves.map(({ field, tone }) => {
          const line = points
            .slice(first, last + 1)
            .map((sample, index) => `${xOf(first + index)} ${height * (1 - sample[field] / top)}`);
          return (
            <g class={`curve tone-${tone}`}>
              <path class="area" d={`M${xOf(first)} ${height}L${line.join("L")}V${height}Z`} />
              <path class="stroke" d={`M${line.join("L")}h0`} />
            </g>
          );
        });
      })}
    </>
  );
}

export function Sparkline({ samples }: { samples: Sample[] }): VNode {
  return (
    <svg
      class="sparkline"
      viewBox="0 -2 140 32"
      role="img"
      aria-label="Ready and Allocated servers in the last 5 minutes"
    >
      <Curves samples={samples} curves={SERVER_CURVES} width={140} height={28} />
    </svg>
  );
}

export function Plot({ samples, curves }: PlotProps): VNode {
  const [frame, size] = useSize<HTMLDivElement>();
  const [pointedAt, setPointedAt] = useState<number>();
  const [width, height] = [size.width - MARGIN.left - MARGIN.right, size.height - MARGIN.top - MARGIN.bottom];
  const indexAt = (share: number): number => Math.round(Math.min(1, Math.max(0, share)) * (samples.length - 1));
  const shown = samples[indexAt(pointedAt ?? 1)];
  const top = ceilingOf(samples, curves);
  const { cause } = liveness.use();
  const isKnown = shown && !shown.unseen && (pointedAt !== undefined || !cause);
  return (
    <figure class="plot">
      <figcaption>
        {curves.map(({ label, field, tone }) => (
          <span class={`key tone-${tone}`}>
            {label} <b>{isKnown ? formatNumber(shown[field]) : "–"}</b>
          </span>
        ))}
        {samples.some(({ unseen }) => unseen) && <span class="key unseen">Not seen</span>}
        {pointedAt !== undefined && shown && <span class="muted">at {formatTime(shown.at)}</span>}
      </figcaption>
      <div ref={frame}>
        <svg
          aria-hidden="true"
          onPointerMove={({ offsetX }) => setPointedAt((offsetX - MARGIN.left) / width)}
          onPointerLeave={() => setPointedAt(undefined)}
        >
          <g transform={`translate(${MARGIN.left} ${MARGIN.top})`}>
            {[0, 0.5, 1].map((share) => (
              <g class="axis">
                <line x2={width} y1={height * share} y2={height * share} />
                <text x={-8} y={height * share + 4} text-anchor="end">
                  {formatNumber(top * (1 - share))}
                </text>
                <text x={width * share} y={height + 17} text-anchor={["start", "middle", "end"][2 * share]}>
                  {samples.length > 0 && formatTime(samples[indexAt(share)]?.at ?? 0)}
                </text>
              </g>
            ))}
            <Curves samples={samples} curves={curves} width={width} height={height} />
            {pointedAt !== undefined && samples.length > 1 && (
              <line
                class="cursor"
                y2={height}
                transform={`translate(${(indexAt(pointedAt) * width) / (samples.length - 1)})`}
              />
            )}
          </g>
        </svg>
      </div>
    </figure>
  );
}
