export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

/** Each straight stretch of a line whose stretches are all level or upright, as a box without thickness. */
export function stretchesOf(points: Point[]): Box[] {
  return points.slice(1).map(({ x, y }, index) => {
    const from = points[index] as Point;
    return {
      x: Math.min(x, from.x),
      y: Math.min(y, from.y),
      width: Math.abs(x - from.x),
      height: Math.abs(y - from.y),
    };
  });
}

/** Touching is not overlapping. */
export function overlap(one: Box, other: Box): boolean {
  const slack = 0.5;
  const meets = (start: "x" | "y", length: "width" | "height"): boolean =>
    one[start] + slack < other[start] + other[length] && other[start] + slack < one[start] + one[length];
  return meets("x", "width") && meets("y", "height");
}

export function boxAround(boxes: Box[]): Box {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  return { x, y, width: right - x, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}
