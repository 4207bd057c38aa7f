export type Cancel = () => void;

const TIMER_MS_MAX = 2 ** 31 - 1;

/** The bus has such a clock too, but importing it would load NATS and every schema into each keeper. */
export function after(milliseconds: number, run: () => void): Cancel {
  const timer = setTimeout(run, Math.max(0, Math.min(milliseconds, TIMER_MS_MAX)));
  return () => clearTimeout(timer);
}
