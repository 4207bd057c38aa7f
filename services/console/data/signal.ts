import { useEffect, useState } from "preact/hooks";

/** A value that lives outside any component, and redraws those that use it. */
export class Signal<Value> {
  private readonly readers = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    if (value === this.value) return;
    this.value = value;
    for (const reader of this.readers) reader(value);
  }

  use(): Value {
    const [, redraw] = useState(this.value);
    useEffect(() => {
      this.readers.add(redraw);
      redraw(this.value);
      return () => void this.readers.delete(redraw);
    }, []);
    return this.value;
  }
}

/** A hidden tab asks for nothing: it costs the gateway no work, and the browser none of its six connections. */
const isVisible = new Signal(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

/** Resolves early, and never rejects, when the signal is aborted. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/** Runs `work` while the tab is visible, and afresh whenever one of `inputs` changes. */
export function useWhileVisible(work: (signal: AbortSignal) => Promise<void>, inputs: unknown[]): void {
  const visible = isVisible.use();
  useEffect(() => {
    const ended = new AbortController();
    if (visible) void work(ended.signal);
    return () => ended.abort();
  }, [visible, ...inputs]);
}
