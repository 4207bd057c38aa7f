import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fieldLines, formatFields } from "../../../services/cli/client/describe-fields.js";
import { formatData } from "../../../services/cli/client/output.js";
import { formatTable } from "../../../services/lib/terminal/table.js";
import { parseNameOf, parseTargets, pathOf } from "../../../services/cli/client/targets.js";
import { printable } from "../../../services/lib/terminal/terminal.js";

const seeded = { seed: 7, numRuns: 500 };
const awkward = fc.constantFrom(
  "\x1b[2J",
  "\x1b[31m",
  "\x1b",
  "\x9b",
  "\x85",
  "\x7f",
  "\u202e",
  "\r",
  "\n",
  "\t",
  " ",
  "no",
  "1e3",
  ":",
  "#",
  "'",
);
const anyText = fc
  .array(fc.oneof(awkward, fc.string({ unit: "grapheme", maxLength: 3 })))
  .map((parts) => parts.join(""));
const OBEYED = /[^\n\t\P{Cc}]|[\u202a-\u202e]/u;

test("no text makes a terminal do anything, or adds a row to a table", () => {
  const check = (text: string) => {
    expect(printable(text)).not.toMatch(OBEYED);
    expect(
      formatTable([
        ["A", "B"],
        [text, text],
      ]).split("\n"),
    ).toHaveLength(2);
  };
  fc.assert(fc.property(anyText, check), seeded);
  expect(printable("\x1b[1;31mBoom\x1b[0m\té")).toBe("Boom\té");
});

test("JSON and YAML keep every value, and hold nothing that a terminal obeys", () => {
  const check = (text: string) => {
    const value = { list: [text], [`key${text}`]: text };
    expect(JSON.parse(formatData(value, "json"))).toEqual(value);
    for (const version of ["1.1", "1.2"] as const) expect(parse(formatData(value, "yaml"), { version })).toEqual(value);
    expect(formatData(value, "json") + formatData(value, "yaml")).not.toMatch(OBEYED);
  };
  fc.assert(fc.property(anyText, check), seeded);
});

test("fields are laid out as kubectl describes them, but names that users chose are kept", () => {
  const spec = {
    uid: "u",
    sdkServer: { grpcPort: 1, logLevel: null },
    counters: { freeSlots: { count: 2 } },
    args: ["-a"],
  };
  expect(formatFields(fieldLines(spec)).split("\n")).toEqual([
    ...["Args:", "  -a", "Counters:", "  freeSlots:", "    Count:  2"],
    ...["Sdk Server:", "  Grpc Port:  1", "  Log Level:  <nil>", "UID:          u"],
  ]);
});

test.each([
  ["flt a b", ["fleets/a", "fleets/b"]],
  ["Fleet/a gs/b", ["fleets/a", "gameservers/b"]],
  ["gss,fas", ["gameserversets", "fleetautoscalers"]],
])("%s names %j", (line, paths) => {
  const pathsOf = parseTargets(line.split(" ")).map(({ kind, name }) => pathOf(kind, "eu", name).split("/eu/")[1]);
  expect(pathsOf).toEqual(paths);
});

test.each(["fleet ..", "fleet a?b", "fleet/", "fleet/a b", "fleet/a/b", "pod a", "gs/a", "a b c"])(
  "%s is no fleet",
  (line) => {
    expect(() => parseNameOf("fleets", line.split(" "))).toThrow(/is not|takes a Fleet/);
  },
);
