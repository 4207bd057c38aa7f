import { formatAge } from "../../../protocol/resources/durations.js";

export type Tone = "good" | "busy" | "moving" | "plain" | "warn" | "bad" | "quiet";

const TONES: Record<Exclude<Tone, "moving">, string[]> = {
  good: ["Ready", "Healthy", "Steady", "Serving", "Successful"],
  // These hold for a fleet whose every server crashes too, so they are not green.
  plain: ["Stable", "Open", "active"],
  busy: ["Allocated", "Reserved", "canary", "preview"],
  warn: [
    "Paused",
    "AwaitingPromotion",
    "Inconclusive",
    "WaitingForRoom",
    "Silent",
    "Leaving",
    "Cordoned",
    "Draining",
    "AtMaximum",
    "HostSilent",
    "NoRoom",
  ],
  bad: [
    "Unhealthy",
    "Error",
    "Failed",
    "Degraded",
    "Aborted",
    "BackingOff",
    "Absent",
    "Lost",
    "Unowned",
    "InDoubt",
    "Unattended",
    "CannotScale",
    "PolicyFailing",
    "FleetMissing",
  ],
  quiet: ["Shutdown", "Gone", "Ended", "Deleted", "Deleting", "Ending", "Closed", "Forgotten", "Elsewhere", "retired"],
};

/** A state that is not listed is on its way somewhere. */
export function toneOf(state: string): Tone {
  return (Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] as Tone | undefined) ?? "moving";
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const fractions = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const thousandths = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export function formatNumber(value: number): string {
  return (Math.abs(value) < 1 ? fractions : numbers).format(value);
}

export function formatCores(millis: number): string {
  return thousandths.format(millis / 1000);
}

export function formatTime(at: number): string {
  return clock.format(at);
}

/** With its day, unless that is today. */
export function formatMoment(at: number): string {
  const isToday = day.format(at) === day.format(Date.now());
  return isToday ? formatTime(at) : `${day.format(at)}, ${formatTime(at)}`;
}

export function formatExactTime(at: number): string {
  return `${formatTime(at)}.${String(Math.floor(at % 1000)).padStart(3, "0")}`;
}

export function ageOf(at: number | undefined): string {
  return at === undefined ? "" : formatAge(Date.now() - at);
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${formatNumber(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** What is never cut from a name: an image's tag, or else as much as tells a set's servers, and the sets, apart. */
export function endOf(name: string): string {
  const end = /:[^:/@]{1,20}(@\w{7})?$/.exec(name)?.[0] ?? name.slice(-12);
  return end === name ? "" : end;
}

/** A whole digest would push the image's tag out of sight. */
export function withShortDigest(image: string): string {
  return image.replace(/@\w+:([0-9a-f]{7})[0-9a-f]+$/, "@$1");
}

// eslint-disable-next-line no-control-regex
const TERMINAL_CODE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07)/g;

/** A game writes for a terminal. Its colours are dropped, and a line that it overwrote stays as a line of its own. */
export function plainOutput(output: string): string {
  return output.replace(TERMINAL_CODE, "").replace(/\r+\n?/g, "\n");
}

/** A Fleet's `status.message` is a code where Argo Rollouts has one, since tools match on those. */
const FLEET_MESSAGES = new Map([
  ["CanaryPauseStep", "the canary waits at a pause"],
  ["BlueGreenPause", "the preview waits to be promoted"],
  ["InconclusiveAnalysis", "an analysis could not decide"],
  ["ProgressDeadlineExceeded", "the release made no progress within its deadline"],
]);

export function inWords(message = ""): string {
  return FLEET_MESSAGES.get(message) ?? message.replace(/^RolloutAborted: /, "");
}
