import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useSize } from "../parts/use-size.js";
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
  /** Kept in sight, if the whole does not fit, until the reader moves the view. */
  keptInView?: Box;
  children: ComponentChildren;
}

const SCALE = { min: 0.15, readable: 0.6, fitMax: 1.15, max: 3, step: 1.25 };
/** The frame grows with a tall chart, up to a point. */
const FRAME = { scale: 0.72, heightMax: 880 };
const PAN_STEP = 60;
const DRAG_PIXELS_MIN = 4;

const clamp = (value: number, min: number, max: number): number => Math.min(max, Math.max(min, value));

/** Pans by drag or arrow keys, and zooms by buttons, keys, pinch or Ctrl and the wheel. The bare wheel scrolls the page. */
export function Viewport({ width, height, label, keptInView, children }: ViewportProps): VNode {
  const [frame, size] = useSize<HTMLDivElement>();
  const [moved, setMoved] = useState<View>();
  const drag = useRef<{ x: number; y: number; from: View }>(undefined);
  useEffect(() => setMoved(undefined), [width, height]);

  function viewAt(scale: number): View {
    const place = (room: number, length: number, middle: number): number =>
      length * scale <= room ? (room - length * scale) / 2 : clamp(room / 2 - middle * scale, room - length * scale, 0);
    const box = keptInView ?? { x: 0, y: 0, width, height: 0 };
    return {
      scale,
      x: place(size.width, width, box.x + box.width / 2),
      y: place(size.height, height, box.y + box.height / 2),
    };
  }
  const whole = Math.min(SCALE.fitMax, size.width / width, size.height / height);
  const view = moved ?? viewAt(whole >= SCALE.readable ? whole : FRAME.scale);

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

  function bringIntoSight({ target }: FocusEvent): void {
    if (!(target instanceof SVGGElement) || !target.matches(":focus-visible") || !frame.current) return;
    const [box, room] = [target.getBoundingClientRect(), frame.current.getBoundingClientRect()];
    const isOutside = (side: "left" | "top", end: number): boolean =>
      box[side] < room[side] || box[side] > end - PAN_STEP;
    if (!isOutside("left", room.right) && !isOutside("top", room.bottom)) return;
    pan(room.left + room.width / 3 - box.left, room.top + room.height / 3 - box.top);
  }

  return (
    <div class="viewport" ref={frame} style={{ minHeight: `${Math.min(height * FRAME.scale, FRAME.heightMax)}px` }}>
      <svg
        tabindex={0}
        role="group"
        aria-label={`${label}. Arrow keys pan, plus and minus zoom, 0 shows all.`}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
        onPointerDown={({ clientX, clientY }) => (drag.current = { x: clientX, y: clientY, from: view })}
        onPointerMove={onPointerMove}
      >
        {/* Chromium makes a tab stop of any SVG element that listens for focus. */}
        <g tabindex={-1} onFocusIn={bringIntoSight} transform={`translate(${view.x} ${view.y}) scale(${view.scale})`}>
          {children}
        </g>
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
