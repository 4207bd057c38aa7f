import type { ElkPoint } from "elkjs/lib/elk-api.js";
import type { VNode } from "preact";
import { formatNumber, toneOf } from "../data/format.js";
import { HEADER_HEIGHT, INSET, LINE_HEIGHT, type Drawing } from "./layout.js";
import type { Line } from "./model.js";

const CORNER_RADIUS = 7;
const HEAD = { length: 7, halfWidth: 3.5 };

export interface Attention {
  onPointerEnter(): void;
  onPointerLeave(): void;
  onFocus(): void;
  onBlur(): void;
}

function toward(from: ElkPoint, to: ElkPoint, distance: number): string {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const share = Math.min(distance / length, 0.5);
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}

function roundedPath(points: ElkPoint[]): string {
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
  placed: Drawing["states"][number];
  isActive: boolean;
  isInspected: boolean;
  count?: number;
  attention: Attention;
}

export function StateShape({ placed, isActive, isInspected, count, attention }: StateShapeProps): VNode {
  const { state, x, y, width, height, body, isInitial } = placed;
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
      {state.type === "final" && <circle class="ring" cx={INSET + 2} cy={middle} r={5.5} />}
      {isMarked && <circle class="mark" cx={INSET + 2} cy={middle} r={3} />}
      <text
        class="name"
        x={
          isMarked
            ? 2 * INSET
            : count === undefined && body.length === 0 && state.type === "atomic"
              ? 1.5 * INSET
              : INSET
        }
        y={middle}
      >
        {state.id === "" ? "In any state" : state.name}
      </text>
      {count !== undefined && (
        <text class="count" x={width - INSET} y={middle}>
          {formatNumber(count)}
        </text>
      )}
      <Lines lines={body} x={INSET} y={HEADER_HEIGHT - 3} />
    </g>
  );
}

interface ArrowProps {
  placed: Drawing["arrows"][number];
  emphasis: string;
}

export function ArrowShape({ placed: { points }, emphasis }: ArrowProps): VNode | null {
  const [before, tip] = points.slice(-2);
  if (!before || !tip) return null;
  const path = roundedPath(points);
  const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  return (
    <g class={`arrow ${emphasis}`}>
      <path class="shaft" d={path} />
      <path
        class="head"
        d={`M0 0L${-HEAD.length} ${HEAD.halfWidth}V${-HEAD.halfWidth}Z`}
        transform={`translate(${tip.x} ${tip.y}) rotate(${angle})`}
      />
    </g>
  );
}

export function ArrowLabel({
  placed: { label, lines },
  emphasis,
  attention,
}: ArrowProps & { attention: Attention }): VNode {
  return (
    <g class={`label ${emphasis}`} transform={`translate(${label.x} ${label.y})`} tabindex={-1} {...attention}>
      <rect width={label.width} height={label.height} rx={4} />
      <Lines lines={lines} x={5} y={2} />
    </g>
  );
}
