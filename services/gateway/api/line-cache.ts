const LINES_MAX = 4096;
const PAGE_BYTES = 4 * 1024 * 1024;

interface Line {
  /** What the bytes depend on, beside the change. */
  variant: string;
  bytes: Uint8Array;
}

interface Page {
  /** Weak, so that a line does not keep a change that the history has dropped. */
  lines: WeakMap<object, Line>;
  count: number;
  memory?: Buffer;
  used: number;
}

const blankPage = (memory?: Buffer): Page => ({ lines: new WeakMap(), count: 0, memory, used: 0 });

/**
 * Watches go through the same changes at about the same time, so each change is rendered once for all of them.
 * The memory is used again, because V8 answers every 64 MB of long-lived buffers with a full collection.
 */
export class LineCache {
  private newer = blankPage();
  private older = blankPage();
  /** No longer searched, but not yet reused: unsent output may still point into it. */
  private retired = blankPage();

  /** The bytes are valid only until the caller's time slice ends. */
  lineOf(change: object, variant: string, render: () => string): Uint8Array {
    const known = this.newer.lines.get(change) ?? this.older.lines.get(change);
    if (known?.variant === variant) return known.bytes;
    const text = render();
    const length = Buffer.byteLength(text);
    if (length > PAGE_BYTES / 4) return Buffer.from(text);
    if (this.newer.count >= LINES_MAX || this.newer.used + length > PAGE_BYTES) {
      [this.newer, this.older, this.retired] = [blankPage(this.retired.memory), this.newer, this.older];
    }
    const page = this.newer;
    page.memory ??= Buffer.allocUnsafeSlow(PAGE_BYTES);
    const bytes = page.memory.subarray(page.used, page.used + length);
    page.used += bytes.write(text);
    page.count++;
    page.lines.set(change, { variant, bytes });
    return bytes;
  }
}
