/** What the audit log says of a command that somebody ran beside a game. */
import { SUMMARY_LENGTH_MAX } from "../audit.js";
import { cutTo, shellWord } from "../words.js";
import { HIDDEN, longestFirst, spellingsOf, spellingsOfSecrets, withoutCredentials, withoutValues } from "./text.js";

/** `secrets` have their values in base64, and `more` are further spellings to hide. */
export function commandSummary(command: string[], secrets: Record<string, string>[], more: string[] = []): string {
  const encoded = secrets.flatMap((data) => Object.values(data));
  const spellings = longestFirst([...spellingsOfSecrets(secrets), ...spellingsOf(encoded), ...more]);
  // A value that is too short to look for inside text is still hidden where it is a whole argument.
  const values = new Set(encoded.map((value) => Buffer.from(value, "base64").toString().trim()));
  const words = command.map((word) => {
    const shown = word !== "" && values.has(word) ? HIDDEN : withoutCredentials(withoutValues(word, spellings));
    // The marker alone is no reason for quotes.
    const bare = shown.replaceAll(HIDDEN, "x");
    return shellWord(bare) === bare ? shown : shellWord(shown);
  });
  // Once more as a whole: a flag names the argument after it, and a shell splits a value that has spaces.
  return cutTo(withoutCredentials(withoutValues(words.join(" "), spellings)), SUMMARY_LENGTH_MAX);
}
