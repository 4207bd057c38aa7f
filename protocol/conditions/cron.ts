import { CronExpressionParser, type CronExpression } from "cron-parser";
import { attempt, errorOf } from "./outcome.js";

const CRON_LENGTH_MAX = 256;
const CRON_WORDS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

function parseCron(text: string, timezone: string, after: number): CronExpression {
  if (text.length > CRON_LENGTH_MAX) throw new Error(`it is longer than ${CRON_LENGTH_MAX} characters`);
  if (text.includes("TZ")) throw new Error("it may not name a time zone: set activePeriod.timezone");
  const fields = (CRON_WORDS.get(text.trim()) ?? text).trim().split(/\s+/);
  if (fields.length !== 5) throw new Error(`it needs five fields, or one of ${[...CRON_WORDS.keys()].join(", ")}`);
  // The library would fill in an H with a random value.
  if (fields.some((field) => /(?<![a-z])h/i.test(field))) throw new Error("H is not supported: give a number");
  return CronExpressionParser.parse(fields.join(" "), { tz: timezone, currentDate: after, hashSeed: "unused" });
}

export function cronError(text: string): string | undefined {
  return errorOf(() => parseCron(text, "UTC", 0).next());
}

export function timezoneError(timezone: string): string | undefined {
  const isKnown = timezone === "" || attempt(() => new Intl.DateTimeFormat("en", { timeZone: timezone })).ok;
  return isKnown ? undefined : "it is not an IANA time zone such as Europe/Paris";
}

/** The first time later than `after` that the expression names, or undefined if there is none. */
export function nextCronTime(text: string, timezone: string | undefined, after: number): number | undefined {
  const next = attempt(() => parseCron(text, timezone || "UTC", after).next());
  return next.ok ? next.value.getTime() : undefined;
}
