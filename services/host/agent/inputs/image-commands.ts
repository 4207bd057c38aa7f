import { statSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../../../protocol/errors.js";

export interface ImageCommand {
  /** `*` matches any text. */
  pattern: string;
  /** A text is split into words at spaces outside quotes. No shell is involved. */
  command: string | string[];
}

export function splitWords(command: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [piece, single, double, escaped] of command.matchAll(/\s+|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|./gs)) {
    if (piece === "'" || piece === '"')
      throw new StadionError("Invalid", `the command ${command} has an open ${piece}: close it`);
    if (piece.trim() !== "") word = (word ?? "") + (single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? piece);
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  return word === undefined ? words : [...words, word];
}

export function matchesPattern(pattern: string, image: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return image === pattern;
  if (!image.startsWith(first)) return false;
  let position = first.length;
  for (const part of rest) {
    const found = image.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return image.length - last.length >= position && image.endsWith(last);
}

/** A game runs in a folder of its own, so `./game` or `node server.js` is resolved against the agent's folder. */
function absolutePathOf(word: string, index: number): string {
  if (path.isAbsolute(word) || (index === 0 && !word.includes("/"))) return word;
  try {
    return statSync(word).isFile() || word.includes("/") ? path.resolve(word) : word;
  } catch {
    return word;
  }
}

/** Checks the host's mappings at once. The first whose pattern matches an image gives its command. */
export function imageCommands(mappings: ImageCommand[]): (image: string) => string[] | undefined {
  const parsed = mappings.map(({ pattern, command }) => {
    const words = typeof command === "string" ? splitWords(command) : command;
    if (!words[0]) throw new StadionError("Invalid", `the image "${pattern}" has no command: write NAME=COMMAND`);
    return { pattern, words };
  });
  return (image) => parsed.find(({ pattern }) => matchesPattern(pattern, image))?.words.map(absolutePathOf);
}
