// Control characters other than tab and newline, and the marks that reorder the text around them.
// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
// eslint-disable-next-line no-control-regex
const COLOUR_CODE = /\x1b\[[0-9;]*m/g;

/** Labels, messages and logs are other people's text: a terminal must show them, never obey them. */
export function printable(text: string): string {
  return text.replace(COLOUR_CODE, "").replace(UNPRINTABLE, "");
}

/** For JSON and YAML, which must keep their value: the same characters, as escapes. */
export function escapeUnprintable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, (blanks) => (/[\t\n]/.test(blanks) ? " " : blanks));
}

let footerLines = 0;

/** Replaces the lines at the bottom of a terminal. Whatever is printed next takes their place. */
export function drawFooter(lines: string[]): void {
  if (lines.length === 0 && footerLines === 0) return;
  // A line that wrapped, or scrolled off the screen, could not be erased.
  const { columns, rows } = process.stderr;
  const fitting = lines
    .slice(0, Math.max(1, (rows || 24) - 2))
    .map((line) => oneLine(line).slice(0, (columns || 80) - 1));
  const erasure = footerLines > 0 ? `\x1b[${footerLines}F\x1b[J` : "";
  process.stderr.write(erasure + fitting.map((line) => `${line}\n`).join(""));
  footerLines = fitting.length;
}

/** A result, on standard output. */
export function print(text: string): void {
  drawFooter([]);
  process.stdout.write(`${printable(text)}\n`);
}

/** A remark about the result, on standard error. */
export function note(text: string): void {
  drawFooter([]);
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(text: string): void {
  note(`Warning: ${text}`);
}
