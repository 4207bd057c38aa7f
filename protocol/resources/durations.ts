const DURATION_LENGTH_MAX = 64;
const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
/** Go's own limit, about 292 years. */
const DURATION_MS_MAX = 2 ** 63 / 1e6;

/** A Go duration (`2h45m`, `1.5s`, `-10ms`, `0`) in milliseconds, or undefined if it is none. */
export function parseDuration(text: string): number | undefined {
  if (text.length > DURATION_LENGTH_MAX) return undefined;
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0;
  let totalMs = 0;
  let read = 0;
  for (const [part, amount, unit = ""] of unsigned.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ns|[uµμ]s|ms|s|m|h)/gy)) {
    totalMs += Number(amount) * (UNIT_MS[unit] ?? 0);
    read += part.length;
  }
  if (read === 0 || read < unsigned.length || totalMs > DURATION_MS_MAX) return undefined;
  return text.startsWith("-") ? -totalMs : totalMs;
}

/** A canary pause in milliseconds: a bare number is seconds. */
export function parsePauseDuration(duration: string | number): number | undefined {
  const written = String(duration);
  return parseDuration(/^-?\d+$/.test(written) ? `${written}s` : written);
}

/** Writes milliseconds as Go does: `2h45m0s`, `1.5s`, `250ms`. */
export function formatDuration(durationMs: number): string {
  const ms = Math.round(durationMs);
  if (ms < 0) return `-${formatDuration(-ms)}`;
  if (ms < 1000) return ms === 0 ? "0s" : `${ms}ms`;
  const hours = Math.floor(ms / 36e5);
  const minutes = Math.floor(ms / 6e4) % 60;
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${(ms % 6e4) / 1000}s`;
}

/** Up to which age in seconds a unit is used, and the smaller unit that is shown beside it. */
const AGE_BANDS: [belowSeconds: number, unit: AgeUnit, remainder?: AgeUnit][] = [
  [120, "s"],
  [600, "m", "s"],
  [3 * 3600, "m"],
  [8 * 3600, "h", "m"],
  [48 * 3600, "h"],
  [8 * 86_400, "d", "h"],
  [2 * 365 * 86_400, "d"],
  [8 * 365 * 86_400, "y", "d"],
];
const AGE_UNIT_SECONDS = { s: 1, m: 60, h: 3600, d: 86_400, y: 365 * 86_400 };
type AgeUnit = keyof typeof AGE_UNIT_SECONDS;

/** Writes an age as kubectl's AGE column does: `7s`, `5m10s`, `3d4h`. */
export function formatAge(ageMs: number): string {
  const seconds = Math.max(0, Math.floor(ageMs / 1000));
  const [, unit, remainder] = AGE_BANDS.find(([below]) => seconds < below) ?? [0, "y"];
  const rest = remainder ? Math.floor((seconds % AGE_UNIT_SECONDS[unit]) / AGE_UNIT_SECONDS[remainder]) : 0;
  return `${Math.floor(seconds / AGE_UNIT_SECONDS[unit])}${unit}${rest ? `${rest}${remainder}` : ""}`;
}
