import { Command, InvalidArgumentError, Option } from "commander";
import { parsePauseDuration } from "../../../protocol/resources/durations.js";
import type { ClusterOptions } from "../../lib/api-client/api.js";

/** 24 days: a timer of Node.js takes no more. */
const DURATION_MS_MAX = 576 * 3_600_000;

export const OUTPUT_FORMATS = ["json", "yaml", "wide", "name"] as const;
export type OutputFormat = (typeof OUTPUT_FORMATS)[number];

export interface ClientOptions extends ClusterOptions {
  output?: OutputFormat;
}

/** Adds the flags that find the cluster; `connect` takes their values. */
export function withClusterOptions(command: Command): Command {
  const option = (flags: string, description: string, variable: string): Option =>
    new Option(flags, description).env(variable).helpGroup("Cluster:");
  return command
    .addOption(
      option("--kubeconfig <file>", "the cluster's kubeconfig, else .stadion/kubeconfig", "STADION_KUBECONFIG"),
    )
    .addOption(option("--context <name>", "a context of that file, else its current one", "STADION_CONTEXT"))
    .addOption(option("-n, --namespace <name>", `the namespace, else the context's or "default"`, "STADION_NAMESPACE"));
}

/** For a command that needs no cluster, since a script may give the same flags to every command. */
export function ignoringClusterOptions(command: Command): Command {
  for (const option of withClusterOptions(new Command()).options) command.addOption(option.hideHelp());
  return command;
}

/** As in kubectl, the common flags may stand before the command too. Commander wants them after it. */
export function commandFirst(program: Command, args: readonly string[]): string[] {
  const [names, flags, rest]: [string[], string[], string[]] = [[], [], [...args]];
  for (let command = program; command.commands.length > 0;) {
    const [word = ""] = rest;
    if (/^(--(kubeconfig|context|namespace|output)|-[no])$/.test(word)) flags.push(...rest.splice(0, 2));
    else if (/^(--(kubeconfig|context|namespace|output)=|-[no])/.test(word)) flags.push(...rest.splice(0, 1));
    else {
      const named = command.commands.find((each) => each.name() === word);
      if (!named) return [...names, ...rest];
      names.push(...rest.splice(0, 1));
      command = named;
    }
  }
  return [...names, ...flags, ...rest];
}

export function outputOption(): Option {
  return new Option("-o, --output <format>", "how to print the result").choices(OUTPUT_FORMATS);
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 0 or more.");
  return Number(text);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** In milliseconds. A bare number is seconds. */
export function duration(text: string): number {
  const ms = parsePauseDuration(text);
  if (ms === undefined || ms < 0 || ms > DURATION_MS_MAX) {
    throw new InvalidArgumentError("Give a duration such as 90s, 10m or 2h, up to 576h.");
  }
  return ms;
}

/** For a time after which matches end: someone who writes 30 may well mean minutes. */
export function durationWithUnit(text: string): number {
  const ms = duration(text);
  if (ms > 0 && /[\d.]$/.test(text)) throw new InvalidArgumentError(`Give a unit, such as ${text}s or ${text}m.`);
  return ms;
}

/** kubectl's `--flag=false`. */
export function truth(text: string): boolean {
  if (text !== "true" && text !== "false") throw new InvalidArgumentError("Give true or false.");
  return text === "true";
}

export function keyAndValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Give KEY=VALUE.");
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}
