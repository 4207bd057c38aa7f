import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ChartState } from "../../../protocol/chart.js";
import type { Transition } from "../../../protocol/messages/index.js";
import type { Charts, StateCounts } from "../../../protocol/console.js";
import { usePoll } from "../data/api.js";
import { setQuery, useQuery } from "../data/router.js";
import { Card, Empty } from "../parts/basics.js";
import { Details } from "./details.js";
import { boxAround } from "./geometry.js";
import { arrowTaken, pathTo, type Arrow } from "./model.js";
import { ArrowLabel, ArrowShape, StateShape, type Attention } from "./shapes.js";
import { useDrawing } from "./use-drawing.js";
import { Viewport } from "./viewport.js";

interface StatechartProps {
  title: string;
  note?: VNode | string;
  chart: ChartState | undefined;
  /** The innermost state to light, and the step that led there. */
  state?: string;
  step?: Transition;
  counts?: StateCounts;
}

/** An upgrade may change a chart under an open page. */
const CHARTS_EVERY_MS = 60_000;
/** A tall chart that is no wider than this has its details beside it. */
const TALL_WIDTH_MAX = 1050;

export function useChart(kind: string): ChartState | undefined {
  const { data } = usePoll<Charts>("/charts", { everyMs: CHARTS_EVERY_MS });
  return data?.[kind];
}

function Picture(props: StatechartProps & { chart: ChartState; isDetailed: boolean }): VNode {
  const { title, chart, state, step, counts, isDetailed } = props;
  const { drawing, problem } = useDrawing(chart, isDetailed, counts !== undefined);
  const [hovered, setHovered] = useState<ChartState | Arrow>();
  const [focused, setFocused] = useState<{ subject: ChartState | Arrow; isByKeyboard: boolean }>();
  if (!drawing)
    return <Empty>{problem ? `The chart could not be laid out: ${problem}` : "Laying out the chart…"}</Empty>;

  const isTall = drawing.width < TALL_WIDTH_MAX && drawing.height > drawing.width * 0.8;
  const inspected = hovered ?? focused?.subject;
  const path = pathTo(chart, state);
  const hasDetails = ({ entry, exit, transitions, description }: ChartState): unknown =>
    description ?? entry[0] ?? exit[0] ?? transitions[0];
  const described = inspected ? [inspected] : path.toReversed().filter(hasDetails);
  const taken = step && arrowTaken(chart, step);
  const attentionTo = (subject: ChartState | Arrow): Attention => ({
    onPointerEnter: () => setHovered(subject),
    onPointerLeave: () => setHovered(undefined),
    onFocus: ({ target }) => setFocused({ subject, isByKeyboard: (target as Element).matches(":focus-visible") }),
    onBlur: () => setFocused(undefined),
  });
  function emphasisOf(arrow: Arrow): string {
    if (inspected === arrow || inspected === arrow.source) return "inspected";
    return arrow.id === taken?.id ? "taken" : "";
  }
  // Emphasised arrows are drawn last, so that they run unbroken over the others.
  const arrows = drawing.arrows.toSorted(
    (left, right) => emphasisOf(left.arrow).length - emphasisOf(right.arrow).length,
  );
  // The view follows the keyboard's focus, and returns to the lit state when that leaves the chart.
  const keptInView =
    drawing.states.find((placed) => focused?.isByKeyboard && placed.state === focused.subject) ??
    drawing.states.find((placed) => placed.state.name === (state ?? "Ready"));

  return (
    <div class={`picture ${counts ? "counted" : isTall ? "tall" : ""}`}>
      <Viewport
        width={drawing.width}
        height={drawing.height}
        label={title}
        core={boxAround(drawing.states.filter((placed) => placed.state.states.length === 0))}
        keptInView={keptInView}
        fits={counts && !isDetailed ? "chart" : "window"}
      >
        {drawing.states.map((placed) => (
          <StateShape
            key={placed.state.id}
            placed={placed}
            isActive={placed.state.id !== "" && path.some(({ id }) => id === placed.state.id)}
            isInspected={inspected === placed.state}
            count={counts && placed.state.type === "atomic" ? (counts[placed.state.name] ?? 0) : undefined}
            attention={attentionTo(placed.state)}
          />
        ))}
        {arrows.map((placed) => (
          <ArrowShape key={placed.arrow.id} placed={placed} emphasis={emphasisOf(placed.arrow)} />
        ))}
        {drawing.arrows.map((placed) => (
          <ArrowLabel
            key={`label ${placed.arrow.id}`}
            placed={placed}
            emphasis={emphasisOf(placed.arrow)}
            attention={attentionTo(placed.arrow)}
          />
        ))}
      </Viewport>
      <div class="details" role="region" aria-label="Guards and actions" tabindex={counts ? undefined : 0}>
        {described.map((subject) => (
          <Details key={subject.id} subject={subject} />
        ))}
      </div>
    </div>
  );
}

export function Statechart(props: StatechartProps): VNode {
  const { title, note, chart } = props;
  const isDetailed = useQuery("detail") !== "";
  const toggle = (
    <label class="toggle">
      <input type="checkbox" checked={isDetailed} onChange={() => setQuery({ detail: isDetailed ? undefined : 1 })} />
      Guards and actions
    </label>
  );
  return (
    <Card title={title} note={note} tools={toggle} class="statechart">
      {chart ? <Picture {...props} chart={chart} isDetailed={isDetailed} /> : <Empty>Loading the chart…</Empty>}
    </Card>
  );
}
