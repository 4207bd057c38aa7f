import type { VNode } from "preact";
import { formatNumber, toneOf } from "../data/format.js";
import type { Point } from "./geometry.js";
import { ANY_STATE, HEADER_HEIGHT, INSET, LINE_HEIGHT } from "./graph.js";
import type { PlacedArrow, PlacedState } from "./layout.js";
import type { Line } from "./model.js";

const CORNER_RADIUS = 5;
const HEAD = { length: 6.5, halfWidth: 3.25 };

export interface Attention {
  onPointerEnter(): void;
  onPointerLeave(): void;
  onFocus(event: FocusEvent): void;
  onBlur(): void;
}

function toward(from: Point, to: Point, distance: number): string {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const share = Math.min(distance / length, 0.5);
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}

function roundedPath(points: Point[]): string {
  const parts = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${point.x} ${point.y}`;
    return `L${toward(point, before, CORNER_RADIUS)}Q${point.x} ${point.y} ${toward(point, after, CORNER_RADIUS)}`;
  });
  return parts.join("");
}

function Lines({ lines, x, y }: { lines: Line[]; x: number; y: number }): VNode {
  return (
    <>
      {lines.map(({ kind, text }, index) => (
        <text class={`line ${kind}`} x={x} y={y + (index + 0.5) * LINE_HEIGHT}>
          {text}
        </text>
      ))}
    </>
  );
}

interface StateShapeProps {
  placed: PlacedState;
  isActive: boolean;
  isInspected: boolean;
  count?: number;
  attention: Attention;
}

export function StateShape({ placed, isActive, isInspected, count, attention }: StateShapeProps): VNode {
  const { state, x, y, width, height, body, isInitial, title, note } = placed;
  const classes = ["state", state.type, `tone-${toneOf(state.name)}`, isInspected && "inspected", count && "occupied"];
  const isMarked = isInitial || state.type === "final";
  const middle = HEADER_HEIGHT / 2;
  return (
    <g
      class={classes.filter(Boolean).join(" ")}
      transform={`translate(${x} ${y})`}
      data-state={state.id === "" ? undefined : state.name}
      data-active={isActive ? "true" : undefined}
      data-count={count}
      tabindex={0}
      role="group"
      aria-label={[state.name, isActive && "active", count !== undefined && `${count} servers`]
        .filter(Boolean)
        .join(", ")}
      {...attention}
    >
      <rect class="box" width={width} height={height} rx={9} />
      <g transform={`translate(${title.x - x} ${middle})`}>
        {state.type === "final" && <circle class="ring" cx={INSET + 2} r={5.5} />}
        {isMarked && <circle class="mark" cx={INSET + 2} r={3} />}
        <text class="name" x={isMarked ? 2 * INSET : title.width === width ? 1.5 * INSET : INSET}>
          {state.id === "" ? ANY_STATE : state.name}
        </text>
      </g>
      {count !== undefined && (
        <text class="count" x={width - INSET} y={middle}>
          {formatNumber(count)}
        </text>
      )}
      {note && <rect class="note" {...note} x={note.x - x} y={note.y - y} rx={5} />}
      <Lines lines={body} x={note ? note.x - x + 8 : INSET} y={note ? note.y - y + 5 : HEADER_HEIGHT - 3} />
    </g>
  );
}

interface ArrowProps {
  placed: PlacedArrow;
  emphasis: string;
}

export function ArrowShape({ placed: { points, arrow }, emphasis }: ArrowProps): VNode | null {
  const [before, tip] = points.slice(-2);
  if (!before || !tip) return null;
  const path = roundedPath(points);
  const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  return (
    <g class={`arrow ${emphasis}`}>
      <path class="shaft" d={path} />
      {arrow.source.states.length > 0 && <circle class="head" cx={points[0]?.x} cy={points[0]?.y} r={2.5} />}
      <path
        class="head"
        d={`M0 0L${-HEAD.length} ${HEAD.halfWidth}V${-HEAD.halfWidth}Z`}
        transform={`translate(${tip.x} ${tip.y}) rotate(${angle})`}
      />
    </g>
  );
}

export function ArrowLabel({ placed, emphasis, attention }: ArrowProps & { attention: Attention }): VNode | null {
  const { label, lines } = placed;
  if (lines.length === 0) return null;
  return (
    <g class={`label ${emphasis}`} transform={`translate(${label.x} ${label.y})`} tabindex={-1} {...attention}>
      <rect width={label.width} height={label.height} rx={4} />
      <Lines lines={lines} x={5} y={1} />
    </g>
  );
}
