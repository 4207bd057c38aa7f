import { Help, Option, type Command, type HelpConfiguration } from "commander";
import { duration, outputOption, truth, withClusterOptions } from "./options.js";

const standardHelp = new Help();

export const PLAIN_HELP: HelpConfiguration = {
  subcommandTerm: (command) => command.name(),
  // These take several words only so that kubectl's "fleet NAME" works too.
  commandUsage: (command) =>
    standardHelp
      .commandUsage(command)
      .replace(/<(fleet|host|server)\.\.\.>/, "<$1>")
      .replace("[fleet...]", "[fleet]"),
  optionDescription: (option) => standardHelp.optionDescription(option).replace(/, preset: "\w+"/, ""),
};

/** A command that talks to the cluster and takes -o. */
export function clientCommand(parent: Command, name: string, description: string): Command {
  return withClusterOptions(parent.command(name).description(description).addOption(outputOption()));
}

/** An action whose code is loaded only when it runs. */
export function lazily<Args extends unknown[]>(
  load: () => Promise<(...args: Args) => void | Promise<void>>,
): (...args: Args) => Promise<void> {
  return async (...args) => (await load())(...args);
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  stadion ${command}`).join("\n")}`;
}

export function timeoutOption(): Option {
  return new Option("--timeout <duration>", "stop waiting after this long, such as 90s or 10m").argParser(duration);
}

/** On by default, and turned off as in kubectl: `--wait=false`. */
export function truthOption(flag: string, description: string): Option {
  return new Option(`${flag} [true|false]`, description).default(true).preset("true").argParser(truth);
}
