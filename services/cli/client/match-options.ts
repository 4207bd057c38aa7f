import type { Command } from "commander";
import { StadionError } from "../../../protocol/errors.js";
import { flag } from "../run/parsers.js";
import { wholeNumber } from "./options.js";

export const MATCHES_LISTED = 10_000;

export interface MatchOptions {
  fleet?: string;
  since?: string;
  outcome?: string;
  requestId?: string;
  limit?: number;
}

export function withMatchOptions(command: Command): Command {
  const options = [
    flag("--fleet <name>", "only those of this fleet"),
    flag("--since <duration>", "only those that ran since then: 90m, 24h, 7d, or an RFC 3339 time"),
    flag("--outcome <outcome>", "only those that are Running, Finished, Crashed and so on"),
    flag("--request-id <id>", "only the one that this allocation began or joined"),
    flag("--limit <count>", `the newest this many; ${MATCHES_LISTED} by default, and 0 for all`).argParser(wholeNumber),
  ];
  for (const option of options) command.addOption(option.helpGroup("Matches:"));
  // A variable is for matches alone. A flag that would be ignored is a mistake.
  return command.hook("preAction", () => {
    const given = options.find((option) => command.getOptionValueSource(option.attributeName()) === "cli");
    if (given && !/^match(es)?(\.[^,/]*)?$/i.test(command.args.join(" ")))
      throw new StadionError("Invalid", `${given.long} filters a list of matches: use it with "get matches" alone`);
  });
}
