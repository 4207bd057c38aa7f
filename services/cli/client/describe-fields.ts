import { isJsonObject, type JsonObject } from "../../../protocol/resources/json.js";
import { oneLine } from "../../lib/terminal/terminal.js";

const ACRONYMS = new Set(["API", "URL", "UID"]);

/** `creationTimestamp` is "Creation Timestamp". A key that a user chose, such as a label's, stays as it is. */
function titleOf(key: string): string {
  if (!/^[A-Za-z]+$/.test(key)) return key;
  const words = key.split(/(?<=[a-z])(?=[A-Z])/);
  const title = (word: string): string =>
    ACRONYMS.has(word.toUpperCase()) ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1);
  return words.map(title).join(" ");
}

/** Maps whose keys are names, not fields. */
const NAMED_BY_USERS = new Set(["labels", "annotations", "nodeSelector", "counters", "lists", "data", "binaryData"]);

/** A line with a value is lined up with its neighbours; one without is a heading. */
export type FieldLine = [name: string, value?: string];

export function fieldLines(object: JsonObject, depth = 0, keepKeys = false): FieldLine[] {
  const margin = "  ".repeat(depth);
  return Object.keys(object)
    .sort()
    .flatMap((key): FieldLine[] => {
      const value = object[key];
      const name = `${margin}${keepKeys ? key : titleOf(key)}:`;
      if (isJsonObject(value)) return [[name], ...fieldLines(value, depth + 1, NAMED_BY_USERS.has(key))];
      if (!Array.isArray(value)) return value === undefined ? [] : [[name, textOf(value)]];
      const itemLines = (item: unknown): FieldLine[] =>
        isJsonObject(item) ? fieldLines(item, depth + 1) : [[`${margin}  ${textOf(item)}`]];
      return [[name], ...value.flatMap(itemLines)];
    });
}

function textOf(value: unknown): string {
  if (value === null) return "<nil>";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The first value beside the name, and the others under it. */
export function listLines(name: string, values: string[]): FieldLine[] {
  if (values.length === 0) return [[name, "<none>"]];
  return values.map((value, index) => [index === 0 ? name : "", value]);
}

/** As in `kubectl describe`, values line up within each run of lines that have one. */
export function formatFields(lines: FieldLine[]): string {
  const runs: FieldLine[][] = [];
  lines.forEach((line, index) => {
    const continues = line[1] !== undefined && lines[index - 1]?.[1] !== undefined;
    if (continues) runs.at(-1)?.push(line);
    else runs.push([line]);
  });
  const formatRun = (run: FieldLine[]): string[] => {
    const width = run.reduce((widest, [name]) => Math.max(widest, name.length), 0) + 2;
    return run.map(([name, value = ""]) => (oneLine(name).padEnd(width) + oneLine(value)).trimEnd());
  };
  return runs.flatMap(formatRun).join("\n");
}
