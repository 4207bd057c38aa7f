import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useRoomBelow, useSize } from "../parts/use-size.js";
import type { Box } from "./geometry.js";

interface View {
  x: number;
  y: number;
  scale: number;
}

interface ViewportProps {
  width: number;
  height: number;
  label: string;
  /** Kept in sight if the whole does not fit. The reader can move away from it, until it changes. */
  keptInView?: Box;
  /** The part that matters most, which is shown whole if it fits. */
  core: Box;
  /** Either all of the chart is shown, or its text is readable and the frame ends within the window. */
  fits: "chart" | "window";
  children: ComponentChildren;
}

/** At `readable`, the smallest text of a chart is 11 px. */
const SCALE = { min: 0.15, readable: 0.79, fitMax: 1.1, max: 3, step: 1.25 };
/** The frame grows with a tall chart, and leaves room below it for the first lines of the details. */
const FRAME = { heightMin: 280, marginBelow: 112 };
const SIGHT_MARGIN = 12;
const PAN_STEP = 60;
const DRAG_PIXELS_MIN = 4;

const clamp = (value: number, min: number, max: number): number => Math.min(max, Math.max(min, value));

/** Along one axis: the place nearest to `at` that has a stretch of the chart in the frame, or at least its start. */
function nearestShowing(at: number, room: number, start: number, length: number): number {
  if (at + start >= 0 && at + start + length <= room) return at;
  return Math.max(Math.min(at, room - start - length - SIGHT_MARGIN), SIGHT_MARGIN - start);
}

/** Pans by drag or arrow keys, and zooms by buttons, keys, pinch or Ctrl and the wheel. The bare wheel scrolls the page. */
export function Viewport({ width, height, label, keptInView, core, fits, children }: ViewportProps): VNode {
  const [frame, size] = useSize<HTMLDivElement>();
  const [moved, setMoved] = useState<View>();
  const drag = useRef<{ x: number; y: number; from: View }>(undefined);
  const roomBelow = useRoomBelow(frame);
  useEffect(() => setMoved(undefined), [width, height]);
  useEffect(() => setMoved((view) => view && keptInView && showing(view, keptInView)), [keptInView]);

  function showing({ x, y, scale }: View, box: Box): View {
    return {
      scale,
      x: nearestShowing(x, size.width, box.x * scale, box.width * scale),
      y: nearestShowing(y, size.height, box.y * scale, box.height * scale),
    };
  }

  function viewAt(scale: number): View {
    function place(axis: "x" | "y", side: "width" | "height"): number {
      const [room, length] = [size[side], { width, height }[side] * scale];
      if (length <= room) return (room - length) / 2;
      const box = core[side] * scale <= room ? core : (keptInView ?? core);
      return clamp((room - box[side] * scale) / 2 - box[axis] * scale, room - length, 0);
    }
    const view = { scale, x: place("x", "width"), y: place("y", "height") };
    return keptInView ? showing(view, keptInView) : view;
  }
  const whole = Math.min(SCALE.fitMax, size.width / width, size.height / height);
  const view = moved ?? viewAt(fits === "chart" ? whole : Math.max(whole, SCALE.readable));

  function zoom(factor: number, x = size.width / 2, y = size.height / 2): void {
    const scale = clamp(view.scale * factor, SCALE.min, SCALE.max);
    setMoved({ scale, x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale });
  }
  const pan = (x: number, y: number): void => setMoved({ ...view, x: view.x + x, y: view.y + y });
  const showAll = (): void => setMoved(viewAt(whole));
  const keys: Record<string, () => void> = {
    "+": () => zoom(SCALE.step),
    "=": () => zoom(SCALE.step),
    "-": () => zoom(1 / SCALE.step),
    "0": showAll,
    ArrowLeft: () => pan(PAN_STEP, 0),
    ArrowRight: () => pan(-PAN_STEP, 0),
    ArrowUp: () => pan(0, PAN_STEP),
    ArrowDown: () => pan(0, -PAN_STEP),
  };

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]?.();
  }

  function onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 120), event.clientX - left, event.clientY - top);
  }

  function onPointerMove({ buttons, clientX, clientY, currentTarget, pointerId }: PointerEvent): void {
    if (!drag.current || buttons !== 1) return void (drag.current = undefined);
    const { x, y, from } = drag.current;
    if (Math.hypot(clientX - x, clientY - y) < DRAG_PIXELS_MIN) return;
    (currentTarget as Element).setPointerCapture(pointerId);
    setMoved({ ...from, x: from.x + clientX - x, y: from.y + clientY - y });
  }

  const heightMax = fits === "window" ? Math.max(FRAME.heightMin, roomBelow - FRAME.marginBelow) : undefined;
  const wanted = height * (fits === "chart" ? Math.min(SCALE.readable, size.width / width) : SCALE.readable);
  const limits = {
    minHeight: `${Math.min(Math.ceil(wanted), heightMax ?? Infinity)}px`,
    maxHeight: heightMax && `${heightMax}px`,
  };
  return (
    <div class="viewport" ref={frame} style={limits}>
      <svg
        tabindex={0}
        role="group"
        aria-label={`${label}. Arrow keys pan, plus and minus zoom, 0 shows all.`}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
        onPointerDown={({ clientX, clientY }) => (drag.current = { x: clientX, y: clientY, from: view })}
        onPointerMove={onPointerMove}
      >
        <g transform={`translate(${view.x} ${view.y}) scale(${view.scale})`}>{children}</g>
      </svg>
      <div class="zoom segmented">
        <button aria-label="Zoom out" onClick={keys["-"]}>
          −
        </button>
        <button aria-label="Zoom in" onClick={keys["+"]}>
          +
        </button>
        <button onClick={showAll}>Fit</button>
      </div>
    </div>
  );
}
