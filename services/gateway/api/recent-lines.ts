const LINES_MAX = 4096;
const BYTES_MAX = 8 * 1024 * 1024;

interface Line {
  /** What the bytes depend on, beside the change. */
  variant: string;
  bytes: Uint8Array;
}

/** Watches go through the same changes at about the same time, so each change is rendered once for all of them. */
export class RecentLines {
  private newer = new Map<object, Line>();
  private older = new Map<object, Line>();
  private newerBytes = 0;

  lineOf(change: object, variant: string, render: () => string): Uint8Array {
    const known = this.newer.get(change) ?? this.older.get(change);
    if (known?.variant === variant) return known.bytes;
    if (this.newer.size >= LINES_MAX || this.newerBytes >= BYTES_MAX) {
      [this.older, this.newer, this.newerBytes] = [this.newer, new Map<object, Line>(), 0];
    }
    const bytes = Buffer.from(render());
    this.newer.set(change, { variant, bytes });
    this.newerBytes += bytes.length;
    return bytes;
  }
}
